"""The main check: someone who is not a protected manager takes its fields. Its CEL is in `theft_condition`."""

from collections.abc import Collection
from functools import partial

from webhook.admission.check import Check, Watched, Write
from webhook.admission.findings import Finding, Take
from webhook.admission.questions import Asking
from webhook.admission.verdict import Settings
from webhook.policy.globs import Globs
from webhook.policy.protect import ProtectRule
from webhook.protect.judging import Tools, judged
from webhook.protect.objection import Objection
from webhook.protect.ownership import Ownership
from webhook.protect.protected import protecting
from webhook.protect.requester import is_manager
from webhook.protect.scale import scale_subresource
from webhook.protect.theft_condition import condition

GUARDED_SUBRESOURCES = ("", "scale", "resize")


def check(tools: Tools) -> Check[ProtectRule]:
    return Check(
        "theft",
        "UPDATE",
        _rules,
        partial(_run, tools),
        condition,
        Settings.protect_job,
        _watches,
        may_revert=True,
        needs_protected_entry=True,
        simplified=ProtectRule.widened,
    )


def _rules(settings: Settings) -> list[ProtectRule]:
    return settings.policy.guarding("changes")


def _watches(rule: ProtectRule) -> Watched:
    yield from scale_subresource(rule)
    yield rule.resources, ""
    if "pods" in rule.resources:
        yield Globs(["pods"]), "resize"
    if rule.guards_status:
        yield rule.resources, "status"


def _run(tools: Tools, write: Write, rules: Collection[ProtectRule]) -> Asking[list[Finding]]:
    review, settings = write.review, write.settings
    ownership = Ownership(review)
    taken: dict[tuple[ProtectRule, str], list[Take]] = {}
    for entry in review.old_entries.values():
        for rule in protecting(write, entry):
            is_guarded = review.subresource in GUARDED_SUBRESOURCES or (
                review.subresource == "status" and rule.guards_status
            )
            if not is_guarded or rule not in rules or is_manager(rule, review, ownership):
                continue
            if takes := ownership.taken_from(entry, name_may_be_borrowed=not rule.trusts_name):
                taken.setdefault((rule, entry.manager), []).extend(takes)
    return judged(write, ownership, [Objection.of(rule, takes, settings) for (rule, _), takes in taken.items()], tools)

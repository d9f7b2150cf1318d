"""A Service's `targetPort`, where a chart leaves it to the default. Nobody owns it, yet drift detection sets it back.

helm-controller passes the manifest through Go's types before it compares, and they write out `targetPort: 0`.
"""

from collections.abc import Collection, Sequence
from functools import partial

from webhook.admission.cel import FALSE, all_of, any_of_many, exists, if_short, literal
from webhook.admission.check import Check, Write
from webhook.admission.findings import Finding, Take
from webhook.admission.questions import Asking, Found
from webhook.admission.target import Target, read_target
from webhook.admission.terms import OLD_ENTRIES, text_of
from webhook.fields import sets
from webhook.fields.entries import Entry
from webhook.fields.paths import Path, is_item, step_value
from webhook.fields.values import ABSENT
from webhook.policy.protect import ProtectRule
from webhook.protect.judging import Tools, judged
from webhook.protect.objection import Objection
from webhook.protect.ownership import Ownership
from webhook.protect.protected import protecting
from webhook.protect.requester import is_manager, is_outsider_in_scope
from webhook.tools.flux.ignore import ignored_by
from webhook.tools.flux.objects import HELM_MANAGER, HELM_RELEASE

_PORTS: Path = ("f:spec", "f:ports")
_IS_SERVICE = "request.resource.resource == 'services' && request.resource.group == ''"


def check(tools: Tools) -> Check[ProtectRule]:
    return Check(
        "flux-target-port",
        "UPDATE",
        # Where additions are guarded, that check speaks for a changed default.
        lambda settings: [
            rule for rule in settings.policy.guarding("changes", "flux") if "additions" not in rule.guards
        ],
        partial(_run, tools),
        _condition,
        may_revert=True,
        needs_protected_entry=True,
    )


def _run(tools: Tools, write: Write, rules: Collection[ProtectRule]) -> Asking[list[Finding]]:
    review = write.review
    applied = review.old_entries.get((HELM_MANAGER, "Apply", "", ""))
    owner = HELM_RELEASE.named_by(review.old)
    if review.resource != "services" or review.subresource or applied is None or owner is None:
        return []
    ownership = Ownership(review)
    against = [rule for rule in protecting(write, applied) if rule in rules and not is_manager(rule, review, ownership)]
    target = yield from read_target(review)
    paths = _changed_defaults(target, applied) if against else []
    answer = (yield owner) if paths else None
    detection = (answer.value.get("spec") or {}).get("driftDetection") or {} if isinstance(answer, Found) else {}
    if detection.get("mode") != "enabled":
        return []
    is_ignored = ignored_by(detection.get("ignore"), target)
    takes = [Take(applied, path, path) for path in paths if not is_ignored(path)]
    objections = [Objection.of(rule, takes, write.settings) for rule in against if takes]
    return (yield from judged(write, ownership, objections, tools))


def _changed_defaults(target: Target, applied: Entry) -> list[Path]:
    owned = [entry.fields for entry in target.review.old_entries.values() if entry.manager == HELM_MANAGER]
    changed = []
    for step in filter(is_item, sets.subtree(applied.fields, _PORTS) or ()):
        path = (*_PORTS, step, "f:targetPort")
        before, after = target.values(path)
        is_default = not any(sets.contains(fields, path) for fields in owned)
        if is_default and after not in (ABSENT, before, step_value(step).get("port")):
            changed.append(path)
    return changed


def _condition(rules: Sequence[ProtectRule]) -> str:
    before, after = (f"{side}.?spec.?ports.orValue([])" for side in ("oldObject", "object"))
    is_retargeted = "was.?port == now.?port && was.?targetPort != now.?targetPort"
    return all_of(
        _IS_SERVICE,
        exists(OLD_ENTRIES, "entry", f"{text_of('entry', 'manager')} == {literal(HELM_MANAGER)}"),
        f"{before} != {after}",
        f"(size({before}) + size({after}) > 100 || {exists(before, 'was', exists(after, 'now', is_retargeted))})",
        if_short(any_of_many(is_outsider_in_scope(rule, FALSE) for rule in rules)),
    )

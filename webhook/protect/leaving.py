"""A write that takes an object out of a rule's selector passes, but not in silence."""

from collections.abc import Collection, Sequence

from webhook.admission.cel import FALSE, all_of, any_of_many, exists, if_short, negate
from webhook.admission.check import Check, Write
from webhook.admission.findings import Action, Finding
from webhook.admission.questions import Asking
from webhook.admission.target import selects_namespace
from webhook.admission.terms import OLD_ENTRIES, changes_metadata, selects
from webhook.admission.verdict import Settings
from webhook.fields.paths import LABELS, render_all
from webhook.policy.protect import ProtectRule
from webhook.protect.ownership import Ownership
from webhook.protect.protected import is_managed_by, protecting
from webhook.protect.requester import allowances, is_manager, is_outsider_in_scope

_WHY = "the object leaves the rule's selector, so it is no longer guarded"
_STOPPING = (Action.DENY, Action.REVERT)


def _run(write: Write, rules: Collection[ProtectRule]) -> Asking[list[Finding]]:
    review, settings = write.review, write.settings
    before, after = review.old.labels or {}, write.metadata["labels"] or {}
    if review.subresource or before == after:
        return []
    ownership, findings = Ownership(review), {}
    for entry in review.old_entries.values():
        for rule in protecting(write, entry):
            if (
                rule not in rules
                or not rule.selector
                or not rule.selector.matches(before)
                or rule.selector.matches(after)
            ):
                continue
            paths = [
                (*LABELS, f"f:{key}") for key, _, _ in rule.selector.requirements if before.get(key) != after.get(key)
            ]
            fields = render_all(paths)
            # Where the rule does not enforce yet, it has already said that it would stop this.
            is_theft = any(
                each.rule == rule.name and each.action in _STOPPING and not set(fields).isdisjoint(each.fields)
                for each in write.earlier
            )
            is_allowed = any(all(map(each.covers, paths)) for each in allowances(rule, review, ownership))
            if not (is_theft or is_allowed or is_manager(rule, review, ownership)) and (
                yield from selects_namespace(rule, review.namespace)
            ):
                findings[rule] = Finding(
                    rule.name, settings.mode_of(rule), Action.WAIVE, entry.manager, fields, notes=[_WHY]
                )
    return list(findings.values())


def _condition(rules: Sequence[ProtectRule]) -> str:
    leaves = (
        (
            negate(selects(rule.selector, "object")),
            *is_outsider_in_scope(rule, FALSE),
            exists(OLD_ENTRIES, "entry", is_managed_by([rule])),
        )
        for rule in rules
    )
    return all_of(changes_metadata("labels"), if_short(any_of_many(leaves)))


def _with_selectors(settings: Settings) -> list[ProtectRule]:
    return [rule for rule in settings.policy.protect if rule.selector]


CHECK = Check("selector-exit", "UPDATE", _with_selectors, _run, _condition)

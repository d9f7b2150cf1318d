"""A write that takes an object out of a rule's `selector` passes, but not in silence."""

from collections.abc import Mapping, Sequence

from webhook.admission.cel import negate
from webhook.admission.check import Signal, needs_no_lookups
from webhook.admission.findings import Action, Finding
from webhook.admission.terms import changes_metadata, selects
from webhook.fields.paths import LABELS, Path, render_all
from webhook.policy.protect import ProtectRule
from webhook.policy.scope import Selector
from webhook.protect.check import Concern, OutsidersWrite, ProtectCheck
from webhook.protect.violation import Violation

_WHY = "the object leaves the rule's selector, so it is no longer guarded"


def labels_that_leave(selector: Selector, before: Mapping[str, str], after: Mapping[str, str]) -> list[Path]:
    if not selector.matches(before) or selector.matches(after):
        return []
    return [(*LABELS, f"f:{key}") for key, _, _ in selector.requirements if before.get(key) != after.get(key)]


@needs_no_lookups
def _selector_exit(write: OutsidersWrite) -> list[Violation]:
    before, after = write.review.old.labels or {}, write.write.metadata["labels"] or {}
    violations = []
    for rule, entry in dict(write.protected()).items() if before != after else ():
        paths = labels_that_leave(rule.selector, before, after) if rule.selector else []
        if paths and not _is_told_already(write.write.earlier, rule, paths):
            violations.append(Violation.at(rule, entry, paths).passing(Action.WAIVE, _WHY))
    return violations


def _is_told_already(earlier: Sequence[Finding], rule: ProtectRule, paths: list[Path]) -> bool:
    """A rule that does not enforce yet has said that it would stop this as a theft."""
    fields = set(render_all(paths))
    stopping = (each for each in earlier if each.rule == rule.name and each.action in (Action.DENY, Action.REVERT))
    return any(not fields.isdisjoint(each.fields) for each in stopping)


CHECK = ProtectCheck(
    "selector-exit",
    _selector_exit,
    lambda rule: rule.selector,
    Concern.MARKS,
    subresources=("", "status"),
    signals=lambda rule: [Signal(changes_metadata("labels"), negate(selects(rule.selector, "object")))],
)

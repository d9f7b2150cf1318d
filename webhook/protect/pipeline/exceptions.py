"""What the policy and the object's manager let through: `allow`, the rule's lists of fields, and except-fields."""

from webhook.admission.check import Write
from webhook.admission.findings import Action, Conflict
from webhook.admission.target import Target
from webhook.admission.verdict import Settings
from webhook.fields.entries import Entry
from webhook.fields.paths import REPLICAS, Path
from webhook.fields.patterns import Pattern
from webhook.policy.presets import Protects
from webhook.protect import except_fields
from webhook.protect.check import Concern
from webhook.protect.protected import rules_for
from webhook.protect.requester import allowances
from webhook.protect.violation import Violation

_DOUBTFUL = f"{except_fields.ANNOTATION} names it, but anyone could set that outside the selector of its manager's rule"


def narrowed(violation: Violation, concern: Concern, target: Target, write: Write) -> Violation:
    """With only the conflicts that no exception covers."""
    if not violation.conflicts:
        return violation
    # Keeping a field for the requester is a service, which those who are allowed to write need as well.
    allowed = [] if violation.action is Action.PRESERVE else allowances(violation.rule, write.review, write.ownership)
    if concern in (Concern.OBJECT, Concern.CONTENTS):
        return violation.but(conflicts=[]) if any(each.fields is None for each in allowed) else violation
    if allowed:
        violation = violation.split(
            lambda conflict: any(each.covers(path) for each in allowed for path in _paths(conflict, target))
        )[1]
    return _on_guarded_fields(violation, target, write.settings) if concern is Concern.FIELDS else violation


def _paths(conflict: Conflict, target: Target) -> tuple[Path, Path]:
    """Both spellings by which a policy may name the field."""
    return (target.replicas, REPLICAS) if target.replicas else (conflict.path, conflict.value_path or conflict.path)


def _on_guarded_fields(violation: Violation, target: Target, settings: Settings) -> Violation:
    excepted: list[Pattern] = []
    if except_fields.ANNOTATION in (target.stored.annotations or ()):
        vouching, doubtful = _may_except(violation, target, settings)
        excepted, bad_lines = except_fields.excepted(target.stored, vouching)
        if bad_lines:
            violation = violation.noting(f"line {bad_lines[0]} of {except_fields.ANNOTATION} is not a field path")
        if any(pattern.covers(REPLICAS) for pattern in except_fields.excepted(target.stored, doubtful)[0]):
            violation = violation.passing(Action.WAIVE, _DOUBTFUL)

    def is_guarded(conflict: Conflict) -> bool:
        paths = _paths(conflict, target)
        is_excepted = excepted and any(pattern.covers(path) for pattern in excepted for path in paths)
        return conflict.path == except_fields.PATH or (
            violation.rule.guards_field(paths, conflict.value_path is not None) and not is_excepted
        )

    return violation.but(conflicts=list(filter(is_guarded, violation.conflicts)))


def _may_except(violation: Violation, target: Target, settings: Settings) -> tuple[list[Entry], list[Entry]]:
    """The entries in which the except-fields annotation counts, and those in which an outsider may have put it."""
    review = target.review
    vouching: list[Entry] = []
    doubtful: list[Entry] = []
    for entry in target.stored.managed_fields or ():
        if entry.manager == violation.owner:
            vouching.append(entry)
        # An autoscaler sets no annotations, so there the word of whoever deploys the object counts.
        elif violation.rule.protects is Protects.REPLICAS and (
            rules := rules_for(settings.policy, review.resource, review.namespace, target.stored, entry)
        ):
            is_always_guarded = any(not (rule.selector or rule.namespace_selector) for rule in rules)
            (vouching if is_always_guarded else doubtful).append(entry)
    return vouching, doubtful

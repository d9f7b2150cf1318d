"""An edit passes while its operator is paused, or its parent is gone. Anyone may set a mark, so it is recorded."""

from collections.abc import Iterator, Sequence
from typing import Any

from webhook.admission.findings import Action
from webhook.admission.lookups import Found, Lookups, ReadObject
from webhook.admission.review import Metadata
from webhook.admission.target import Target
from webhook.fields.patterns import parse_pattern
from webhook.policy.operators import PauseMark
from webhook.policy.presets import Protects
from webhook.policy.protect import ProtectRule
from webhook.protect.lineage import Owner, read_lineage
from webhook.protect.parents import parent_under
from webhook.protect.pause_steps import keeping_on, pause_steps
from webhook.protect.tool import Tools
from webhook.protect.violation import Violation


def lineage_under(target: Target, violation: Violation) -> Lookups[list[Owner]]:
    """With as much of each ancestor as the rule's pause marks need."""
    rule, review = violation.rule, target.review

    def needs_body(resource: str) -> bool:
        marks = (*rule.paused_when, *_known_marks(rule, resource))
        is_described = rule.protects is Protects.OPERATORS and rule.operators.is_read_whole(resource)
        return is_described or not all(mark.is_in_metadata for mark in marks)

    parent = parent_under(rule, review.resource, target.stored, violation.owner)
    return read_lineage(target.stored, review.namespace, parent, needs_body)


def unless_paused(violation: Violation, target: Target, tools: Tools) -> Lookups[Violation]:
    rule = violation.rule
    has_weight = violation.conflicts and (violation.stops or violation.action is Action.WARN)
    if not (rule.paused_when or rule.parents is not None) or not has_weight or violation.guard == "marks":
        return violation
    for mark in rule.paused_when:
        if any(map(mark.is_set_on, (yield from _own_states(target, mark)))):
            return _waived(violation, f"it is paused by {mark.field}, and this may be undone when it is resumed")

    lineage = yield from lineage_under(target, violation)
    if rule.parents is not None and lineage and (lineage[0].is_gone or lineage[0].metadata.deletion_timestamp):
        return _waived(violation, f"{lineage[0].title} is {'gone' if lineage[0].is_gone else 'being deleted'}")
    marks = list(_marks_on(rule, lineage))
    for ancestor, mark in marks:
        if ancestor.body is not None and mark.is_set_on(ancestor.body):
            why = f"{ancestor.title} is paused by {mark.field}, and this may be undone when it is resumed"
            return _waived(violation, why)
    return _with_how_to_pause(violation, [pair for pair in marks if not pair[1].is_general], tools)


def _waived(violation: Violation, why: str) -> Violation:
    return violation.but(action=Action.WAIVE, notes=(why,), is_sure=True)


def _known_marks(rule: ProtectRule, resource: str) -> list[PauseMark]:
    marks = rule.operators.pause_marks(resource) if rule.parents is not None else ()
    return [mark for mark in marks if rule.protects is Protects.OPERATORS or not mark.is_general]


def _marks_on(rule: ProtectRule, lineage: Sequence[Owner]) -> Iterator[tuple[Owner, PauseMark]]:
    for ancestor in lineage:
        # A Deployment goes on undoing edits of its ReplicaSets, however paused the operator above it is.
        known = _known_marks(rule, ancestor.resource) if lineage[0].is_custom else ()
        yield from ((ancestor, mark) for mark in (*known, *rule.paused_when))


def _own_states(target: Target, mark: PauseMark) -> Lookups[Sequence[dict[str, Any]]]:
    """As stored and as sent, so that the write that pauses passes, and also the one that resumes."""
    review = target.review
    if target.stored is review.old:
        return review.objects
    if mark.is_in_metadata:
        return [_as_object(target.stored)]
    answer = yield ReadObject(review.group, review.plural, review.namespace, review.name, review.version, whole=True)
    return [answer.value] if isinstance(answer, Found) else []


def _as_object(metadata: Metadata) -> dict[str, Any]:
    return {"metadata": {"labels": metadata.labels, "annotations": metadata.annotations}}


def _with_how_to_pause(violation: Violation, marks: Sequence[tuple[Owner, PauseMark]], tools: Tools) -> Violation:
    if not violation.stops:
        return violation
    for ancestor, _ in marks:
        if ancestor.failure:
            why = f"{ancestor.title} may be paused, but {ancestor.failure.reason}"
            if violation.rule.protects is Protects.OPERATORS:
                return violation.doubting(why)
            violation = violation.noting(f"protection stays: {why}")
            break
    for ancestor, mark in marks:
        if mark.operator:
            return violation.suggesting(f"pause {mark.operator} first: {pause_steps(mark, ancestor, tools)}")
    if not violation.rule.paused_when:
        return violation
    # A rule's own mark may be meant for any ancestor. The one that a deploy tool writes is the likeliest.
    own = violation.rule.paused_when[0]
    for ancestor, _ in marks:
        if any(keeping_on(ancestor, parse_pattern(own.field).field_prefix, tools)):
            return violation.suggesting(f"pause {ancestor.title} first: {pause_steps(own, ancestor, tools)}")
    return violation.suggesting(f"pause it first, with {own.field}")

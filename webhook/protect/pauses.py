"""An edit passes while its operator is paused, or its parent is gone. Anyone may set a mark, so it is recorded."""

from collections.abc import Iterator, Sequence
from typing import Any

from webhook.admission.findings import Action
from webhook.admission.questions import Asking, Found, ReadObject
from webhook.admission.review import Metadata
from webhook.admission.target import Target
from webhook.policy.operators import PauseMark, pause_marks
from webhook.policy.protect import ProtectRule
from webhook.protect.lineage import Forebear, read_lineage
from webhook.protect.objection import Objection
from webhook.protect.parents import parent_under


def lineage_under(target: Target, objection: Objection) -> Asking[list[Forebear]]:
    """With as much of each ancestor as the rule's pause marks need."""
    rule, review = objection.rule, target.review

    def needs_body(resource: str) -> bool:
        return not all(mark.is_in_metadata for mark in (*rule.paused_when, *_known_marks(rule, resource)))

    parent = parent_under(rule, review.resource, target.stored, objection.owner) if rule.needs_parent else None
    return read_lineage(target.stored, review.namespace, parent, needs_body)


def unless_paused(target: Target, objection: Objection) -> Asking[Objection]:
    rule = objection.rule
    has_weight = objection.takes and (objection.stops or objection.action is Action.WARN)
    if not (rule.paused_when or rule.needs_parent) or not has_weight or objection.guard == "marks":
        return objection
    for mark in rule.paused_when:
        if any(map(mark.is_set_on, (yield from _own_states(target, mark)))):
            return _waived(objection, f"it is paused by {mark.field}, and this may be undone when it is resumed")

    lineage = yield from lineage_under(target, objection)
    if rule.needs_parent and lineage and (lineage[0].is_gone or lineage[0].metadata.deletion_timestamp):
        return _waived(objection, f"{lineage[0].title} is {'gone' if lineage[0].is_gone else 'being deleted'}")
    marks = list(_marks_on(rule, lineage))
    for ancestor, mark in marks:
        if ancestor.body is not None and mark.is_set_on(ancestor.body):
            why = f"{ancestor.title} is paused by {mark.field}, and this may be undone when it is resumed"
            return _waived(objection, why)
    return _with_how_to_pause(objection, [pair for pair in marks if not pair[1].is_general])


def _waived(objection: Objection, why: str) -> Objection:
    return objection.but(action=Action.WAIVE, notes=(why,), is_sure=True)


def _known_marks(rule: ProtectRule, resource: str) -> list[PauseMark]:
    marks = pause_marks(resource) if rule.needs_parent else ()
    return [mark for mark in marks if rule.covers_operators or not mark.is_general]


def _marks_on(rule: ProtectRule, lineage: Sequence[Forebear]) -> Iterator[tuple[Forebear, PauseMark]]:
    for ancestor in lineage:
        # A Deployment goes on undoing edits of its ReplicaSets, however paused the operator above it is.
        known = _known_marks(rule, ancestor.resource) if lineage[0].is_custom else ()
        yield from ((ancestor, mark) for mark in (*known, *rule.paused_when))


def _own_states(target: Target, mark: PauseMark) -> Asking[Sequence[dict[str, Any]]]:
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


def _with_how_to_pause(objection: Objection, marks: Sequence[tuple[Forebear, PauseMark]]) -> Objection:
    if not objection.stops:
        return objection
    for ancestor, _ in marks:
        if ancestor.failure:
            why = f"{ancestor.title} may be paused, but {ancestor.failure.reason}"
            if objection.rule.covers_operators:
                return objection.doubting(why)
            objection = objection.noting(f"protection stays: {why}")
            break
    for ancestor, mark in marks:
        if mark.operator:
            return objection.suggesting(f"pause {mark.operator} first: `{mark.command(ancestor.as_arguments)}`")
    fields = [mark.field for mark in objection.rule.paused_when]
    return objection.suggesting(f"pause it first, with {fields[0]}") if fields else objection

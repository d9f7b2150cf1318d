"""The override lets a write pass if one is open for the object, and RBAC gives the requester the verb."""

from dataclasses import dataclass
from datetime import UTC, datetime

from webhook.admission.lookups import AccessReview, Failed, Lookups
from webhook.admission.review import Review
from webhook.admission.target import Target
from webhook.fields import sets
from webhook.fields.compare import same_content
from webhook.policy.people import BUILT_IN_PEOPLE, People
from webhook.protect.lineage import Owner, read_lineage
from webhook.protect.override_annotations import (
    EXPIRED,
    PREFIX,
    child_key,
    is_copy,
    is_set_by_hand,
    names_another_object,
    setters_of,
    terms_for_child,
    terms_on,
)
from webhook.protect.override_annotations import REASON as REASON
from webhook.protect.override_annotations import UNTIL as UNTIL

VERB = "override"
RELEASE_MANAGER = "fieldguard-release"
"""A write under this name that changes ownership alone needs the verb, and no annotations to leave behind."""
MAX_REASON = 200


@dataclass(frozen=True)
class Override:
    granted: bool
    detail: str
    """The reason given, or why the override does not count."""


def read_override(
    review: Review, target: Target, now: float, people: People = BUILT_IN_PEOPLE
) -> Lookups[Override | None]:
    if review.field_manager == RELEASE_MANAGER and same_content(*review.objects):
        asked: Override | None = Override(True, "ownership released")
    else:
        asked = yield from _in_annotations(review, target, datetime.fromtimestamp(now, UTC), people)
    if asked is None or not asked.granted:
        return asked
    answer = yield AccessReview(review.group, review.plural, review.request_namespace, review.name, review.user_info)
    if isinstance(answer, Failed):
        return Override(False, f"the override could not be checked: {answer.reason}")
    if answer is None or not answer.value.get("allowed"):
        return _void(f"you lack the verb {VERB!r} on {review.resource}")
    return asked


def _in_annotations(review: Review, target: Target, now: datetime, people: People) -> Lookups[Override | None]:
    lineage = yield from read_lineage(target.stored, review.namespace)
    stored = terms_on(target.stored)
    # A stored override also serves the write that removes it.
    metadata = target.incoming if terms_on(target.incoming) else target.stored
    refusal = None
    if terms := terms_on(metadata):
        problem, is_new = terms.problem(now), stored is None or terms.until != stored.until
        is_copied = (
            names_another_object(metadata, target.stored.uid) if is_new else _is_stored_copy(target, lineage, people)
        )
        if is_copied and not problem:
            problem = "it was copied from another object"
        if not problem:
            return Override(True, terms.reason[:MAX_REASON])
        # One that expired and was left behind has nothing to do with this write.
        refusal = _void(problem) if is_new or problem != EXPIRED else None

    key = child_key(review.resource, review.namespace, review.name)
    for ancestor in lineage:
        if (terms := terms_for_child(ancestor.metadata, key)) and not terms.problem(now):
            return Override(True, f"{terms.reason[:MAX_REASON]} (set on {ancestor.title})")
        if (terms := terms_on(ancestor.metadata)) and not terms.problem(now):
            refusal = refusal or _void(f"the one on {ancestor.title} is for that object alone")
    return refusal


def _is_stored_copy(target: Target, lineage: list[Owner], people: People) -> bool:
    stored = target.stored
    if is_copy(stored, [each.metadata for each in lineage], people):
        return True
    # An operator may copy under a second name, which holds no owner reference. It then holds other fields too.
    others = [each for each in setters_of(stored) if each.manager != target.review.field_manager]
    writes_more = any(not path[-1].startswith(f"f:{PREFIX}") for each in others for path in sets.leaves(each.fields))
    return bool(lineage) and writes_more and not is_set_by_hand(stored, people)


def _void(why: str) -> Override:
    return Override(False, f"the override does not count: {why}")

"""The override: two annotations that say why and until when, from someone whom RBAC lets override."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from webhook.admission.questions import Asking, Failed, MayOverride
from webhook.admission.review import Review
from webhook.admission.target import Target
from webhook.fields.compare import same_content
from webhook.protect.lineage import read_lineage

REASON = "fieldguard.io/override-reason"
UNTIL = "fieldguard.io/override-until"
VERB = "override"
LONGEST = timedelta(hours=24)
RELEASE_MANAGER = "fieldguard-release"
"""A write under this name that changes ownership alone needs the verb, and no annotations to leave behind."""

_EXPIRED = "it has expired"
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d:\d\d(\.\d+)?([Zz]|[+-]\d\d:\d\d)")


@dataclass(frozen=True)
class Override:
    granted: bool
    detail: str
    """The reason given, or why the override does not count."""


def read_override(review: Review, target: Target, now: float) -> Asking[Override | None]:
    if review.field_manager == RELEASE_MANAGER and same_content(*review.objects):
        asked: Override | None = Override(True, "ownership released")
    else:
        asked = _on_the_object(target, datetime.fromtimestamp(now, UTC))
    if asked is None or not asked.granted:
        asked = (yield from _on_an_ancestor(target, datetime.fromtimestamp(now, UTC))) or asked
    if asked is None or not asked.granted:
        return asked
    answer = yield MayOverride(review.group, review.plural, review.request_namespace, review.name, review.user_info)
    if isinstance(answer, Failed):
        return Override(False, f"the override could not be checked: {answer.reason}")
    if answer is None or not answer.value.get("allowed"):
        return Override(False, f"the override does not count: you lack the verb {VERB!r} on {review.resource}")
    return asked


def _on_the_object(target: Target, now: datetime) -> Override | None:
    incoming, stored = target.incoming.annotations, target.stored.annotations
    annotations = next((each for each in (incoming, stored) if each and (REASON in each or UNTIL in each)), None)
    if annotations is None:
        return None
    if problem := _problem(annotations, now):
        if problem == _EXPIRED and annotations.get(UNTIL) == (stored or {}).get(UNTIL):
            return None  # It was left behind, and has nothing to do with this write.
        return Override(False, f"the override does not count: {problem}")
    return Override(True, annotations[REASON].strip()[:200])


def _on_an_ancestor(target: Target, now: datetime) -> Asking[Override | None]:
    """An operator may wipe the annotations of its child. The verb is still needed on the written object."""
    for ancestor in (yield from read_lineage(target.stored, target.review.namespace)):
        if is_open(annotations := ancestor.metadata.annotations or {}, now):
            return Override(True, f"{annotations[REASON].strip()[:200]} (set on {ancestor.title})")
    return None


def is_open(annotations: dict[str, str], now: datetime) -> bool:
    return _problem(annotations, now) is None


def _problem(annotations: dict[str, str], now: datetime) -> str | None:
    if not annotations.get(REASON, "").strip():
        return f"{REASON} is missing"
    if UNTIL not in annotations:
        return f"{UNTIL} is missing"
    text = annotations[UNTIL].strip()
    try:
        until = datetime.fromisoformat(text.upper()) if _RFC_3339.fullmatch(text) else None
    except ValueError:
        until = None
    if until is None:
        return f"{UNTIL} is not an RFC 3339 time, such as 2030-01-31T18:00:00Z"
    if until <= now:
        return _EXPIRED
    return f"{UNTIL} is more than 24 hours ahead" if until > now + LONGEST else None

"""The annotations that hold an override. Each override is for one object.

On that object it is `override-reason` and `override-until`. An operator may wipe its child's annotations, so
`fieldguard override` also keeps a `ChildOverride` on an ancestor. Other operators copy a parent's annotations to its
children, so every override says where it was set, and a copy counts for nothing.
"""

import hashlib
import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

import msgspec

from webhook.admission.by_hand import is_persons
from webhook.admission.review import Metadata
from webhook.fields.entries import Entry
from webhook.fields.paths import ANNOTATIONS
from webhook.policy.people import BUILT_IN_PEOPLE, People

PREFIX = "fieldguard.io/override-"
REASON = f"{PREFIX}reason"
UNTIL = f"{PREFIX}until"
FOR = f"{PREFIX}for"
"""`UID until TIME`. The time keeps an old copy from disqualifying a later override that is set by hand."""
KEYS = (REASON, UNTIL, FOR)

LONGEST = timedelta(hours=24)
EXPIRED = "it has expired"

_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d:\d\d(\.\d+)?([Zz]|[+-]\d\d:\d\d)")


class OverrideTerms(NamedTuple):
    """Why and until when, as someone wrote them. Either may be empty or wrong."""

    reason: str
    until: str

    @property
    def end(self) -> datetime | None:
        try:
            return datetime.fromisoformat(self.until.upper()) if _RFC_3339.fullmatch(self.until) else None
        except ValueError:
            return None

    def problem(self, now: datetime) -> str | None:
        """Why the override is not open, or None if it is."""
        if not self.reason:
            return f"{REASON} is missing"
        if not self.until:
            return f"{UNTIL} is missing"
        if (end := self.end) is None:
            return f"{UNTIL} is not an RFC 3339 time, such as 2030-01-31T18:00:00Z"
        if end <= now:
            return EXPIRED
        return f"{UNTIL} is more than 24 hours ahead" if end > now + LONGEST else None


def terms_on(metadata: Metadata) -> OverrideTerms | None:
    annotations = metadata.annotations or {}
    if REASON not in annotations and UNTIL not in annotations:
        return None
    return OverrideTerms(annotations.get(REASON, "").strip(), annotations.get(UNTIL, "").strip())


def annotations_for(uid: str, terms: OverrideTerms) -> dict[str, str]:
    return {REASON: terms.reason, UNTIL: terms.until, FOR: f"{uid} until {terms.until}"}


def names_another_object(metadata: Metadata, uid: str) -> bool:
    annotations = metadata.annotations or {}
    named, _, until = annotations.get(FOR, "").partition(" until ")
    return FOR in annotations and until == annotations.get(UNTIL) and named != uid


def is_copy(metadata: Metadata, ancestors: Sequence[Metadata], people: People = BUILT_IN_PEOPLE) -> bool:
    """Whether a stored object's override was set on another object."""
    if names_another_object(metadata, metadata.uid):
        return True
    if (terms := terms_on(metadata)) is None or is_set_by_hand(metadata, people):
        return False
    # One that was set on the parent by hand names no object. Its copy comes from whoever made the child.
    is_by_operator = any(each.reaches(("f:metadata", "f:ownerReferences")) for each in setters_of(metadata))
    return is_by_operator or terms in map(terms_on, ancestors)


def is_set_by_hand(metadata: Metadata, people: People) -> bool:
    return any(is_persons(each, metadata.managed_fields, people) for each in setters_of(metadata))


def setters_of(metadata: Metadata) -> list[Entry]:
    return [each for each in metadata.managed_fields or () if each.reaches((*ANNOTATIONS, f"f:{UNTIL}"))]


class ChildOverride(msgspec.Struct, frozen=True, rename="camel"):
    """The JSON in an ancestor's annotation `override-for.HASH`. It goes by name, as the child may be recreated."""

    version: Literal[1]
    resource: str
    namespace: str
    name: str
    set_on: str
    """The ancestor's UID."""
    reason: str
    until: str

    @property
    def key(self) -> str:
        return child_key(self.resource, self.namespace, self.name)

    @property
    def terms(self) -> OverrideTerms:
        return OverrideTerms(self.reason.strip(), self.until.strip())


def child_key(resource: str, namespace: str, name: str) -> str:
    """Each child has a key of its own, so that setting or clearing one override never touches another."""
    return f"{FOR}.{hashlib.sha256(f'{resource}/{namespace}/{name}'.encode()).hexdigest()[:16]}"


def child_overrides(ancestor: Metadata) -> Iterator[ChildOverride]:
    """Those that were set on this very object."""
    for key, text in (ancestor.annotations or {}).items():
        if key.startswith(f"{FOR}."):
            try:
                override = msgspec.json.decode(text, type=ChildOverride)
            except msgspec.DecodeError:
                continue
            if (override.key, override.set_on) == (key, ancestor.uid):
                yield override


def terms_for_child(ancestor: Metadata, key: str) -> OverrideTerms | None:
    return next((each.terms for each in child_overrides(ancestor) if each.key == key), None)

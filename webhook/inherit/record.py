"""The record of which values fieldguard put on an object.

An inherited key has no owner in managedFields, so that it never conflicts with an apply. But nor has a key that another
webhook added, or that `release` let go. So one entry in managedFields names, for each value that we set, an annotation
that does not exist: `fieldguard.io/inherited-v1.KEY.VALUE`, with a digest for each of the last two words.

A real annotation is second best: an operator's PUT drops it, and a Deployment would copy its own over its ReplicaSet's.
But an entry names an API version, and once a custom resource drops that version, every apply of the object fails. So a
custom resource gets an entry only in a version that an updater's entry has pinned already, and else the annotation.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, auto
from functools import lru_cache

import msgspec

from webhook.admission.review import Metadata
from webhook.fields import sets
from webhook.fields.entries import Entry
from webhook.inherit.maps import ANNOTATIONS, HEADROOM, LABELS, MetadataMap
from webhook.policy.inherit import BACKFILL_MANAGER, RECORD_MANAGER
from webhook.policy.resources import BUILT_IN_GROUPS

NOTE = "fieldguard.io/inherited"
"""The real annotation. It holds `v1`, and then a word `KEY.VALUE` for each value."""

_PREFIX = f"{NOTE}-v1."

Values = Mapping[str, str | None]
"""What to put on record. None forgets a key."""


class Origin(Enum):
    OWN = auto()
    INHERITED = auto()
    UNKNOWN = auto()
    """It has no owner and no record. The first release kept none."""


def origins(target: MetadataMap, metadata: Metadata, keys: Iterable[str]) -> dict[str, Origin]:
    entries, values = metadata.managed_fields or [], target.of(metadata)
    owned = target.keys_owned_by(entry for entry in entries if entry.manager != BACKFILL_MANAGER)

    def origin(key: str) -> Origin:
        if key in owned:
            return Origin.OWN
        if key in being_set:
            return Origin.INHERITED
        recorded = marks.get(_name(target, key))
        return (
            Origin.UNKNOWN if recorded is None else Origin.INHERITED if recorded == _digest(values[key]) else Origin.OWN
        )

    being_set = target.keys_owned_by(entry for entry in entries if entry.manager == BACKFILL_MANAGER)
    marks = _noted_marks(own_note(metadata) or "") | _marks(entries)
    return {key: origin(key) for key in keys}


def presumably_inherited(target: MetadataMap, metadata: Metadata, keys: Iterable[str]) -> set[str]:
    """The keys that are recorded, and those that the first release could have set: labels, on an object with owners."""
    could_be_older = target is LABELS and metadata.owner_references and metadata.managed_fields
    if not (could_be_older or has_record(metadata)):
        return set()
    counted = (Origin.INHERITED, Origin.UNKNOWN) if could_be_older else (Origin.INHERITED,)
    return {key for key, origin in origins(target, metadata, keys).items() if origin in counted}


def has_record(metadata: Metadata) -> bool:
    managers = [entry.manager for entry in metadata.managed_fields or ()]
    return RECORD_MANAGER in managers or BACKFILL_MANAGER in managers or bool(own_note(metadata))


def can_record(metadata: Metadata) -> bool:
    """With owners and no entry, someone has turned tracking off. An entry of ours would turn it on, half filled."""
    return bool(metadata.managed_fields or not metadata.owner_references)


def recording(entries: list[Entry], api_version: str, target: MetadataMap, values: Values) -> list[Entry]:
    """The entries with these values on record, unless the object needs the annotation for that."""
    others = [entry for entry in entries if entry.manager != RECORD_MANAGER]
    before = _marks(entries) if len(others) < len(entries) else {}
    marks, version = _updated(before, target, values), _safe_version(entries, api_version)
    if version is None or marks == before:
        return entries
    names: sets.FieldSet = {f"f:{_PREFIX}{name}.{digest}": {} for name, digest in sorted(marks.items())}
    fields = msgspec.Raw(msgspec.json.encode({"f:metadata": {"f:annotations": names}}))
    # The API server never folds an Apply entry away, and sorts one without a time first. In any other place, the next
    # write would move it, and so would not be a no-op.
    return [Entry(RECORD_MANAGER, "Apply", version, None, "FieldsV1", fields), *others] if marks else others


def noting(note: str, entries: Sequence[Entry], api_version: str, target: MetadataMap, values: Values) -> str:
    """The annotation with the values that `recording` cannot take. Empty for no annotation."""
    if _safe_version(entries, api_version) is not None:
        values = dict.fromkeys(values)
    before = _noted_marks(note)
    marks = _updated(before, target, values)
    if marks == before:
        return note
    return " ".join(["v1", *(f"{name}.{digest}" for name, digest in sorted(marks.items()))]) if marks else ""


def own_note(metadata: Metadata) -> str | None:
    """None if the annotation has an owner: then a controller has copied it from another object."""
    note = ANNOTATIONS.of(metadata).get(NOTE, "")
    others = (entry for entry in metadata.managed_fields or () if entry.manager != BACKFILL_MANAGER)
    return None if note and NOTE in ANNOTATIONS.keys_owned_by(others) else note


def has_room(annotations: Mapping[str, str], note: str) -> bool:
    return not ANNOTATIONS.overflowing(annotations, {NOTE: note}, HEADROOM)


def _safe_version(entries: Sequence[Entry], api_version: str) -> str | None:
    if api_version.rpartition("/")[0] in BUILT_IN_GROUPS:
        return api_version
    lasting = (
        entry.api_version
        for entry in entries
        if entry.manager == RECORD_MANAGER
        or (entry.operation == "Update" and not entry.subresource and entry.manager != BACKFILL_MANAGER)
    )
    return next(lasting, None)


def _updated(marks: Mapping[str, str], target: MetadataMap, values: Values) -> dict[str, str]:
    new = {_name(target, key): "" if value is None else _digest(value) for key, value in values.items() if key != NOTE}
    return {name: digest for name, digest in {**marks, **new}.items() if digest}


def _marks(entries: Sequence[Entry]) -> dict[str, str]:
    names = ANNOTATIONS.keys_owned_by(entry for entry in entries if entry.manager == RECORD_MANAGER)
    return _parsed(name.removeprefix(_PREFIX) for name in names if name.startswith(_PREFIX))


def _noted_marks(note: str) -> dict[str, str]:
    return _parsed(note.split()[1:]) if note.startswith("v1 ") else {}


def _parsed(words: Iterable[str]) -> dict[str, str]:
    return {word.partition(".")[0]: word.partition(".")[2] for word in words}


@lru_cache(maxsize=256)
def _name(target: MetadataMap, key: str) -> str:
    return _digest(f"{target.name}/{key}")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]

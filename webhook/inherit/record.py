"""The record of which values fieldguard put on an object.

An inherited key has no owner in managedFields, so that it never conflicts with an apply. But nor has a key that another
webhook added, or that `release` let go. So one entry in managedFields names, for each value that we set, an annotation
that does not exist: `fieldguard.io/inherited-v1.KEY.VALUE`, with a digest for each of the last two words.

A real annotation would not do. An operator's PUT would drop it, and a Deployment would copy its own over its
ReplicaSet's.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, auto

from webhook.admission.review import Metadata
from webhook.fields import sets
from webhook.fields.entries import Entry
from webhook.inherit.maps import ANNOTATIONS, LABELS, MetadataMap
from webhook.policy.rules import BACKFILL_MANAGER, RECORD_MANAGER

_PREFIX = "fieldguard.io/inherited-v1."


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
    marks = _marks(entries)
    return {key: origin(key) for key in keys}


def presumably_inherited(target: MetadataMap, metadata: Metadata, keys: Iterable[str]) -> set[str]:
    """The keys that are recorded, and those that the first release could have set: labels, on an object with owners."""
    could_be_older = target is LABELS and metadata.owner_references and metadata.managed_fields
    counted = (Origin.INHERITED, Origin.UNKNOWN) if could_be_older else (Origin.INHERITED,)
    return {key for key, origin in origins(target, metadata, keys).items() if origin in counted}


def can_record(metadata: Metadata) -> bool:
    """With owners and no entry, someone has turned tracking off. An entry of ours would turn it on, half filled."""
    return bool(metadata.managed_fields or not metadata.owner_references)


def recording(
    entries: list[Entry], api_version: str, target: MetadataMap, values: Mapping[str, str | None]
) -> list[Entry]:
    """The entries with these values on record. None forgets a key."""
    before = _marks(entries)
    marks = before | {_name(target, key): "" if value is None else _digest(value) for key, value in values.items()}
    marks = {name: digest for name, digest in marks.items() if digest}
    if marks == before:
        return entries
    fields: sets.FieldSet = {}
    for name, digest in marks.items():
        sets.add(fields, ANNOTATIONS.path_of(f"{name}.{digest}"))
    others = [entry for entry in entries if entry.manager != RECORD_MANAGER]
    # The API server never folds an Apply entry away, and sorts one without a time first. In any other place, the next
    # write would move it, and so would not be a no-op.
    return [Entry(RECORD_MANAGER, "Apply", api_version).with_fields(fields), *others] if marks else others


def _marks(entries: Sequence[Entry]) -> dict[str, str]:
    names = ANNOTATIONS.keys_owned_by(entry for entry in entries if entry.manager == RECORD_MANAGER)
    return {name.rpartition(".")[0]: name.rpartition(".")[2] for name in names if name.startswith(_PREFIX)}


def _name(target: MetadataMap, key: str) -> str:
    return _PREFIX + _digest(f"{target.name}/{key}")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]

"""Whether a key on an object is the object's own, or one that fieldguard put there."""

from collections.abc import Iterable, Mapping
from enum import Enum, auto
from typing import Any

import msgspec

from webhook.admission.review import Metadata
from webhook.fields.paths import LAST_APPLIED
from webhook.inherit import record
from webhook.inherit.maps import ANNOTATIONS, LABELS, MetadataMap
from webhook.policy.inherit import BACKFILL_MANAGER

MANIFEST = LAST_APPLIED[-1][2:]
"""The annotation in which a client-side apply keeps what it declared."""
OWNER_REFERENCES = ("f:metadata", "f:ownerReferences")


class Origin(Enum):
    OWN = auto()
    INHERITED = auto()
    UNKNOWN = auto()
    """It has no owner and no record, so it may or may not have been inherited."""


class _Manifest(msgspec.Struct):
    metadata: dict[str, Any]


def origins(target: MetadataMap, metadata: Metadata, keys: Iterable[str]) -> dict[str, Origin]:
    values, marks = target.of(metadata), record.marks_of(metadata)
    owned = target.keys_owned_by(entry for entry in metadata.managed_fields or () if entry.manager != BACKFILL_MANAGER)
    by_key = dict.fromkeys(keys, Origin.OWN)
    unowned = [key for key in by_key if key not in owned and key not in record.NOTES]
    declared = _declared(target, metadata) if unowned else {}
    for key in unowned:
        is_marked = record.is_marked(marks, target, key, values[key])
        if is_marked is not False and declared.get(key) != values[key]:
            by_key[key] = Origin.INHERITED if is_marked else Origin.UNKNOWN
    return by_key


def presumably_inherited(target: MetadataMap, metadata: Metadata, keys: Iterable[str]) -> set[str]:
    """The keys that are recorded, and those that may be older than records: labels, on an object with owners."""
    could_be_older = target is LABELS and metadata.owner_references and metadata.managed_fields
    if not (could_be_older or record.has_record(metadata)):
        return set()
    counted = (Origin.INHERITED, Origin.UNKNOWN) if could_be_older else (Origin.INHERITED,)
    return {key for key, origin in origins(target, metadata, keys).items() if origin in counted}


def manifest_metadata(text: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(text, type=_Manifest).metadata
    except (msgspec.DecodeError, RecursionError):
        return {}


def _declared(target: MetadataMap, metadata: Metadata) -> Mapping[str, Any]:
    """A client-side apply does not send a value that is there already, so it never becomes that value's owner."""
    if not (text := ANNOTATIONS.of(metadata).get(MANIFEST)):
        return {}
    declared = manifest_metadata(text)
    # An operator that copies its parent's annotations copies the parent's manifest too.
    is_copy = declared.get("name") != metadata.name or (
        not declared.get("ownerReferences")
        and any(
            entry.reaches(LAST_APPLIED) and entry.reaches(OWNER_REFERENCES) for entry in metadata.managed_fields or ()
        )
    )
    values = declared.get(target.name)
    return values if isinstance(values, dict) and not is_copy else {}

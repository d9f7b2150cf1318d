"""The record of which values fieldguard put on an object.

An inherited key has no owner in managedFields, so that it never conflicts with an apply. But nor has a key that another
webhook added, or that `release` let go. So each value that we set gets a mark: a digest of its key, and one of itself.

On a built-in object the marks are in one entry of managedFields, spelled as annotations that do not exist:
`fieldguard.io/inherited-v1.KEY.VALUE`. An entry survives an operator's PUT, and no controller copies it to a child.

But an entry names an API version, and once a custom resource drops that version, every apply of the object fails. So a
custom resource has its marks in a real annotation, the note, and we put that back whenever a write drops it.

Version 2 adds where each value came from, as `fieldguard.io/inherited-v2.KEY.SOURCE`. The marks of version 1 stay
beside it, so a release that knows only those still reads them.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import msgspec

from webhook.admission.review import Metadata
from webhook.fields import sets
from webhook.fields.entries import Entry
from webhook.inherit.maps import ANNOTATIONS, HEADROOM, MAPS, MetadataMap
from webhook.inherit.sources import ValueSource, digest
from webhook.policy.inherit import BACKFILL_MANAGER, RECORD_MANAGER
from webhook.policy.resources import BUILT_IN_GROUPS

NOTE = "fieldguard.io/inherited"
"""It holds `v1`, a word `KEY.VALUE` for each mark, and a word `v2.KEY.SOURCE` for each source."""
NOTES = (NOTE, f"{NOTE}-2", f"{NOTE}-3")
"""Some operators copy a parent's annotations, its note among them. The child's own note then takes the next name."""
OUR_MANAGERS = (RECORD_MANAGER, BACKFILL_MANAGER)

_PREFIX = f"{NOTE}-"


class Mark(NamedTuple):
    value_digest: str
    source: ValueSource | None = None


Marks = dict[str, Mark]
"""By the digest of the key."""
Sources = Mapping[MetadataMap, Mapping[str, ValueSource | None]]
"""Keys to put on record, each with the source of its value."""


class Rewrite(NamedTuple):
    """What puts an object's record in order."""

    entries: list[Entry]
    notes: dict[str, str | None]
    """The annotations to change. None removes one."""


def marks_of(metadata: Metadata) -> Marks:
    if not has_record(metadata):
        return {}
    entries = metadata.managed_fields or []
    notes = (note.split()[1:] for note in _own_notes(metadata).values() if note.startswith("v1 "))
    marks = _parsed(word if word.startswith("v2.") else f"v1.{word}" for words in notes for word in words)
    marks |= _marks_in(entries)
    # Between its two writes, `backfill` owns the values that it has set.
    if held := [entry for entry in entries if entry.manager == BACKFILL_MANAGER]:
        keys: Sources = {target: dict.fromkeys(target.keys_owned_by(held) - set(NOTES)) for target in MAPS}
        return _merged(marks, _marks_for(metadata, keys))
    return marks


def sources_of(metadata: Metadata, target: MetadataMap, keys: Sequence[str]) -> dict[str, ValueSource]:
    """For those of the keys whose present value is on record with a source."""
    marks, values = marks_of(metadata) if keys else {}, target.of(metadata)
    marked = (key for key in keys if is_marked(marks, target, key, values[key]))
    return {key: source for key in marked if (source := marks[_name(target, key)].source)}


def is_marked(marks: Marks, target: MetadataMap, key: str, value: str) -> bool | None:
    """None if the key has no mark. False if it has one for another value."""
    mark = marks.get(_name(target, key))
    return None if mark is None else mark.value_digest == digest(value)


def has_record(metadata: Metadata) -> bool:
    return _has_entry(metadata, *OUR_MANAGERS) or bool(_own_notes(metadata))


def is_misplaced(metadata: Metadata, api_version: str) -> bool:
    """An earlier release gave a custom resource an entry, or `backfill` stopped between its two writes."""
    return is_half_written(metadata) or (not _is_built_in(api_version) and _has_entry(metadata, RECORD_MANAGER))


def is_half_written(metadata: Metadata) -> bool:
    return _has_entry(metadata, BACKFILL_MANAGER)


def is_lost(stored: Metadata, sent: Metadata) -> bool:
    """The write drops the record, or overwrites it."""
    if _has_entry(stored, RECORD_MANAGER) and not _has_entry(sent, RECORD_MANAGER):
        return True
    return any(ANNOTATIONS.of(sent).get(name) != note for name, note in _own_notes(stored).items())


def rewritten(api_version: str, stored: Metadata, result: Metadata, ours: Sources) -> Rewrite:
    """The record for `result`, the object after a write. `ours` are the keys that this write puts on record."""
    present = {_name(target, key) for target in MAPS for key in target.of(result)}
    known = _merged(_merged(marks_of(stored), marks_of(result)), _marks_for(result, ours))
    marks = {name: known[name] for name in sorted(known) if name in present}
    entries = [entry for entry in result.managed_fields or () if entry.manager != BACKFILL_MANAGER]
    # Someone has turned tracking off. An entry of ours would turn it on again, half filled.
    is_untracked = not entries and bool(result.owner_references or has_record(stored))
    if _is_built_in(api_version) and not is_untracked:
        return Rewrite(_with_entry(entries, api_version, marks), _noted(result, {}))
    return Rewrite(_with_entry(entries, api_version, {}), _noted(result, marks))


def _with_entry(entries: list[Entry], api_version: str, marks: Marks) -> list[Entry]:
    others = [entry for entry in entries if entry.manager != RECORD_MANAGER]
    if not marks or marks == _marks_in(entries):
        return entries if marks else others
    names: sets.FieldSet = {f"f:{_PREFIX}{word}": {} for word in _words(marks)}
    fields = msgspec.Raw(msgspec.json.encode({"f:metadata": {"f:annotations": names}}))
    # The API server never folds an Apply entry away, and sorts one without a time first. In any other place, the next
    # write would move it, and so would not be a no-op.
    return [Entry(RECORD_MANAGER, "Apply", api_version, None, "FieldsV1", fields), *others]


def _noted(metadata: Metadata, marks: Marks) -> dict[str, str | None]:
    own, annotations = _own_notes(metadata), ANNOTATIONS.of(metadata)
    if not (own or marks):
        return {}
    changes: dict[str, str | None] = dict.fromkeys(own)
    name = next((name for name in NOTES if name in own or name not in annotations), None)
    note = " ".join(["v1", *(word.removeprefix("v1.") for word in _words(marks))])
    if marks and name and not ANNOTATIONS.overflowing(annotations, {name: note}, HEADROOM):
        changes[name] = note
    return {name: note for name, note in changes.items() if note != annotations.get(name)}


def _own_notes(metadata: Metadata) -> dict[str, str]:
    """One that has an owner was copied from another object."""
    annotations = ANNOTATIONS.of(metadata)
    if not (names := [name for name in NOTES if name in annotations]):
        return {}
    owned = ANNOTATIONS.keys_owned_by(e for e in metadata.managed_fields or () if e.manager != BACKFILL_MANAGER)
    return {name: annotations[name] for name in names if name not in owned}


def _is_built_in(api_version: str) -> bool:
    return api_version.rpartition("/")[0] in BUILT_IN_GROUPS


def _has_entry(metadata: Metadata, *managers: str) -> bool:
    return any(entry.manager in managers for entry in metadata.managed_fields or ())


def _marks_for(metadata: Metadata, sources: Sources) -> Marks:
    return {
        _name(target, key): Mark(digest(value), source)
        for target, by_key in sources.items()
        for key, source in by_key.items()
        if (value := target.of(metadata).get(key)) is not None
    }


def _merged(earlier: Marks, later: Marks) -> Marks:
    """A later mark for the same value that names no source leaves the earlier source in place."""
    return earlier | {
        name: mark
        for name, mark in later.items()
        if mark.source or name not in earlier or earlier[name].value_digest != mark.value_digest
    }


def _marks_in(entries: Sequence[Entry]) -> Marks:
    if not (ours := [entry for entry in entries if entry.manager == RECORD_MANAGER]):
        return {}
    return _parsed(name.removeprefix(_PREFIX) for name in ANNOTATIONS.keys_owned_by(ours) if name.startswith(_PREFIX))


def _words(marks: Marks) -> list[str]:
    """In the order in which the API server would store them."""
    values = [f"v1.{name}.{mark.value_digest}" for name, mark in marks.items()]
    return values + [f"v2.{name}.{mark.source.text}" for name, mark in marks.items() if mark.source]


def _parsed(words: Iterable[str]) -> Marks:
    by_version: dict[str, dict[str, str]] = {"v1": {}, "v2": {}}
    for word in words:
        version, _, rest = word.partition(".")
        name, _, text = rest.partition(".")
        by_version.get(version, {})[name] = text
    sources = by_version["v2"]
    return {name: Mark(value, ValueSource.parse(sources.get(name, ""))) for name, value in by_version["v1"].items()}


@lru_cache(maxsize=256)
def _name(target: MetadataMap, key: str) -> str:
    return digest(f"{target.name}/{key}")

"""What `backfill` does to one object. It changes only what is missing, and what fieldguard itself set."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from webhook.fields.entries import Entry, to_json
from webhook.inherit import record
from webhook.inherit.maps import ANNOTATIONS, MAPS, MetadataMap
from webhook.inherit.parents import Child
from webhook.inherit.record import Origin
from webhook.inherit.standing import Standing
from webhook.policy.inherit import BACKFILL_MANAGER

Patch = dict[str, Any]
"""A merge patch of an object's metadata."""


@dataclass(frozen=True)
class Mending:
    """For one of the object's maps."""

    standing: Standing
    values: dict[str, str]
    """To add or to update."""
    removed: list[str]
    adopted: list[str]
    """Already right, and to be put on record."""
    doubtful: list[str]
    """Left as they are, though they would change if they were known to be ours."""


def mending(standing: Standing, prune: bool, adopt: bool) -> Mending:
    current, due = standing.current, standing.due
    unknown = [key for key in standing.keys_of(Origin.UNKNOWN) if standing.is_named(key)]
    ours = standing.keys_of(Origin.INHERITED) + (unknown if adopt else [])

    def is_stale(key: str) -> bool:
        return current[key] != due[key] if key in due else prune and not standing.is_supplied(key)

    stale = list(filter(is_stale, ours))
    return Mending(
        standing,
        {key: value for key, value in due.items() if key not in current or key in stale},
        [key for key in stale if key not in due],
        [key for key in unknown if adopt and due.get(key) == current[key]],
        [] if adopt else list(filter(is_stale, unknown)),
    )


def letting_go(child: Child, api_version: str) -> Patch | None:
    """Turns backfill's own entry into a record, if it has one.

    An inherited key has no owner, and a write cannot set one without becoming its owner. So it takes a second write.
    """
    entries = child.metadata.managed_fields or []
    held = [entry for entry in entries if entry.manager == BACKFILL_MANAGER]
    if not held:
        return None
    values: dict[MetadataMap, record.Values] = {}
    for target in MAPS:
        keys = target.keys_owned_by(held)
        values[target] = {key: value for key, value in target.of(child.metadata).items() if key in keys}
    return _recorded(child, api_version, [entry for entry in entries if entry not in held], values, {})


def patch_of(child: Child, api_version: str, mendings: list[Mending]) -> Patch:
    """The first write. It is empty if there is nothing to do."""
    patch: Patch = {}
    values: dict[MetadataMap, record.Values] = {}
    for each in mendings:
        target, changed = each.standing.target, each.values | dict.fromkeys(each.removed)
        values[target] = changed | {key: each.standing.current[key] for key in each.adopted}
        patch |= {target.name: changed} if changed else {}
    if not record.can_record(child.metadata):
        return patch
    return _recorded(child, api_version, child.metadata.managed_fields or [], values, patch)


def _recorded(
    child: Child, api_version: str, entries: list[Entry], values: Mapping[MetadataMap, record.Values], patch: Patch
) -> Patch:
    before = record.own_note(child.metadata)
    note = before or ""
    for target, changed in values.items():
        note = record.noting(note, entries, api_version, target, changed)
        entries = record.recording(entries, api_version, target, changed)
    if entries != (child.metadata.managed_fields or []):
        # To the API server an empty list means no change, and one empty entry means none.
        patch = patch | {"managedFields": to_json(entries) or [{}]}
    annotations = patch.get(ANNOTATIONS.name, {})
    after = {
        key: value for key, value in {**ANNOTATIONS.of(child.metadata), **annotations}.items() if value is not None
    }
    if before not in (None, note) and record.has_room(after, note):
        patch = patch | {ANNOTATIONS.name: annotations | {record.NOTE: note or None}}
    return patch

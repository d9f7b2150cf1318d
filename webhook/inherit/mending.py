"""What `backfill` does to one object. It changes only what is missing, and what fieldguard itself set."""

from dataclasses import dataclass

from webhook.fields.entries import Entry
from webhook.inherit import record
from webhook.inherit.maps import MAPS
from webhook.inherit.parents import Child
from webhook.inherit.record import Origin
from webhook.inherit.standing import Standing
from webhook.policy.rules import BACKFILL_MANAGER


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


def letting_go(child: Child, api_version: str) -> list[Entry] | None:
    """The entries with backfill's own turned into a record, if it has one.

    An inherited key has no owner, and a write cannot set one without becoming its owner. So it takes a second write.
    """
    entries = child.metadata.managed_fields or []
    held = [entry for entry in entries if entry.manager == BACKFILL_MANAGER]
    remaining = [entry for entry in entries if entry.manager != BACKFILL_MANAGER]
    for target in MAPS if held else ():
        keys = target.keys_owned_by(held)
        values = {key: value for key, value in target.of(child.metadata).items() if key in keys}
        remaining = record.recording(remaining, api_version, target, values)
    return remaining if held else None


def entries_after(child: Child, api_version: str, mendings: list[Mending]) -> list[Entry] | None:
    """The entries to send with the first write, if they change."""
    before = entries = child.metadata.managed_fields or []
    for each in mendings if record.can_record(child.metadata) else ():
        values: dict[str, str | None] = {key: each.standing.current[key] for key in each.adopted}
        entries = record.recording(
            entries, api_version, each.standing.target, values | each.values | dict.fromkeys(each.removed)
        )
    return None if entries is before else entries

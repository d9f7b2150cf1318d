"""The entries of `metadata.managedFields`."""

from collections.abc import Iterable
from typing import Any

import msgspec

from webhook.fields import sets
from webhook.fields.lazy import lazy
from webhook.fields.outlines import Outline, node_at, opened
from webhook.fields.paths import MalformedFields, Path
from webhook.fields.sets import FieldSet

Identity = tuple[str, str, str, str]

MAX_UPDATE_ENTRIES = 10
"""Past this many, the API server folds the oldest into one named `ancient-changes`."""

_decode_fields = msgspec.json.Decoder(FieldSet | None).decode


class Entry(msgspec.Struct, rename="camel", omit_defaults=True, dict=True):
    """One manager's claim. Its fields stay bytes until someone asks, as most entries only need comparing."""

    manager: str = ""
    operation: str = ""
    api_version: str = ""
    time: str | None = None
    fields_type: str = ""
    fields_v1: msgspec.Raw = msgspec.Raw(b"null")
    subresource: str = ""

    @property
    def identity(self) -> Identity:
        """An applier is the same manager in every API version; an updater is not."""
        return (self.manager, self.operation, self.subresource, self.api_version if self.operation != "Apply" else "")

    @lazy
    def fields(self) -> FieldSet:
        return self.copy_of_fields()

    @lazy
    def outline(self) -> Outline:
        return opened(self.fields_v1)

    def reaches(self, path: Path) -> bool:
        """Whether it holds the path or anything beneath it. A key of `data` may be held as `stringData`."""
        spellings = (path, ("f:stringData", *path[1:])) if path[0] == "f:data" else (path,)
        return any(node_at(self.outline, each) is not None for each in spellings)

    def copy_of_fields(self) -> FieldSet:
        try:
            fields: FieldSet = _decode_fields(self.fields_v1) or {}
        except msgspec.DecodeError:
            raise MalformedFields("fieldsV1 is not an object") from None
        return fields

    def with_fields(self, fields: FieldSet) -> "Entry":
        encoded = msgspec.Raw(msgspec.json.encode(sets.in_api_order(fields)))
        return msgspec.structs.replace(self, fields_type="FieldsV1", fields_v1=encoded)


def by_identity(entries: list[Entry] | None) -> dict[Identity, Entry]:
    """Of two entries with one identity the API server keeps the later, and so do we."""
    return {entry.identity: entry for entry in entries or ()}


def entries_of(obj: dict[str, Any]) -> list[Entry]:
    listed = obj.get("metadata", {}).get("managedFields") or []
    return msgspec.json.decode(msgspec.json.encode(listed), type=list[Entry])


def to_json(entries: list[Entry]) -> list[dict[str, Any]]:
    listed: list[dict[str, Any]] = msgspec.json.decode(msgspec.json.encode(entries))
    return listed


def in_api_order(entries: Iterable[Entry]) -> list[Entry]:
    """The API server sorts them at every write, so after any other order a write that changes nothing is stored."""
    return sorted(
        entries,
        key=lambda entry: (entry.operation, entry.time or "", entry.manager, entry.api_version, entry.subresource),
    )


def move(entries: list[Entry], paths: dict[Identity, list[Path]], heir: Entry) -> list[Entry]:
    """Take paths from the entries named and give them to `heir`, merging with an entry of its identity."""
    current = by_identity(entries)
    gained = current[heir.identity].copy_of_fields() if heir.identity in current else {}
    for identity, moved in paths.items():
        remaining = current[identity].copy_of_fields()
        for path in moved:
            sets.discard(remaining, path)
            sets.add(gained, path)
        if remaining:
            current[identity] = current[identity].with_fields(remaining)
        else:
            del current[identity]
    current[heir.identity] = heir.with_fields(gained)
    return in_api_order(current.values())

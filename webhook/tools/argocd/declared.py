"""How Argo CD deploys an object, and for a client-side sync, which changes it would undo.

A client-side sync is a three-way merge against the annotation `last-applied-configuration`. Ownership says little
there: Argo CD owns the defaults that it never declared, and does not own a declared value that someone else set first.
"""

import base64
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Any

import msgspec

from webhook.admission.review import Metadata
from webhook.admission.target import Target
from webhook.fields.entries import Entry
from webhook.fields.lazy import lazy
from webhook.fields.paths import LAST_APPLIED, Path, is_item, step_value
from webhook.fields.round_trips import is_respelling, is_zero
from webhook.fields.values import ABSENT, Duplicates, same
from webhook.policy.protect import ProtectRule
from webhook.protect.marks import held_by
from webhook.tools.argocd.application import tracked_by

ANNOTATION = LAST_APPLIED[-1][2:]
REPLACING_MANAGER = "argocd-application-controller"

_parse_manifest = msgspec.json.Decoder(dict[str, Any]).decode


class Sync(Enum):
    SERVER_SIDE = auto()
    CLIENT_SIDE = auto()
    REPLACE = auto()


def sync_of(stored: Metadata, rule: ProtectRule) -> tuple[Sync, Entry] | None:
    """How the object was last synced, with the entry that shows it."""
    entries = [
        entry for entry in stored.managed_fields or () if entry.manager in rule.managers and not entry.subresource
    ]
    # Anyone can add an entry under Argo CD's name. One that holds a mark of Argo CD's is its own, and counts first.
    shown: Sequence[tuple[Sync, Callable[[Entry], object]]] = (
        (Sync.SERVER_SIDE, lambda entry: entry.operation == "Apply" and tracked_by(held_by([entry], stored))),
        (Sync.CLIENT_SIDE, lambda entry: entry.operation == "Update" and _has_manifest(entry, stored)),
        (Sync.REPLACE, lambda entry: entry.manager == REPLACING_MANAGER and entry.operation == "Update"),
        (Sync.SERVER_SIDE, lambda entry: entry.operation == "Apply"),
    )
    return next(((sync, entry) for sync, shows in shown for entry in entries if shows(entry)), None)


def _has_manifest(entry: Entry, stored: Metadata) -> bool:
    return ANNOTATION in (stored.annotations or {}) and entry.reaches(LAST_APPLIED)


class Declared:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._locator = target.review.locator

    @lazy
    def _manifest(self) -> dict[str, Any]:
        try:
            manifest = _parse_manifest((self._target.stored.annotations or {})[ANNOTATION])
        except (msgspec.DecodeError, RecursionError):
            return {}
        texts, data = manifest.get("stringData"), manifest.get("data") or {}
        if self._target.review.resource == "secrets" and isinstance(texts, dict) and isinstance(data, dict):
            manifest["data"] = data | {
                key: base64.b64encode(str(text).encode()).decode() for key, text in texts.items()
            }
        return manifest

    def values(self, path: Path) -> tuple[Any, Any, Any]:
        """As declared, as stored, and as sent."""
        if self._target.review.is_custom:
            # A custom resource is merged without its schema, so every list is one value.
            path = path[: next((index for index, step in enumerate(path) if is_item(step)), None)]
        wanted, (before, after) = self._manifest, self._target.objects
        child = self._locator.child
        for step in path:
            if step[:2] == "k:" and '"protocol"' in step:
                wanted, before, after = self._ports((wanted, before, after), step)
            else:
                wanted, before, after = child(wanted, step), child(before, step), child(after, step)
        return wanted, before, after

    def would_undo(self, path: Path) -> bool:
        """Also true of a declared field that only changes hands."""
        wanted, before, after = self.values(path)
        if path == LAST_APPLIED or wanted is ABSENT or wanted is None:
            return path == LAST_APPLIED
        # A port with a new protocol is a new item to the API server, and the same one to a patch.
        changes_hands = same(before, after) and same(*self._target.values(path))
        return changes_hands or _drifts(wanted, before, after)

    def _ports(self, parents: tuple[Any, ...], step: str) -> list[Any]:
        """A patch finds a port by its number alone, and a manifest usually leaves the protocol out."""
        keys = step_value(step)
        protocol = keys.pop("protocol", None)
        found = [self._locator.child(parent, "k:" + msgspec.json.encode(keys).decode()) for parent in parents]
        if not any(isinstance(each, Duplicates) for each in found):
            return found
        return [_with_protocol(each, protocol) for each in found]


def _with_protocol(found: Any, protocol: str | None) -> Any:
    items = found if isinstance(found, Duplicates) else [] if found is ABSENT else [found]
    return next((item for item in items if item.get("protocol", "TCP") == protocol), ABSENT)


def _drifts(wanted: Any, before: Any, after: Any) -> bool:
    if same(before, after) or wanted is None:
        return False
    if isinstance(wanted, dict) and isinstance(after, dict):
        before = before if isinstance(before, dict) else {}
        return any(_drifts(value, before.get(key, ABSENT), after.get(key, ABSENT)) for key, value in wanted.items())
    if isinstance(wanted, dict) and not wanted:
        return same(before, {})  # Removing `emptyDir: {}` is drift. Removing labels that others put there is not.
    # Putting back what Git says is no drift.
    return not (_holds(wanted, after) and not _holds(wanted, before))


def _holds(wanted: Any, value: Any) -> bool:
    """The value is the declared one, but for what the server fills in, leaves out or respells."""
    if isinstance(wanted, dict) and isinstance(value, dict):
        return all(_holds(part, value.get(key, ABSENT)) for key, part in wanted.items())
    if isinstance(wanted, list) and isinstance(value, list):
        return len(wanted) == len(value) and all(map(_holds, wanted, value))
    return is_zero(wanted) if value is ABSENT else same(wanted, value) or is_respelling(wanted, value)

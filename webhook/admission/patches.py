"""Small JSON patches. One that does not apply fails the write whatever the failure policy, so each is exact."""

from collections.abc import Mapping
from typing import Any

from webhook.admission.verdict import Patch
from webhook.fields.entries import Entry
from webhook.fields.paths import pointer_token

MAX_OPERATIONS = 16
"""Past this many changes inside one map or list, it is sent whole."""


def between(before: Any, after: Any, pointer: str = "") -> Patch:
    """The patch from `before` to an edited copy that shares its untouched parts. Those are never entered."""
    if before is after:
        return []
    patch: Patch | None = None
    if isinstance(before, dict) and isinstance(after, dict):
        patch = _between_maps(before, after, pointer)
    elif isinstance(before, list) and isinstance(after, list):
        patch = _between_lists(before, after, pointer)
    elif type(before) is type(after) and before == after:
        return []
    # The root and its metadata hold managedFields, which has a patch of its own.
    if patch is not None and (len(patch) <= MAX_OPERATIONS or pointer in ("", "/metadata")):
        return patch
    return [{"op": "replace", "path": pointer, "value": after}]


def _between_maps(before: dict[str, Any], after: dict[str, Any], pointer: str) -> Patch:
    patch: Patch = []
    if not before.keys() <= after.keys():
        patch += [{"op": "remove", "path": f"{pointer}/{pointer_token(key)}"} for key in before if key not in after]
    for key, value in after.items():
        if key not in before:
            patch.append({"op": "add", "path": f"{pointer}/{pointer_token(key)}", "value": value})
        elif value is not before[key]:
            patch += between(before[key], value, f"{pointer}/{pointer_token(key)}")
    return patch


def _between_lists(before: list[Any], after: list[Any], pointer: str) -> Patch | None:
    patch: Patch = []
    if len(before) == len(after):
        for index, (was, item) in enumerate(zip(before, after, strict=True)):
            if was is not item:
                patch += between(was, item, f"{pointer}/{index}")
        return patch
    matched = 0
    for index, item in enumerate(after):
        if matched < len(before) and item is before[matched]:
            matched += 1
        else:
            patch.append({"op": "add", "path": f"{pointer}/{index}", "value": item})
    return patch if matched == len(before) else None


def of_entries(before: list[Entry] | None, after: list[Entry]) -> Patch:
    """Entries go whole: editing inside one would reorder its keys, and spoil a no-op.

    The API server also takes less time to replace the list than to replace some of its items.
    """
    pointer = "/metadata/managedFields"
    if before and after[1:] == before:
        return [{"op": "add", "path": f"{pointer}/0", "value": after[0]}]
    return [] if before and after == before else [{"op": "add", "path": pointer, "value": after}]


def adding_metadata(name: str, existing: Mapping[str, str] | None, added: Mapping[str, str]) -> Patch:
    if not existing:
        return [{"op": "add", "path": f"/metadata/{name}", "value": added}]
    return [
        {"op": "add", "path": f"/metadata/{name}/{pointer_token(key)}", "value": value} for key, value in added.items()
    ]

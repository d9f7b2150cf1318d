"""What differs between two versions of an object."""

from collections.abc import Iterable
from typing import Any

from webhook.fields.entries import Entry, entries_of
from webhook.fields.outlines import Outline, opened
from webhook.fields.paths import Path, is_item
from webhook.fields.values import ABSENT, Locator, same

_SET_BY_THE_SERVER = frozenset({"managedFields", "resourceVersion", "generation", "uid", "creationTimestamp"})


def content(obj: dict[str, Any]) -> dict[str, Any]:
    metadata = {key: value for key, value in obj.get("metadata", {}).items() if key not in _SET_BY_THE_SERVER}
    return obj | {"metadata": metadata}


def same_content(left: dict[str, Any], right: dict[str, Any]) -> bool:
    return same(content(left), content(right))


def changed_paths(old: dict[str, Any], new: dict[str, Any], entries: Iterable[Entry] | None = None) -> list[Path]:
    """The `entries` of both objects say which lists have keys, and which maps are atomic."""
    owned = [entry.outline for entry in ((*entries_of(old), *entries_of(new)) if entries is None else entries)]
    return _changed_beneath(content(old), content(new), list(filter(None, owned)), (), Locator())


def _changed_beneath(old: Any, new: Any, owned: list[Outline], path: Path, locator: Locator) -> list[Path]:
    """Empty for a value that has no parts."""
    before, after = ({} if old is ABSENT else old), ({} if new is ABSENT else new)
    if isinstance(before, dict) and isinstance(after, dict) and (any(owned) or not owned):
        names = sorted(before.keys() | after.keys())
        children = [(f"f:{name}", before.get(name, ABSENT), after.get(name, ABSENT)) for name in names]
    elif (old is ABSENT or isinstance(old, list)) and (new is ABSENT or isinstance(new, list)):
        steps = dict.fromkeys([step for node in owned for step in node if is_item(step)])
        children = [(step, locator.child(old, step), locator.child(new, step)) for step in steps]
    else:
        return []
    changed = []
    for step, was, now in children:
        if not same(was, now):
            nodes = [opened(node[step]) for node in owned if step in node]
            changed += _changed_beneath(was, now, nodes, (*path, step), locator) or [(*path, step)]
    return changed

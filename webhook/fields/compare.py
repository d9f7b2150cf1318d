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
    return _changed(content(old), content(new), list(filter(None, owned)), (), Locator())


def _changed(old: Any, new: Any, owned: list[Outline], path: Path, locator: Locator) -> list[Path]:
    present = [value for value in (old, new) if value is not ABSENT]
    steps: Iterable[str] = ()
    if (any(owned) or not owned) and all(isinstance(value, dict) for value in present):
        steps = [f"f:{name}" for name in _differing_keys(*({} if each is ABSENT else each for each in (old, new)))]
    elif all(isinstance(value, list) for value in present):
        steps = dict.fromkeys(step for node in owned for step in node if is_item(step))
    beneath = []
    for step in steps:
        was, now = locator.child(old, step), locator.child(new, step)
        if not same(was, now):
            nodes = [opened(node[step]) for node in owned if step in node]
            beneath += _changed(was, now, nodes, (*path, step), locator)
    return beneath or ([] if same(old, new) else [path])


def _differing_keys(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    return sorted(name for name in old.keys() | new.keys() if not same(old.get(name, ABSENT), new.get(name, ABSENT)))

"""Finding the value that a path names in an object."""

from enum import Enum
from functools import lru_cache
from typing import Any, Final

import msgspec

from webhook.fields.paths import Path, is_item, step_value
from webhook.fields.sets import FieldSet, has_children

_Key = tuple[tuple[str, ...] | None, Any]
"""The names of an item's key fields, and their values. A member of a set has no names."""

_CONTAINERS = (dict, list)
_LONG_STEP = 100
"""Shorter steps are parsed once for all reviews, and longer ones once for each."""
_text = msgspec.json.Encoder().encode
_sorted_text = msgspec.json.Encoder(order="sorted").encode


class _Absent(Enum):
    ABSENT = "absent"


ABSENT: Final = _Absent.ABSENT


class Duplicates(list[Any]):
    """Several list items under one key. The API server treats them as one atomic value."""


def is_empty(value: Any) -> bool:
    return value is ABSENT or value is None or value == {} or value == []


def same(left: Any, right: Any) -> bool:
    """JSON equality: to Python, `true` equals `1`."""
    if left != right:
        return False
    if isinstance(left, _CONTAINERS):
        return _text(left) == _text(right) or _sorted_text(left) == _sorted_text(right)
    return isinstance(left, bool) == isinstance(right, bool)


def picked(items: list[Any], positions: list[int]) -> Any:
    if len(positions) > 1:
        return Duplicates(items[position] for position in positions)
    return items[positions[0]] if positions else ABSENT


def _hashable(value: Any) -> Any:
    return _sorted_text(value) if isinstance(value, _CONTAINERS) else value


class Locator:
    """Resolves steps. It indexes each list once, so that many look-ups stay linear."""

    def __init__(self) -> None:
        # Each index holds its list, which keeps that list's id from being reused.
        self._indexes: dict[tuple[int, tuple[str, ...] | None], tuple[list[Any], dict[Any, list[int]]]] = {}
        self._keys: dict[str, _Key] = {}

    def positions(self, items: list[Any], step: str) -> list[int]:
        if step[0] == "i":
            position: int = step_value(step)
            return [position] if 0 <= position < len(items) else []
        names, wanted = self._key(step)
        return self._index(items, names).get(wanted, [])

    def has_new_keys(self, old: list[Any], new: list[Any], step: str) -> bool:
        """Whether `new` holds an item that `old` does not, by the key fields of `step`."""
        names, _ = self._key(step)
        return bool(self._index(new, names).keys() - self._index(old, names).keys())

    def child(self, parent: Any, step: str) -> Any:
        if step[:2] == "f:":
            return parent.get(step[2:], ABSENT) if isinstance(parent, dict) else ABSENT
        if not is_item(step) or type(parent) is not list:
            return ABSENT
        return picked(parent, self.positions(parent, step))

    def value(self, root: Any, path: Path) -> Any:
        for step in path:
            if type(root) is dict and step[:2] == "f:":
                root = root.get(step[2:], ABSENT)
            elif isinstance(root, Duplicates):
                break
            else:
                root = self.child(root, step)
        return root

    def changed_leaves(self, fields: FieldSet, old: Any, new: Any, prefix: Path = ()) -> list[Path]:
        """The leaves of `fields` whose values differ. Equal values are not entered."""
        changed: list[Path] = []
        for step, node in fields.items():
            before, after = self.child(old, step), self.child(new, step)
            if same(before, after):
                continue
            if has_children(node):
                changed += self.changed_leaves(node, before, after, (*prefix, step))
            else:
                changed.append((*prefix, step))
        return changed

    def _index(self, items: list[Any], names: tuple[str, ...] | None) -> dict[Any, list[int]]:
        known = self._indexes.get((id(items), names))
        if known is not None:
            return known[1]
        index: dict[Any, list[int]] = {}
        for position, item in enumerate(items):
            if names is None:
                index.setdefault(_hashable(item), []).append(position)
            elif isinstance(item, dict):
                index.setdefault(tuple(map(_hashable, map(item.get, names))), []).append(position)
        self._indexes[id(items), names] = (items, index)
        return index

    def _key(self, step: str) -> _Key:
        if len(step) < _LONG_STEP:
            return _short_key(step)
        if step not in self._keys:
            self._keys[step] = _parse_key(step)
        return self._keys[step]


def _parse_key(step: str) -> _Key:
    value = step_value(step)
    return (tuple(value), tuple(map(_hashable, value.values()))) if step[0] == "k" else (None, _hashable(value))


_short_key = lru_cache(maxsize=1024)(_parse_key)

"""Puts the old values back at some paths of the incoming object."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from webhook.fields.paths import Path, is_item, render
from webhook.fields.round_trips import is_round_trip
from webhook.fields.values import ABSENT, Duplicates, Locator, picked, same
from webhook.protect.revert import hazards

Plan = dict[str, "Plan"]


class Irreversible(Exception):
    """What was taken cannot be put back exactly and safely. The message says why."""


class Mix(NamedTuple):
    """A map or a list in which a revert has put something back."""

    path: Path
    old: Any
    new: Any
    result: Any
    is_half_a_swap: bool = False


class Rollback:
    """The result shares every untouched part with the incoming object, which lets a patch skip them by identity."""

    def __init__(
        self, old: Any, new: Any, paths: Iterable[Path], has_one_owner: Callable[[Path], bool], locator: Locator
    ) -> None:
        self.replaced: list[Path] = []
        """Where the old value is back whole."""
        self.recreated: list[Path] = []
        """Maps and lists that were gone, and are back with part of what they held."""
        self._has_one_owner = has_one_owner
        self._locator = locator
        self.mixes: list[Mix] = []
        plan: Plan = {}
        for path in paths:
            node = plan
            for step in path:
                node = node.setdefault(step, {})
        self.result: dict[str, Any] = self._map(plan, old, new, ())
        # What is all back as it was is valid. Asking that of the whole spares comparing it again at each level.
        if self.result != old:
            for each in self.mixes:
                _require_valid(*each)

    def _value(self, plan: Plan, old: Any, new: Any, path: Path) -> Any:
        if isinstance(old, Duplicates) or isinstance(new, Duplicates):
            if same(old, new):
                return new
            raise Irreversible(f"{render(path)} is in its list more than once")
        if not plan:
            return new if same(old, new) else self._whole(old, path)
        shape = list if is_item(next(iter(plan))) else dict
        restore = self._list if shape is list else self._map
        if isinstance(new, shape):
            if isinstance(old, shape):
                return restore(plan, old, new, path)
            result = restore(plan, shape(), new, path)
            return result if result or result is new else self._whole(old, path)
        if not isinstance(old, shape):
            return new
        if new is not ABSENT or is_item(path[-1]):
            return self._whole(old, path)
        if shape is list or path[-1][2:] in hazards.INDEPENDENT_KEYS or path[-1] == "f:metadata":
            self.recreated.append(path)
            return restore(plan, old, shape(), path)
        if not self._has_one_owner(path):
            raise Irreversible(f"the write removes {render(path)}, which holds fields of several managers")
        return self._whole(old, path)

    def _whole(self, old: Any, path: Path) -> Any:
        self.replaced.append(path)
        return old

    def _map(self, plan: Plan, old: Any, new: Any, path: Path) -> Any:
        result = new
        for step, branch in plan.items():
            if not step.startswith("f:"):
                raise Irreversible(f"{render(path)} is owned in a way that fieldguard does not know")
            name = step[2:]
            incoming = new.get(name, ABSENT)
            value = self._value(branch, old.get(name, ABSENT), incoming, (*path, step))
            if value is incoming:
                continue
            if result is new:
                result = dict(new)
            if value is ABSENT:
                del result[name]
            else:
                result[name] = value
        if result is not new:
            self.mixes.append(Mix(path, old, new, result))
        return result

    def _list(self, plan: Plan, old: Any, new: Any, path: Path) -> Any:
        if same(old, new):
            return new
        kept = list(new)
        returning: dict[int, Any] = {}
        added: set[int] = set()
        for step, branch in plan.items():
            is_keyed = step[:2] in ("k:", "v:")
            positions = self._locator.positions(old, step) if is_keyed else []
            found = self._locator.positions(new, step) if is_keyed else []
            if found and not positions and not branch:
                added.update(found)
                self.replaced.append((*path, step))
                continue
            if not positions:
                raise Irreversible(f"{render((*path, step))} cannot be told from the other items of its list")
            incoming = picked(new, found)
            value = self._value(branch, picked(old, positions), incoming, (*path, step))
            if incoming is ABSENT:
                returning[positions[0]] = value
            elif value is not incoming:
                kept[found[0]] = value
        if added:
            kept = [item for index, item in enumerate(kept) if index not in added]
        result = _at_old_positions(kept, returning) if returning else kept
        any_step = next(iter(plan))
        # Half a swap: an item returns beside its replacement, or an added one goes though it replaced another.
        swapped = any_step[0] == "k" and (
            (bool(returning) and self._locator.has_new_keys(old, result, any_step))
            or (bool(added) and self._locator.has_new_keys(result, old, any_step))
        )
        self.mixes.append(Mix(path, old, new, result, swapped))
        return result


def _require_valid(path: Path, old: Any, new: Any, result: Any, swapped: bool) -> None:
    if result == old:
        return
    if isinstance(result, list):
        if hazard := hazards.in_list(path, old, new, result, swapped):
            raise Irreversible(hazard)
    # A result that only respells what was sent is as valid as that.
    elif (hazard := hazards.in_map(path, old, new, result)) and not is_round_trip(result, new):
        raise Irreversible(hazard)


def _at_old_positions(kept: list[Any], returning: dict[int, Any]) -> list[Any]:
    result: list[Any] = []
    used = 0
    for position in sorted(returning):
        before = kept[used : used + position - len(result)]
        used += len(before)
        result += before
        result.append(returning[position])
    return result + kept[used:]

"""Fights: fields of one object that programs keep overwriting in turn, as the stored findings show them."""

from collections.abc import Callable, Hashable, Iterable, Set
from dataclasses import dataclass
from typing import TypeVar

from webhook.admission.findings import Outcome
from webhook.observe.strips import is_own_account
from webhook.state.findings import Row, count_since

T = TypeVar("T")

ROUNDS = 3
"""Each side of a fight has overwritten the field at least this often, on one object."""


@dataclass
class Fight:
    resource: str
    sides: dict[str, list[Row]]
    """For each manager, the rows of its own writes. One that only adds a field has none, as that makes no call."""
    objects: set[tuple[str, str]]
    """Each as its namespace and its key in `Row.rounds`."""

    @property
    def rows(self) -> list[Row]:
        return [row for rows in self.sides.values() for row in rows]

    @property
    def fields(self) -> list[str]:
        return sorted({row.field for row in self.rows})

    @property
    def last_round(self) -> float:
        """When the side that has been quiet for longest last wrote."""
        return min(max(row.last for row in rows) for rows in self.sides.values() if rows)

    def users_of(self, manager: str) -> list[str]:
        return sorted({row.user for row in self.sides[manager]})


def find_fights(rows: Iterable[Row], start: float = 0) -> list[Fight]:
    """The same sides have one fight over several fields of an object, and over one field of several objects."""
    places: dict[tuple[str, str, str, str], list[Row]] = {}
    for row in rows:
        if row.outcome == Outcome.OVERWRITTEN and row.manager and count_since(row, start):
            for key in row.rounds_by_object:
                places.setdefault((row.resource, row.field, row.namespace, key), []).append(row)
    parts: dict[tuple[str, ...], list[Fight]] = {}
    for (resource, _, namespace, key), here in sorted(places.items()):
        for linked in _linked(here, lambda row: {row.manager, row.owner}):
            if sides := _sides(linked, key, start):
                parts.setdefault((resource, *sides), []).append(Fight(resource, sides, {(namespace, key)}))
    fights = [
        _joined(linked) for alike in parts.values() for linked in _linked(alike, lambda it: {*it.fields, *it.objects})
    ]
    return sorted(fights, key=lambda fight: (fight.resource, fight.fields, list(fight.sides)))


def may_share_an_object(left: Row, right: Row) -> bool:
    are_known = left.names_every_object and right.names_every_object
    return not are_known or not set(left.objects).isdisjoint(right.objects)


def _linked(items: list[T], marks_of: Callable[[T], Set[Hashable]]) -> list[list[T]]:
    """Splits the items into groups that have no mark in common."""
    groups: list[tuple[set[Hashable], list[T]]] = []
    for item in items:
        marks = marks_of(item)
        touched = [group for group in groups if not group[0].isdisjoint(marks)]
        groups = [group for group in groups if group[0].isdisjoint(marks)]
        joined = touched.pop(0) if touched else (set(), [])
        for other_marks, members in (*touched, (marks, [item])):
            joined[0].update(other_marks)
            joined[1].extend(members)
        groups.append(joined)
    return [members for _, members in groups]


def _joined(parts: list[Fight]) -> Fight:
    sides = {
        manager: list({row.key: row for part in parts for row in part.sides[manager]}.values())
        for manager in parts[0].sides
    }
    return Fight(parts[0].resource, sides, {each for part in parts for each in part.objects})


def _sides(rows: list[Row], key: str, start: float) -> dict[str, list[Row]]:
    """Those who both won and lost the field. One account under two names is one program, and no fight."""

    def are_enough(won: list[Row]) -> bool:
        return sum(min(row.rounds_by_object[key], count_since(row, start)) for row in won) >= ROUNDS

    wins = {name: [row for row in rows if row.manager == name] for name in sorted({row.manager for row in rows})}
    sides = {name: won for name, won in wins.items() if are_enough(won) and any(row.owner == name for row in rows)}
    if len(sides) > 1:
        return sides if len({row.user for won in sides.values() for row in won}) > 1 else {}
    # Whoever loses a field to a removal again and again has been adding it again.
    strips = [row for row in rows if "additions" in row.guards and not is_own_account(row.owner, row.user)]
    for remover, adder in sorted({(row.manager, row.owner) for row in strips}):
        if are_enough(won := [row for row in strips if (row.manager, row.owner) == (remover, adder)]):
            sides |= {adder: sides.get(adder, []), remover: [*sides.get(remover, ()), *won]}
    return dict(sorted(sides.items())) if len(sides) > 1 else {}

"""Fights: fields that programs keep overwriting in turn, as the stored findings show them."""

from collections.abc import Iterable
from dataclasses import dataclass

from webhook.admission.findings import Outcome
from webhook.state.findings import Row, count_since

ROUNDS = 3
"""Each side of a fight has overwritten the field at least this often."""


@dataclass
class Fight:
    resource: str
    field: str
    sides: dict[str, list[Row]]
    """For each manager, the rows of its own writes."""

    @property
    def rows(self) -> list[Row]:
        return [row for rows in self.sides.values() for row in rows]

    @property
    def last_round(self) -> float:
        """When the side that has been quiet for longest last wrote."""
        return min(max(row.last for row in rows) for rows in self.sides.values())

    def users_of(self, manager: str) -> list[str]:
        return sorted({row.user for row in self.sides[manager]})


def find_fights(rows: Iterable[Row], start: float = 0) -> list[Fight]:
    """The same fight in several namespaces is one."""
    places: dict[tuple[str, str, str], list[Row]] = {}
    for row in rows:
        if row.outcome == Outcome.OVERWRITTEN and row.manager:
            places.setdefault((row.resource, row.field, row.namespace), []).append(row)
    fights: dict[tuple[str, ...], Fight] = {}
    for (resource, field, _), here in places.items():
        for sides in filter(None, (_sides(linked, start) for linked in _linked(here))):
            fight = fights.setdefault((resource, field, *sides), Fight(resource, field, {name: [] for name in sides}))
            for manager, own in sides.items():
                fight.sides[manager] += own
    return [fights[key] for key in sorted(fights)]


def may_share_an_object(left: Row, right: Row) -> bool:
    are_known = left.names_every_object and right.names_every_object
    return not are_known or not set(left.objects).isdisjoint(right.objects)


def _linked(rows: list[Row]) -> list[list[Row]]:
    """Splits the rows into groups that have no manager in common."""
    groups: list[tuple[set[str], list[Row]]] = []
    for row in rows:
        names, members = {row.manager, row.owner}, [row]
        for group in [group for group in groups if not names.isdisjoint(group[0])]:
            groups.remove(group)
            names |= group[0]
            members += group[1]
        groups.append((names, members))
    return [members for _, members in groups]


def _sides(rows: list[Row], start: float) -> dict[str, list[Row]]:
    """Those who both won and lost the field. One account under two names is one program, and no fight."""
    sides = {}
    for manager in sorted({row.manager for row in rows}):
        lost = [row for row in rows if row.owner == manager]
        won = [row for row in rows if row.manager == manager and any(may_share_an_object(row, each) for each in lost)]
        if sum(count_since(row, start) for row in won) >= ROUNDS:
            sides[manager] = won
    return sides if len(sides) > 1 and len({row.user for won in sides.values() for row in won}) > 1 else {}

"""What `report --suggest` prints: `allow` entries and `writers` for programs that were stopped, and new rules."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations
from typing import Any

from webhook.admission.findings import Outcome
from webhook.cli.report.learning import rules_from_undone
from webhook.cli.report.rule_text import WHOLE, comment, covering, is_literal, listing, outermost, quoted
from webhook.fields.patterns import Pattern
from webhook.state.fights import find_fights, may_share_an_object
from webhook.state.findings import Row

STOPPED = (Outcome.DENIED, Outcome.WOULD_DENY, Outcome.REVERTED, Outcome.WOULD_REVERT)
_ANY_NAME = "*"

Allow = dict[str, list[str]]
Place = tuple[str, str, str]
"""A resource, a field and a namespace."""


class Suggestions:
    def __init__(self, shown: list[Row], everything: Iterable[list[Row]], parents: Mapping[str, str]) -> None:
        """A filter may hide one side of a fight, so fights are looked for in `everything`: each cluster's rows."""
        contested = {place for rows in everything for place in _contested(rows)}
        rows = [row for row in shown if _place(row) not in contested]
        self.withheld = sorted({_place(row)[:2] for row in shown if _place(row) in contested})
        self.allowances = suggest_allowances(rows)
        self.writers = suggest_writers(rows)
        self.amended = sorted({*self.allowances, *self.writers})
        # A rule that already has findings is in the policy, and its name cannot be used again.
        self.new_rules = [rule for rule in rules_from_undone(rows, parents) if rule.keys["name"] not in self.amended]

    def as_json(self) -> dict[str, list[dict[str, Any]]]:
        amendments = [
            {"name": rule, "allow": self.allowances.get(rule, [])}
            | ({"writers": {"users": self.writers[rule]}} if rule in self.writers else {})
            for rule in self.amended
        ]
        return {"protect": [*amendments, *(rule.keys for rule in self.new_rules)]}

    def as_yaml(self) -> Iterator[str]:
        for resource, field in self.withheld:
            yield from comment(f"Left out, as programs fight over it: {resource} {field}. Only one may keep it.")
        if not self.amended and not self.new_rules:
            yield "# Nothing else to suggest." if self.withheld else "# No service account would be stopped."
            return
        if self.amended:
            yield from comment("Add each list to the rule of that name, if these accounts should make these writes.")
        yield "protect:"
        for name in self.amended:
            yield from _amendment(name, self.allowances.get(name, []), self.writers.get(name, []))
        for rule in self.new_rules:
            yield from rule.lines()


def _place(row: Row) -> Place:
    return row.resource, row.field, row.namespace


def _contested(rows: list[Row]) -> set[Place]:
    """With no observe rule, a fight shows as two accounts that were stopped on one field, each by another owner."""
    stopped: dict[Place, list[Row]] = {}
    for row in rows:
        if _is_allowable(row) and not row.deletes:
            stopped.setdefault(_place(row), []).append(row)
    return {_place(row) for fight in find_fights(rows) for row in fight.rows} | {
        place
        for place, here in stopped.items()
        if any(a.user != b.user and a.owner != b.owner and may_share_an_object(a, b) for a, b in combinations(here, 2))
    }


def _is_allowable(row: Row) -> bool:
    """People are left out, as they have the override. No entry lets a whole object be nested too deeply."""
    is_about_fields = not row.inheritance and (row.deletes or row.field != ".")
    return row.outcome in STOPPED and is_about_fields and row.user.startswith("system:serviceaccount:")


def suggest_writers(rows: list[Row]) -> dict[str, list[str]]:
    """By rule: who was stopped while writing under a protected manager's name. A cloud identity counts too."""
    users: dict[str, set[str]] = {}
    for row in rows:
        if row.borrowed_name and row.outcome in STOPPED and is_literal(row.user):
            users.setdefault(row.rule, set()).add(row.user)
    return {rule: sorted(users[rule]) for rule in sorted(users)}


def suggest_allowances(rows: list[Row]) -> dict[str, list[Allow]]:
    """By rule: the narrowest entries that would let the service accounts go on working."""
    seen: dict[tuple[str, str, str, str], dict[str, set[Pattern]]] = {}
    for row in sorted(rows, key=lambda row: row.key):
        if _is_allowable(row):
            by_name = seen.setdefault((row.rule, row.user, row.resource, row.namespace), {})
            for name in [each.name for each in row.objects] if row.names_every_object else [_ANY_NAME]:
                by_name.setdefault(name, set()).add(covering(row.field))

    # An entry allows every combination of its lists, so only those that agree in all else are merged.
    namespaces: dict[tuple[str, str, str, tuple[str, ...], tuple[str, ...]], list[str]] = {}
    for (rule, user, resource, namespace), by_name in seen.items():
        for fields, names in _names_by_fields(by_name).items():
            namespaces.setdefault((rule, user, resource, tuple(names), fields), []).extend(filter(None, [namespace]))
    suggested: dict[str, list[Allow]] = {}
    for (rule, user, resource, objects, fields), where in namespaces.items():
        entry = {"users": [user], "namespaces": sorted(where), "resources": [resource]}
        entry["names"] = [name for name in objects if name != _ANY_NAME]
        entry["fields"] = [path for path in fields if path != WHOLE.text]
        suggested.setdefault(rule, []).append({key: values for key, values in entry.items() if values})
    return suggested


def _amendment(rule: str, entries: list[Allow], writers: list[str]) -> Iterator[str]:
    yield f"  - name: {quoted(rule)}"
    if writers:
        yield "    # They wrote under a protected manager's name, which anyone can claim. Add"
        yield "    # only those who really are that tool. They need no allow entry then."
        yield from ("    writers:", *listing("      users", writers, 8))
    if entries:
        yield "    allow:"
    for entry in entries:
        if "names" not in entry:
            yield "      # More objects than the report can name: add names, perhaps as a glob."
        if "fields" not in entry:
            yield "      # Only an entry with no fields allows a delete. It allows any change too."
        for key, values in entry.items():
            yield from listing(f"      {'-' if key == 'users' else ' '} {key}", values, 10)


def _names_by_fields(by_name: dict[str, set[Pattern]]) -> dict[tuple[str, ...], list[str]]:
    names: dict[tuple[str, ...], list[str]] = {}
    for name, patterns in sorted(by_name.items()):
        if left := patterns if name == _ANY_NAME else patterns - by_name.get(_ANY_NAME, set()):
            names.setdefault(tuple(outermost(left)), []).append(name)
    return names

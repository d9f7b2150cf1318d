"""What `report --suggest` prints: additions to the rules that stopped a program, and new rules.

All of it is safe to paste. What could give a right to the wrong user, or more than was seen, is a comment.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

from webhook.cli.report.allowances import is_allowable, suggest_allowances, suggest_writers
from webhook.cli.report.learning import rules_from_undone
from webhook.cli.report.rule_text import Amendment, SuggestedRule, comment, commented_out, key_lines, quoted
from webhook.policy.protect import Protect
from webhook.state.fights import find_fights, may_share_an_object
from webhook.state.findings import Row

SuggestionKey = tuple[str, str, str]
"""A resource, a field and a namespace."""


class Suggestions:
    def __init__(
        self,
        shown: list[Row],
        everything: Iterable[list[Row]],
        parents: Mapping[str, str],
        installed: Sequence[Protect] = (),
    ) -> None:
        """A filter may hide one side of a fight, so fights are looked for in `everything`: each cluster's rows."""
        everything = list(everything)
        contested = {place for rows in everything for place in _contested(rows)}
        rows = [row for row in shown if _place(row) not in contested]
        self.withheld = sorted({_place(row)[:2] for row in shown if _place(row) in contested})
        self.amendments: dict[str, list[Amendment]] = {}
        for amendment in sorted([*suggest_writers(rows), *suggest_allowances(rows, installed)], key=lambda a: a.rule):
            self.amendments.setdefault(amendment.rule, []).append(amendment)
        taken = {row.rule for rows in everything for row in rows}
        self.new_rules: list[SuggestedRule] = rules_from_undone(rows, parents, installed, taken)

    def as_json(self) -> dict[str, list[dict[str, Any]]]:
        protect: list[dict[str, Any]] = [
            {"name": rule, "allow": [each.value for each in amendments if not each.doubt]}
            for rule, amendments in self.amendments.items()
            if not all(each.doubt for each in amendments)
        ]
        protect += [rule.keys for rule in self.new_rules if not rule.doubt]
        doubtful = [
            {"reason": each.doubt, "rule": {"name": rule} | each.keys}
            for rule, amendments in self.amendments.items()
            for each in amendments
            if each.doubt
        ]
        doubtful += [{"reason": rule.doubt, "rule": rule.keys} for rule in self.new_rules if rule.doubt]
        return {"protect": protect} | ({"doubtful": doubtful} if doubtful else {})

    def as_yaml(self) -> Iterator[str]:
        for resource, field in self.withheld:
            yield from comment(f"Left out, as programs fight over it: {resource} {field}. Only one may keep it.")
        if not self.amendments and not self.new_rules:
            yield "# Nothing else to suggest." if self.withheld else "# No service account would be stopped."
            return
        if self.amendments:
            yield from comment("Add each list to the rule of that name, if these accounts should make these writes.")
        yield "protect:" if self.as_json()["protect"] else "# protect:"
        for name, amendments in self.amendments.items():
            yield from _amended_rule(name, amendments)
        for rule in self.new_rules:
            yield from rule.lines()


def _amended_rule(name: str, amendments: list[Amendment]) -> Iterator[str]:
    """Each part stays valid YAML when its `# ` is taken away."""
    name_line = [f"  - name: {quoted(name)}"]
    yield from commented_out(name_line) if all(each.doubt for each in amendments) else name_line
    for key in ("writers", "allow"):
        here = sorted((each for each in amendments if each.key == key), key=lambda each: bool(each.doubt))
        for each in here:
            heading, *lines = key_lines(key, each.keys[key])
            if each is here[0]:
                yield from commented_out([heading]) if each.doubt else [heading]
            yield from comment(each.doubt, 6)
            yield from commented_out(lines) if each.doubt else lines


def _place(row: Row) -> SuggestionKey:
    return row.resource, row.field, row.namespace


def _contested(rows: list[Row]) -> set[SuggestionKey]:
    """With no observe rule, a fight shows as two accounts that were stopped on one field, each by another owner."""
    stopped: dict[SuggestionKey, list[Row]] = {}
    for row in rows:
        if is_allowable(row) and not row.deletes:
            stopped.setdefault(_place(row), []).append(row)
    return {_place(row) for fight in find_fights(rows) for row in fight.rows} | {
        place
        for place, here in stopped.items()
        if any(a.user != b.user and a.owner != b.owner and may_share_an_object(a, b) for a, b in combinations(here, 2))
    }

"""What `report --suggest` prints: additions to the rules that stopped a program, and new rules.

All of it is safe to paste. What could give a right to the wrong user, or more than was seen, is a comment.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

from webhook.cli.report.allowances import is_allowable, suggest_allowances, suggest_writers
from webhook.cli.report.consoles import used_only_by_people
from webhook.cli.report.evidence import Evidence
from webhook.cli.report.learning import Learning
from webhook.cli.report.rule_text import Amendment, SuggestedRule, comment, commented_out, key_lines, listing, quoted
from webhook.policy.globs import Globs
from webhook.policy.people import BUILT_IN_PEOPLE, People
from webhook.policy.protect import Protect
from webhook.state.fights import find_fights, may_share_an_object
from webhook.state.findings import Row

SuggestionKey = tuple[str, str, str]
"""A resource, a field and a namespace."""
_CORRECTS = "What was seen conflicts with an entry, so this one goes before all others."


class Suggestions:
    def __init__(
        self,
        shown: list[Row],
        everything: Iterable[list[Row]],
        parents: Mapping[str, str],
        installed: Sequence[Protect] = (),
        people: People = BUILT_IN_PEOPLE,
        evidence: Sequence[Evidence] = (),
        is_filtered: bool = False,
    ) -> None:
        """A filter may hide one side of a fight, so fights are looked for in `everything`: each cluster's rows."""
        everything = list(everything)
        all_rows = [row for rows in everything for row in rows]
        consoles = used_only_by_people(all_rows, installed, people)
        self.people = [name for name in consoles if any(row.manager == name for row in shown)]
        # What a console wrote over says nothing of programs.
        by_hand = Globs([*consoles, *people.tools.patterns])
        everything = [[row for row in rows if row.manager not in by_hand] for rows in everything]
        contested = {place for rows in everything for place in _contested(rows)}
        rows = [row for row in shown if _place(row) not in contested and row.manager not in by_hand]
        self.withheld = sorted({_place(row)[:2] for row in shown if _place(row) in contested})
        learning = Learning(rows, parents, installed, {row.rule for row in all_rows})
        entries, operators = learning.descriptions(evidence, [r for rows in everything for r in rows], is_filtered)
        self.amendments: dict[str, list[Amendment]] = {}
        amendments = [*suggest_writers(rows), *suggest_allowances(rows, installed), *entries]
        for amendment in sorted(amendments, key=lambda each: each.rule):
            self.amendments.setdefault(amendment.rule, []).append(amendment)
        self.new_rules: list[SuggestedRule] = [*learning.tool_rules(), *operators]

    def as_json(self) -> dict[str, list[Any]]:
        protect: list[dict[str, Any]] = []
        for name, amendments in self.amendments.items():
            lists: dict[str, list[Any]] = {}
            for each in amendments:
                if not each.doubt:
                    lists.setdefault(each.key, []).append(each.value)
            protect += [{"name": name} | lists] if lists else []
        protect += [rule.keys for rule in self.new_rules if not rule.doubt]
        doubtful = [
            {"reason": each.doubt, "rule": {"name": rule} | each.keys}
            for rule, amendments in self.amendments.items()
            for each in amendments
            if each.doubt
        ]
        doubtful += [{"reason": rule.doubt, "rule": rule.keys} for rule in self.new_rules if rule.doubt]
        more: dict[str, list[Any]] = {"people": self.people, "doubtful": doubtful}
        return {"protect": protect} | {key: values for key, values in more.items() if values}

    def as_yaml(self) -> Iterator[str]:
        for resource, field in self.withheld:
            yield from comment(f"Left out, as programs fight over it: {resource} {field}. Only one may keep it.")
        if self.people:
            yield from comment("Only people were seen to write under these names. Take out any that is a program's.")
            yield from listing("people", self.people, 2)
        if not self.amendments and not self.new_rules:
            yield (
                "# Nothing else to suggest."
                if self.withheld or self.people
                else "# No service account would be stopped."
            )
            return
        keys = {each.key for amendments in self.amendments.values() for each in amendments}
        if keys - {"entries"}:
            yield from comment("Add each list to the rule of that name, if these accounts should make these writes.")
        if "entries" in keys:
            yield from comment("Add the entries to the rule of that name, after any that it has. --merge does that.")
        yield "protect:" if self.as_json()["protect"] else "# protect:"
        for name, amendments in self.amendments.items():
            yield from _amended_rule(name, amendments)
        for rule in self.new_rules:
            yield from rule.lines()


def _amended_rule(name: str, amendments: list[Amendment]) -> Iterator[str]:
    """Each part stays valid YAML when its `# ` is taken away."""
    name_line = [f"  - name: {quoted(name)}"]
    yield from commented_out(name_line) if all(each.doubt for each in amendments) else name_line
    for key in ("writers", "allow", "entries"):
        here = sorted((each for each in amendments if each.key == key), key=lambda each: bool(each.doubt))
        for each in here:
            heading, *lines = key_lines(key, each.keys[key])
            if each is here[0]:
                yield from commented_out([heading]) if each.doubt else [heading]
            yield from comment(_CORRECTS if each.goes_first else each.doubt, 6)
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

"""The hand edits that are live on operators' children, and what is known of their fate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from webhook.cli import terminal
from webhook.cli.hand_edits import HandEdit, live_hand_edits
from webhook.cli.scan.coverage import Coverage
from webhook.cli.scan.problems import ScanProblem, print_fields
from webhook.cli.scan.resolver import ScanResolver
from webhook.cli.session import describe, identify
from webhook.fields.paths import Path, render_all
from webhook.policy.operators import Fate
from webhook.policy.presets import Protects
from webhook.policy.protect import ProtectRule
from webhook.protect.lineage import Owner, read_lineage
from webhook.protect.parents import parent_under
from webhook.tools.operators.tool import described_fate

_UNKNOWN = "the operator may undo it, or trip over it"
_SAYINGS = {
    Fate.UNDONE: "{operator} undoes it",
    Fate.HARMFUL: "it lasts, and {operator} trips over it",
    Fate.REPLACED: "it lasts until {operator} replaces the object",
    Fate.UNSURE: "{operator} may undo it",
    Fate.LASTS: "{operator} leaves it",
    Fate.ROUTINE: "it is routine for {operator}",
}
_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))


@dataclass(frozen=True, slots=True)
class LiveEdit:
    """The fields of one object that one tool has set, and that share a fate."""

    title: str
    identity: dict[str, str]
    rule: str
    manager: str
    time: datetime | None
    age: int | None
    """In seconds."""
    parent: str
    paths: list[Path]
    fate: Fate | None
    outlook: str

    def as_json(self) -> dict[str, object]:
        return self.identity | {
            "rule": self.rule,
            "manager": self.manager,
            "time": self.time and self.time.strftime("%Y-%m-%dT%H:%M:%SZ"),
            "ageSeconds": self.age,
            "parent": self.parent,
            "fields": render_all(self.paths),
            "fate": self.fate,
            "detail": self.outlook,
        }

    def as_problem(self) -> ScanProblem:
        summary = f'a hand edit by "{self.manager}": {self.outlook}; undo it, and change {self.parent} instead'
        return ScanProblem("harmful", self.rule, self.manager, render_all(self.paths), summary)

    def print(self) -> None:
        style = "red" if self.fate is Fate.HARMFUL else ""
        terminal.say_wrapped(f'by "{self.manager}", {_ago(self.age)}: ', (self.outlook, style), indent=4)
        print_fields(render_all(self.paths), indent=6)


async def live_edits(
    coverage: Coverage, rules: Sequence[ProtectRule], resolver: ScanResolver, now: datetime
) -> list[LiveEdit]:
    """It reads at most the object's ancestors, once for all their children."""
    found: list[LiveEdit] = []
    if not coverage.lineage:
        return found
    rule = max(rules, key=lambda each: (each.protects is Protects.OPERATORS, each.protects.is_about_children))
    resource, metadata = coverage.resource, coverage.metadata
    for edit in live_hand_edits(metadata, rule.people):
        reference = parent_under(rule, resource.name, metadata, edit.operator.manager)
        reading = read_lineage(metadata, coverage.namespace, reference, rule.operators.is_read_whole)
        for parent in (await resolver.run(reading))[:1]:
            by_fate: dict[tuple[Fate | None, str], list[Path]] = {}
            for path in edit.paths:
                if not any(pattern.covers(path) for pattern in rule.except_fields):
                    by_fate.setdefault(_fate(coverage, rule, parent, edit, path), []).append(path)
            age = max(int((now - edit.time).total_seconds()), 0) if edit.time else None
            about = describe(resource, coverage.obj), identify(resource, coverage.obj), rule.name, edit.entry.manager
            found += [
                LiveEdit(*about, edit.time, age, parent.title, paths, fate, outlook)
                for (fate, outlook), paths in by_fate.items()
                if fate is not Fate.ROUTINE
            ]
    return found


def _fate(coverage: Coverage, rule: ProtectRule, parent: Owner, edit: HandEdit, path: Path) -> tuple[Fate | None, str]:
    """managedFields do not say whether a field was changed or added, so where that matters both are told."""
    changed, added = (
        described_fate(rule.operators, coverage.resource.name, coverage.metadata, parent, guard, edit.operator, [path])
        for guard in ("changes", "additions")
    )
    known = [each for each in (changed, added) if each]
    if not known:
        return None, _UNKNOWN
    if changed == added or all(fate is Fate.HARMFUL for fate, _ in known):
        return known[0][0], _said(known[0])
    return Fate.UNSURE, "; ".join(_each_case(changed, added))


def _each_case(changed: tuple[Fate, str] | None, added: tuple[Fate, str] | None) -> Iterator[str]:
    for case, known in (("changed a value", changed), ("added one", added)):
        yield f"if it {case}, {_said(known) if known else _UNKNOWN}"


def _said(known: tuple[Fate, str]) -> str:
    return _SAYINGS[known[0]].format(operator=known[1])


def _ago(seconds: int | None) -> str:
    if seconds is None:
        return "at an unrecorded time"
    unit, size = next((each for each in _UNITS if seconds >= each[1]), _UNITS[-1])
    return f"{terminal.counted(seconds // size, unit)} ago"

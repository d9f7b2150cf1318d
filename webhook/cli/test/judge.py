"""Holds what happened to what a case expects. It does no I/O."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from webhook.admission import findings
from webhook.cli.test.model import Expect, ExpectedOutcome
from webhook.fields.patterns import BadPattern, Item, parse_pattern


@dataclass(frozen=True)
class LoggedFinding:
    rule: str
    mode: str
    outcome: str
    fields: Sequence[str]
    detail: str = ""

    @classmethod
    def of(cls, record: Mapping[str, Any]) -> "LoggedFinding":
        """From a line of the webhook's log, or from its audit annotation."""
        return cls(record["rule"], record["mode"], record["outcome"], record["fields"], record.get("detail", ""))

    def leads_to(self, outcome: ExpectedOutcome) -> bool:
        if outcome == "warned":
            return self.mode != "audit" and self.outcome != findings.Outcome.INHERITED
        return outcome in ("passed", self.outcome)


@dataclass(frozen=True)
class Happened:
    is_denied: bool
    is_warned: bool
    findings: Sequence[LoggedFinding]

    @property
    def outcome(self) -> ExpectedOutcome:
        if self.is_denied:
            return "denied"
        if any(each.outcome == findings.Outcome.REVERTED for each in self.findings):
            return "reverted"
        return "warned" if self.is_warned else "passed"


def differences(expect: Expect, happened: Happened) -> Iterator[str]:
    if happened.outcome != expect.outcome:
        yield f"the outcome is {happened.outcome}, not {expect.outcome}"
        return
    decisive = [
        each for each in happened.findings if each.leads_to(expect.outcome) and expect.rule in (None, each.rule)
    ]
    if expect.rule and not decisive:
        yield f"the rule {expect.rule} had no part in that"
    elif expect.fields is not None:
        found = list(dict.fromkeys(path for each in decisive for path in each.fields))
        for wanted in expect.fields:
            if not any(_covers(wanted, path) for path in found):
                yield f"{wanted} is not among the fields"
        for path in found:
            if not any(_covers(wanted, path) for wanted in expect.fields):
                yield f"{path} is among the fields too"


def object_differences(expect: Expect, obj: Mapping[str, Any] | None) -> Iterator[str]:
    if obj is None:
        yield f"{expect.object} does not exist"
        return
    for noun, wanted in (("label", expect.labels), ("annotation", expect.annotations)):
        stored = obj["metadata"].get(f"{noun}s") or {}
        for key, value in wanted.items():
            if stored.get(key) != value:
                yield f"the {noun} {key} of {expect.object} is {spelled(stored.get(key))}, not {spelled(value)}"


def spelled(value: str | None) -> str:
    return "absent" if value is None else repr(value)


def _covers(wanted: str, found: str) -> bool:
    outer = parse_pattern(wanted).steps
    try:
        inner = parse_pattern(found).steps
    except BadPattern:  # A policy cannot spell every path, such as one with a list index.
        return wanted == "." or found.startswith((f"{wanted}.", f"{wanted}["))
    return len(outer) <= len(inner) and all(map(_step_covers, outer, inner))


def _step_covers(wanted: str | Item, found: str | Item) -> bool:
    if isinstance(wanted, str) or isinstance(found, str):
        return wanted == found
    return all(key in found.keys for key in wanted.keys) and wanted.member in ((), found.member)

"""Objects on which a rule lets hand edits pass: by an override, an opt-out or a suspend."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from webhook.admission.messages import plain
from webhook.cli.scan.coverage import Coverage
from webhook.cli.scan.problems import ScanProblem
from webhook.cli.session import Session, as_arguments
from webhook.policy.people import People
from webhook.policy.protect import ProtectRule
from webhook.protect.override import MAX_REASON
from webhook.protect.override_annotations import LONGEST, OverrideTerms, child_key, is_copy, terms_for_child, terms_on


def overrides_and_waivers(session: Session, coverage: Coverage, rules: Sequence[ProtectRule]) -> Iterator[ScanProblem]:
    now = session.client.clock.datetime()
    for terms, where in _overrides_of(coverage, rules[0].people).items():
        command = session.command("override", *as_arguments(coverage.resource, coverage.obj), "--clear")
        summary = f'{where}{_state(terms, now)}, for "{plain(terms.reason, MAX_REASON)}"; to clear it'
        without_values = "an override is set, and is not open" if terms.problem(now) else "an override is open"
        yield ScanProblem(
            "override", rules[0].name, summary=summary, command=command, without_values=where + without_values
        )
    for rule in rules:
        if why := coverage.waivers.get(rule):
            yield ScanProblem(
                "opted-out", rule.name, coverage.entries[rule][0].manager, summary=f"hand edits pass, as {why}"
            )


def _overrides_of(coverage: Coverage, people: People) -> dict[OverrideTerms, str]:
    """Each override once, with the words that say where it is stored."""
    metadata, found = coverage.metadata, {}
    if (terms := terms_on(metadata)) and not is_copy(metadata, [each.metadata for each in coverage.lineage], people):
        found[terms] = ""
    for ancestor in coverage.lineage:
        key = child_key(coverage.resource.name, coverage.namespace, metadata.name)
        if terms := terms_for_child(ancestor.metadata, key):
            found.setdefault(terms, f"on {ancestor.title}, ")
    return found


def _state(terms: OverrideTerms, now: datetime) -> str:
    if terms.end is None:
        return "left behind with no valid end"
    if terms.end <= now:
        return f"expired at {terms.until} and left behind"
    if not terms.reason:
        return f"left behind with no reason, until {terms.until}"
    return f"set to open 24 hours before {terms.until}" if terms.end > now + LONGEST else f"open until {terms.until}"

"""Objects on which a rule lets hand edits pass: by an override, an opt-out or a suspend."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from webhook.admission.messages import plain
from webhook.cli.scan.coverage import Coverage
from webhook.cli.scan.problems import Problem
from webhook.cli.session import Session, as_arguments
from webhook.policy.protect import ProtectRule
from webhook.protect.override import LONGEST, REASON, UNTIL


def ways_out(session: Session, coverage: Coverage, rules: Sequence[ProtectRule]) -> Iterator[Problem]:
    holders = [("", coverage.metadata, as_arguments(coverage.resource, coverage.obj))]
    holders += [(f"on {each.title}, ", each.metadata, each.arguments) for each in coverage.lineage]
    for where, metadata, arguments in holders:
        annotations = metadata.annotations or {}
        if REASON in annotations or UNTIL in annotations:
            state = _state(annotations, session.client.clock.now())
            summary = f'{where}{state}, for "{plain(annotations.get(REASON, "").strip(), 200)}"; to clear it'
            command = session.command("override", *arguments, "--clear")
            unquoted = "an override is open" if state.startswith("open") else "an override is set, and is not open"
            yield Problem("override", rules[0].name, summary=summary, command=command, unquoted=where + unquoted)
    for rule in rules:
        if why := coverage.waivers.get(rule):
            yield Problem(
                "opted-out", rule.name, coverage.entries[rule][0].manager, summary=f"hand edits pass, as {why}"
            )


def _state(annotations: dict[str, str], now: float) -> str:
    text = annotations.get(UNTIL, "").strip()
    try:
        left = datetime.fromisoformat(text.upper()) - datetime.fromtimestamp(now, UTC)
    except (ValueError, TypeError):  # The second is for a time with no zone.
        return "left behind with no valid end"
    if left.total_seconds() <= 0:
        return f"expired at {text} and left behind"
    if not annotations.get(REASON, "").strip():
        return f"left behind with no reason, until {text}"
    return f"set to open 24 hours before {text}" if left > LONGEST else f"open until {text}"

"""From a review to a verdict. The server and the command line both come through here."""

from collections.abc import Sequence, Set
from typing import Any

from msgspec.structs import replace

from webhook.admission.check import Check
from webhook.admission.findings import Action, Finding
from webhook.admission.lookups import Lookups
from webhook.admission.review import Review
from webhook.admission.verdict import Job, Settings, Verdict
from webhook.decision.checks import stages_of
from webhook.decision.decision import Decision, as_sent
from webhook.protect.exemptions import is_exempt


def decide(review: Review, settings: Settings, jobs: Set[Job], now: float) -> Lookups[Verdict]:
    if review.preview == "bypass":
        return Verdict()
    decision = Decision(as_sent(review, settings, now))
    together, in_turn = stages_of(settings, frozenset(jobs), review.operation, is_exempt(review, settings))
    findings: list[Finding] = []
    for check, rules in together:
        if not (check.yields_to_denial and any(map(_denies, findings))):
            findings += _named(check, (yield from check.run(decision.write, rules)))
    yield from decision.add(findings)
    for check, rules in in_turn:
        if not decision.denied and (found := (yield from check.run(decision.write, rules))):
            yield from decision.add(_named(check, found))
    return (yield from decision.verdict())


def _denies(finding: Finding) -> bool:
    return finding.action is Action.DENY and finding.mode == "enforce"


def _named(check: Check[Any], findings: Sequence[Finding]) -> list[Finding]:
    return [replace(finding, check=check.name) for finding in findings]

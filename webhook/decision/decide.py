"""From a review to a verdict. The server and the command line both come through here."""

from collections.abc import Collection, Set
from typing import Any

from msgspec.structs import replace

from webhook.admission.check import Check, Write
from webhook.admission.findings import Action, Finding
from webhook.admission.questions import Asking
from webhook.admission.review import Review
from webhook.admission.verdict import Job, Settings, Verdict
from webhook.decision.answer import Answer, as_sent
from webhook.decision.checks import stages_of
from webhook.protect.exemptions import is_exempt


def decide(review: Review, settings: Settings, jobs: Set[Job], now: float) -> Asking[Verdict]:
    if review.preview == "bypass":
        return Verdict()
    try:
        return (yield from _run_checks(review, settings, frozenset(jobs), now))
    except RecursionError:
        return (yield from _run_checks(Review(review.body, check_depth=True), settings, frozenset(jobs), now))


def _run_checks(review: Review, settings: Settings, jobs: frozenset[Job], now: float) -> Asking[Verdict]:
    answer = Answer(as_sent(review, settings, now))
    together, in_turn = stages_of(settings, jobs, review.operation, is_exempt(review, settings))
    findings: list[Finding] = []
    for check, rules in together:
        if not (
            check.yields_to_denial and any(each.action is Action.DENY and each.mode == "enforce" for each in findings)
        ):
            findings += yield from _named(check, answer.write, rules)
    yield from answer.add(findings)
    for check, rules in in_turn:
        if not answer.denied and (found := (yield from _named(check, answer.write, rules))):
            yield from answer.add(found)
    return (yield from answer.verdict())


def _named(check: Check[Any], write: Write, rules: Collection[Any]) -> Asking[list[Finding]]:
    return [replace(finding, check=check.name) for finding in (yield from check.run(write, rules))]

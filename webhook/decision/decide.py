"""From a review to a verdict. The server and the command line both come through here."""

from collections.abc import Set

from webhook.admission.check import Write
from webhook.admission.findings import Finding
from webhook.admission.questions import Asking, step
from webhook.admission.review import Review
from webhook.admission.verdict import Job, Settings, Verdict
from webhook.decision.answer import Answer, as_sent
from webhook.decision.checks import Due, stages_of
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
    if together and (findings := (yield from _run_together(together, answer.write))):
        yield from answer.add(findings)
    for check, rules in in_turn:
        if not answer.denied and (found := (yield from check.run(answer.write, rules))):
            yield from answer.add(found)
    return (yield from answer.verdict())


def _run_together(checks: Due, write: Write) -> Asking[list[Finding]]:
    """Each runs up to its first question before any waits, so their work overlaps with a read that is under way."""
    findings: list[Finding] = []
    begun = [(asking := check.run(write, rules), *step(asking, None)) for check, rules in checks]
    for asking, question, found in begun:
        while question is not None:
            question, found = step(asking, (yield question))
        findings += found or ()
    return findings

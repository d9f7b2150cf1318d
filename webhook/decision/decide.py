"""From a review to a verdict. The server and the command line both come through here."""

from collections.abc import Set

from webhook.admission.questions import Asking
from webhook.admission.review import Review
from webhook.admission.verdict import Job, Settings, Verdict
from webhook.decision.answer import Answer, as_sent
from webhook.decision.checks import duties_of
from webhook.protect.exemptions import is_exempt


def decide(review: Review, settings: Settings, jobs: Set[Job], now: float) -> Asking[Verdict]:
    if review.preview == "bypass":
        return Verdict()
    answer = Answer(as_sent(review, settings, now))
    is_protected = not is_exempt(review, settings)
    for check, rules in duties_of(settings, frozenset(jobs)).items():
        if check.operation != review.operation or (check.is_protection and not is_protected):
            continue
        if findings := (yield from check.run(answer.write, rules)):
            yield from answer.add(findings)
            if answer.denied:
                break
    return (yield from answer.verdict())

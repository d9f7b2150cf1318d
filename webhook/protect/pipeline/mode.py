"""The last step: a violation gets its rule's mode, and becomes a finding."""

from collections.abc import Sequence

from webhook.admission.check import Write
from webhook.admission.findings import Action, Finding
from webhook.admission.messages import listed
from webhook.admission.target import Target
from webhook.fields.paths import render_all
from webhook.protect.parents import parent_under
from webhook.protect.pipeline.advice import ways_forward
from webhook.protect.requester import borrows_the_name
from webhook.protect.violation import FIELDS, Violation

_STRICTEST_FIRST = ("enforce", "warn", "audit")


def strictest(violations: Sequence[Violation]) -> list[Violation]:
    return sorted(violations, key=lambda each: _STRICTEST_FIRST.index(each.rule.mode))[:1]


def finding_of(violation: Violation, target: Target, write: Write) -> Finding:
    rule, mode = violation.rule, write.settings.mode_of(violation.rule)
    if violation.only_warns and violation.stops and mode == "enforce":
        violation, mode = violation.noting(violation.only_warns), "warn"
    if violation.never_stops and violation.stops:
        violation = violation.but(action=Action.WAIVE)
    fields = render_all(map(target.path_of, violation.conflicts))
    message, forecast = (
        text and text.replace(FIELDS, listed(fields, 100)) for text in (violation.message, violation.forecast)
    )
    # A new owner is judged as a delete, and told as the addition that it is.
    guard = "additions" if violation.guard == "deletes" and violation.conflicts[0].path else violation.guard
    return Finding(
        rule.name,
        mode,
        violation.action,
        violation.owner,
        fields,
        violation.edit(violation.conflicts),
        violation.notes,
        ways_forward(violation, fields, target, write.ownership),
        message,
        forecast,
        guard,
        borrowed_name=borrows_the_name(rule, violation.owner, write.ownership),
        is_sure=violation.is_sure,
        parent=parent_under(rule, target.review.resource, target.stored, violation.owner),
    )

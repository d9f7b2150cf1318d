"""Joins the checks' CEL into the condition under which the API server calls a webhook.

It may call too often, never too seldom; the model-based test holds it to that. Under `Fail` each needless call is a
write that an outage blocks, so it also leaves out all that it can tell is exempt.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from webhook.admission.cel import FALSE, all_of, any_of, if_short, negate
from webhook.admission.check import Check
from webhook.admission.terms import OLD_ENTRIES, in_request
from webhook.decision.checks import Duties
from webhook.policy.rules import Policy
from webhook.protect import exemptions
from webhook.protect.requester import is_outsider_to_an_entry

_Due = dict[Check[Any], list[Any]]

MAX_EXPRESSION = 100_000
"""The API server refuses a longer one."""

# Past this the condition could run out of budget, which is a denial under Fail. It calls us instead.
_MANY_ENTRIES = 100

_IS_GOING = "oldObject.metadata.?deletionTimestamp.orValue(null) != null"
# A version that starts with a zero may equal the stored one as a number.
_IS_STALE = all_of(
    "object.metadata.?resourceVersion != oldObject.metadata.?resourceVersion",
    "object.metadata.?resourceVersion.orValue('') >= '1'",
)


def condition(policy: Policy, duties: Duties, operation: str, created_elsewhere: str = FALSE) -> str:
    """For one operation. `created_elsewhere` is true for the creates that another of our webhooks deals with."""
    due = {check: list(rules) for check, rules in duties.items() if rules and check.operation == operation}
    if operation == "CREATE":
        return in_request(all_of(_shares(due, False), negate(created_elsewhere)))
    if operation == "DELETE":
        return in_request(all_of(_shares(due, True), negate(_IS_GOING), negate(exemptions.condition(policy))))
    for suspected in _suspicions(due):
        expression = _on_update(policy, suspected, _shares(due, False))
        if len(expression) <= MAX_EXPRESSION:
            break
    return expression


def _shares(due: _Due, is_protection: bool) -> str:
    return any_of(*(check.condition(rules) for check, rules in due.items() if check.is_protection == is_protection))


def _suspicions(due: _Due) -> Iterator[str]:
    """The exact test for a write that protection may act on. Then shorter ones that call more, for large policies."""
    gated = {check: rules for check, rules in due.items() if check.needs_protected_entry}
    is_outsider = is_outsider_to_an_entry(list(dict.fromkeys(chain(*gated.values()))))
    others = {check: rules for check, rules in due.items() if check not in gated}
    # The first test ends the matter for a tool's own write, and for an object that no rule protects.
    yield any_of(all_of(if_short(is_outsider), _shares(gated, True)), _shares(others, True))
    yield _shares({check: list(map(check.simplified, rules)) for check, rules in due.items()}, True)
    yield any_of(is_outsider, _shares(others, True))


def _on_update(policy: Policy, suspected: str, beside_protection: str) -> str:
    if suspected != FALSE:
        suspected = any_of(f"size({OLD_ENTRIES}) > {_MANY_ENTRIES}", suspected)
    could_matter = any_of(all_of(suspected, negate(exemptions.condition(policy))), beside_protection)
    return in_request(all_of(could_matter, negate(any_of(_IS_GOING, _IS_STALE))))

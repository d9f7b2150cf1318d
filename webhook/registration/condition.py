"""Joins the checks' CEL into the condition under which the API server calls a webhook.

It may call too often, never too seldom; the model-based test holds it to that. Under `Fail` each needless call is a
write that an outage blocks, so it also leaves out all that it can tell is exempt.
"""

from webhook.admission.cel import FALSE, all_of, any_of, negate
from webhook.admission.terms import OLD_ENTRIES, in_request
from webhook.decision.checks import Duties
from webhook.policy.rules import Policy
from webhook.protect import exemptions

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


def condition(policy: Policy, duties: Duties, created_elsewhere: str = FALSE) -> str:
    """`created_elsewhere` is true for the creates that another of our webhooks deals with."""
    exact = _joined(policy, duties, created_elsewhere)
    if len(exact) <= MAX_EXPRESSION:
        return exact
    simplified = {check: list(map(check.simplified, rules)) for check, rules in duties.items()}
    return _joined(policy, simplified, created_elsewhere)


def _joined(policy: Policy, duties: Duties, created_elsewhere: str) -> str:
    def shares(operation: str, is_protection: bool) -> str:
        parts = (
            check.condition(list(rules))
            for check, rules in duties.items()
            if rules and (check.operation, check.is_protection) == (operation, is_protection)
        )
        return any_of(*parts)

    suspected = shares("UPDATE", True)
    if suspected != FALSE:
        suspected = any_of(f"size({OLD_ENTRIES}) > {_MANY_ENTRIES}", suspected)
    on_update = any_of(all_of(suspected, negate(exemptions.condition(policy))), shares("UPDATE", False))
    on_update = in_request(all_of(on_update, negate(any_of(_IS_GOING, _IS_STALE))))
    on_create = all_of(shares("CREATE", False), negate(created_elsewhere))
    on_delete = all_of(shares("DELETE", True), negate(_IS_GOING), negate(exemptions.condition(policy)))
    on_create, on_delete = in_request(on_create), in_request(on_delete)
    if on_delete != FALSE:
        on_update = f"object == null ? {on_delete} : {on_update}"
    return FALSE if on_update == on_create == FALSE else f"oldObject == null ? {on_create} : {on_update}"

"""The conditions under which the API server calls a webhook.

One may call too often, never too seldom; the model-based test holds it to that. Under `Fail` each needless call is a
write that an outage blocks, so only there does each check have an exact condition of its own.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from webhook.admission.cel import FALSE, TRUE, all_of, any_of, if_short, negate
from webhook.admission.check import Signal
from webhook.admission.terms import in_request
from webhook.decision.checks import Duties
from webhook.policy.protect import ProtectRule
from webhook.policy.rules import Policy
from webhook.protect import exemptions
from webhook.protect.conditions import fail_open, status, too_large
from webhook.protect.requester import is_outsider_to_an_entry

MAX_EXPRESSION = 100_000
"""The API server refuses a longer one."""

# Past this the condition could run out of budget, which is a denial under Fail. It calls us instead.
_HAS_MANY_ENTRIES = "size(old) > 100"
_IS_GOING = "oldObject.metadata.?deletionTimestamp.orValue(null) != null"
# A version that starts with a zero may equal the stored one as a number.
_IS_STALE = all_of(
    "object.metadata.?resourceVersion != oldObject.metadata.?resourceVersion",
    "object.metadata.?resourceVersion.orValue('') >= '1'",
)
# Leases are the commonest update in a cluster, so they leave before any name is bound.
_IS_NO_LEASE = "request.resource.group != 'coordination.k8s.io'"


def on_create(policy: Policy, duties: Duties, elsewhere: str = FALSE) -> str:
    """`elsewhere` is true for the creates that another of our webhooks deals with."""
    protection = all_of(_own_conditions(duties, is_protection=True), negate(exemptions.condition(policy)))
    others = all_of(_own_conditions(duties, is_protection=False), negate(elsewhere))
    return in_request(any_of(protection, others), policy.people)


def on_delete(policy: Policy, duties: Duties, only_if: str = TRUE) -> str:
    protection = all_of(only_if, _own_conditions(duties, is_protection=True))
    return in_request(all_of(protection, negate(_IS_GOING), negate(exemptions.condition(policy))), policy.people)


def on_open_update(policy: Policy, duties: Duties, only_if: str = TRUE) -> str:
    """The one condition for all that fails open."""
    signals: dict[ProtectRule, dict[Signal, None]] = {}
    for check, rules in duties.items():
        for rule in rules if check.is_protection else ():
            signals.setdefault(rule, {}).update(dict.fromkeys(check.signals(rule) if check.signals else ()))
    repairs = _own_conditions({check: rules for check, rules in duties.items() if not check.signals}, True)
    suspicions = fail_open.conditions({rule: list(each) for rule, each in signals.items()}, repairs)
    others = _own_conditions(duties, is_protection=False)
    return _first_that_fits(
        _on_update(policy, all_of(only_if, any_of(_HAS_MANY_ENTRIES, each)) if signals else FALSE, others)
        for each in suspicions
    )


def on_exact_update(policy: Policy, duties: Duties) -> str:
    """Each check's own condition. It may be too long."""
    is_outsider = if_short(is_outsider_to_an_entry(_rules_in(duties)))
    # The first test ends the matter for a tool's own write, and for an object that no rule protects.
    return _on_update(policy, all_of(is_outsider, any_of(_HAS_MANY_ENTRIES, _own_conditions(duties, True))))


def on_closed_update_if_too_large(policy: Policy, duties: Duties) -> str:
    return _first_that_fits(_on_update(policy, each) for each in too_large.conditions(_rules_in(duties)))


def on_relabel(policy: Policy, duties: Duties) -> str:
    return _on_update(policy, _own_conditions(duties, is_protection=True))


def on_status(policy: Policy, rules: Sequence[ProtectRule], only_if: str = TRUE) -> str:
    return _on_update(policy, all_of(only_if, status.condition(rules)))


def _rules_in(duties: Duties) -> list[Any]:
    return list(dict.fromkeys(chain(*duties.values())))


def _own_conditions(duties: Duties, is_protection: bool) -> str:
    due = ((check.condition, rules) for check, rules in duties.items() if check.is_protection == is_protection)
    return any_of(*(condition(list(rules)) for condition, rules in due if condition and rules))


def _on_update(policy: Policy, suspected: str, beside_protection: str = FALSE) -> str:
    could_matter = any_of(all_of(suspected, negate(exemptions.condition(policy))), beside_protection)
    return all_of(_IS_NO_LEASE, in_request(all_of(could_matter, negate(any_of(_IS_GOING, _IS_STALE))), policy.people))


def _first_that_fits(expressions: Iterable[str]) -> str:
    """Or else the last, which `accept_policy` then refuses."""
    for expression in expressions:
        if len(expression) <= MAX_EXPRESSION:
            break
    return expression

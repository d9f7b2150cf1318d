"""Every check, in the order in which they run. The decision and the registration both go by this list."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

from webhook.admission.check import Check
from webhook.admission.verdict import Job, Settings
from webhook.inherit import check as inherit
from webhook.observe import check as observe
from webhook.protect import additions, cascades, deletes, depth, disowning, folding, forgery, leaving, scale, theft
from webhook.protect.requester import with_companions_failing_open
from webhook.tools.registry import TOOLS

THEFT = theft.check(TOOLS)
CHECKS: tuple[Check[Any], ...] = (
    *with_companions_failing_open(THEFT),
    *with_companions_failing_open(additions.check(TOOLS)),
    forgery.check(TOOLS),
    deletes.check(TOOLS),
    *cascades.checks(TOOLS),
    *(check for tool in TOOLS.values() for check in tool.checks),
    depth.CHECK,
    leaving.CHECK,
    folding.CHECK,
    disowning.check(TOOLS),  # After folding, which may give a manager its entry back.
    scale.KEEP_UPDATERS,
    inherit.ON_CREATE,
    inherit.ON_UPDATE,
    observe.CHECK,
)

Duties = Mapping[Check[Any], Collection[Any]]
"""The checks that one webhook runs, each with its rules."""
Due = list[tuple[Check[Any], Collection[Any]]]


def duties_of(settings: Settings, jobs: frozenset[Job]) -> Duties:
    """The rules are a dict's keys, which keep their order and are quick to look up."""
    return {
        check: rules
        for check in CHECKS
        if (rules := dict.fromkeys(rule for rule in check.rules(settings) if check.job(settings, rule) in jobs))
    }


@lru_cache(maxsize=16)
def stages_of(settings: Settings, jobs: frozenset[Job], operation: str, is_exempt: bool) -> tuple[Due, Due]:
    """The checks for one review: those that run together, and those that then each see the edits made so far."""
    due = [
        (check, rules)
        for check, rules in duties_of(settings, jobs).items()
        if check.operation == operation and not (is_exempt and check.is_protection)
    ]
    return [each for each in due if each[0].may_revert], [each for each in due if not each[0].may_revert]

"""Every check, in the order in which they run. The decision and the registration both go by this list."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

from webhook.admission.check import Check
from webhook.admission.verdict import Job, Settings
from webhook.inherit import check as inherit
from webhook.observe import check as observe
from webhook.policy.protect import ProtectRule
from webhook.protect.check import ProtectCheck
from webhook.protect.checks import (
    additions,
    container_delete,
    deletes,
    eviction,
    forgery,
    namespace_exit,
    nesting,
    new_owner,
    protection_lost,
    selector_exit,
    theft,
)
from webhook.protect.pipeline.run import as_check
from webhook.protect.repairs import folding, same_scale
from webhook.tools.operators import deletes as child_deletes
from webhook.tools.registry import TOOL_CHECKS, TOOLS


def _piped(*checks: ProtectCheck, tool: str | None = None) -> list[Check[ProtectRule]]:
    return [as_check(check, TOOLS, tool) for check in checks]


CHECKS: tuple[Check[Any], ...] = (
    *_piped(theft.CHECK, additions.CHECK, forgery.CHECK, new_owner.CHECK),
    *_piped(deletes.CHECK, child_deletes.CHECK, container_delete.CHECK, eviction.CHECK),
    *(check for tool, checks in TOOL_CHECKS.items() for check in _piped(*checks, tool=tool)),
    *_piped(nesting.CHECK, selector_exit.CHECK, namespace_exit.CHECK),
    folding.CHECK,
    *_piped(protection_lost.CHECK),  # After folding, which may give a manager its entry back.
    same_scale.CHECK,
    inherit.ON_CREATE,
    inherit.ON_CRITICAL_POD,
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

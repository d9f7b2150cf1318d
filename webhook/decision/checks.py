"""Every check, in the order in which they run. The decision and the registration both go by this list."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

from webhook.admission.check import Check
from webhook.admission.verdict import Job, Settings
from webhook.inherit import check as inherit
from webhook.protect import scale, theft
from webhook.tools.registry import TOOLS

THEFT = theft.check(TOOLS)
CHECKS: tuple[Check[Any], ...] = (
    THEFT,
    *(check for tool in TOOLS.values() for check in tool.checks),
    scale.KEEP_UPDATERS,
    inherit.ON_CREATE,
    inherit.ON_UPDATE,
)

Duties = Mapping[Check[Any], Collection[Any]]
"""The checks that one webhook runs, each with its rules."""


@lru_cache(maxsize=4)
def duties_of(settings: Settings, jobs: frozenset[Job]) -> Duties:
    """The rules are a dict's keys, which keep their order and are quick to look up."""
    return {
        check: rules
        for check in CHECKS
        if (rules := dict.fromkeys(rule for rule in check.rules(settings) if check.job(settings, rule) in jobs))
    }

"""The tool is the judge: a write is worth stopping only if the rule's tool would undo it or trip over it."""

from collections.abc import Sequence
from functools import partial

from webhook.admission.findings import Action
from webhook.admission.lookups import Lookups
from webhook.admission.ownership import Ownership
from webhook.admission.target import Target
from webhook.protect.pipeline.harmless import changes_nothing, fills_a_blank
from webhook.protect.tool import Tools
from webhook.protect.violation import Violation


def of_the_tool(violation: Violation, target: Target, ownership: Ownership, tools: Tools) -> Lookups[list[Violation]]:
    """What is left of the violation, in parts that meet different fates."""
    left: list[Violation] = []
    for part in _apart_from_harmless(violation, target, ownership):
        for each in (yield from _as_the_tool_sees_it(part, target, tools)):
            left += _apart_from_blanks(each, target)
    return [each for each in left if each.conflicts]


def _as_the_tool_sees_it(violation: Violation, target: Target, tools: Tools) -> Lookups[list[Violation]]:
    if (tool := tools.get(violation.rule.tool)) is None:
        return [violation]
    if not tool.manages(target.review, target.stored, violation.rule, violation.owner) and violation.guard != "marks":
        return []
    left: list[Violation] = []
    for each in (yield from tool.screen(target, violation)):
        # A forged mark outlasts a suspend, so no state of the tool's excuses it.
        is_settled = each.guard == "marks" or (violation.stops and not each.stops)
        left += [each] if is_settled else (yield from tool.judge(target, each))
    return left


def _apart_from_harmless(violation: Violation, target: Target, ownership: Ownership) -> list[Violation]:
    is_harmless = partial(changes_nothing, target, ownership)
    if violation.guard in ("deletes", "marks") or not any(map(is_harmless, violation.conflicts)):
        return [violation]
    harmless, real = violation.split(is_harmless)
    parts = [real, harmless.but(action=Action.REPAIR)] if violation.guard == "changes" else [real]
    return [part for part in parts if part.conflicts]


def _apart_from_blanks(violation: Violation, target: Target) -> Sequence[Violation]:
    if not (violation.stops and violation.guard == "changes" and target.review.is_by_service_account):
        return [violation]
    filled, others = violation.split(partial(fills_a_blank, target))
    return others, filled.passing(Action.WAIVE, "a service account may fill a value that its owner left empty")

"""The one way from a check to its findings."""

from collections.abc import Collection, Sequence
from functools import partial

from webhook.admission.check import Check, Watched, Write
from webhook.admission.findings import Action, Finding
from webhook.admission.lookups import Lookups
from webhook.admission.target import Target, read_target
from webhook.admission.verdict import Job, Settings
from webhook.policy.globs import Globs
from webhook.policy.protect import ProtectRule
from webhook.protect.check import Concern, OutsidersWrite, ProtectCheck
from webhook.protect.override import read_override
from webhook.protect.pipeline import exceptions, mode, pause, scope, verdict
from webhook.protect.scale import scalable
from webhook.protect.tool import Tools
from webhook.protect.violation import Violation


def as_check(check: ProtectCheck, tools: Tools, tool: str | None = None) -> Check[ProtectRule]:
    """With `tool`, it works only under the rules whose preset uses that tool."""
    return Check(
        check.name,
        check.operation,
        lambda settings: [
            rule for rule in settings.policy.protect if tool in (None, rule.tool) and check.applies(rule)
        ],
        partial(_detect_and_judge, check, tools),
        check.condition,
        Settings.protect_job if check.job is Job.ENFORCE else lambda _settings, _rule: check.job,
        partial(_watched, check),
        signals=check.signals,
        may_revert=check.may_revert,
        yields_to_denial=check.yields_to_denial,
    )


def _watched(check: ProtectCheck, rule: ProtectRule) -> Watched:
    resources = check.resources(rule)
    for subresource in check.subresources:
        if subresource == "scale":
            yield scalable(resources), subresource
        elif subresource in ("resize", "eviction"):
            yield Globs(["pods"] if "pods" in resources else []), subresource
        # Otherwise `/status` has a webhook of its own, whose condition is much shorter.
        elif subresource != "status" or rule.guards_status or check.concerns is Concern.CONTENTS:
            yield resources, subresource


def _detect_and_judge(
    check: ProtectCheck, tools: Tools, write: Write, rules: Collection[ProtectRule]
) -> Lookups[list[Finding]]:
    if write.review.subresource not in check.subresources:
        return []
    violations = yield from check.detect(OutsidersWrite(write, check.concerns, rules, tools))
    return (yield from judged(check, tools, write, violations)) if violations else []


def judged(check: ProtectCheck, tools: Tools, write: Write, violations: Sequence[Violation]) -> Lookups[list[Finding]]:
    target = yield from read_target(write.review)
    if target.stored.deletion_timestamp is not None:
        return []
    left: list[Violation] = []
    for violation in violations:
        if check.concerns is not Concern.CONTENTS:
            violation = yield from scope.narrowed(violation, target, write.settings)
        violation = exceptions.narrowed(violation, check.concerns, target, write)
        if violation.conflicts and check.asks_tool:
            for each in (yield from verdict.of_the_tool(violation, target, write.ownership, tools)):
                left.append((yield from pause.unless_paused(each, target, tools)))
        elif violation.conflicts:
            left.append(violation)
    left = yield from _unless_overridden(left, target, write)
    if check.speaks_once:
        left = mode.strictest(left)
    return [mode.finding_of(each, target, write) for each in left]


def _unless_overridden(violations: list[Violation], target: Target, write: Write) -> Lookups[list[Violation]]:
    is_stopped = any(each.stops for each in violations)
    people = write.settings.policy.people
    override = (yield from read_override(target.review, target, write.now, people)) if is_stopped else None
    if override is None:
        return violations
    if override.granted:
        return [each.passing(Action.OVERRIDE, override.detail) for each in violations]
    return [each.noting(override.detail) if each.stops else each for each in violations]

"""The main check: someone who is not a protected manager takes its fields. Its CEL is in `theft_condition`."""

from collections.abc import Collection, Mapping
from functools import partial

from webhook.admission.check import Check, Watched, Write
from webhook.admission.findings import Action, Finding, GiveBack, Take
from webhook.admission.messages import plain
from webhook.admission.questions import Asking, Failed
from webhook.admission.review import Review
from webhook.admission.target import Target, read_target, selects_namespace
from webhook.admission.verdict import Settings
from webhook.fields.paths import REPLICAS, Path, render_all
from webhook.policy.globs import Globs
from webhook.policy.rules import ProtectRule
from webhook.protect.objection import Objection, Tool
from webhook.protect.override import read_override
from webhook.protect.ownership import Ownership
from webhook.protect.scale import read_replicas_path, scale_subresource
from webhook.protect.theft_condition import condition

GUARDED_SUBRESOURCES = ("", "scale", "resize")


def check(tools: Mapping[str, Tool]) -> Check[ProtectRule]:
    return Check(
        "UPDATE",
        lambda settings: settings.policy.protect,
        partial(_run, tools),
        condition,
        Settings.protect_job,
        _watches,
    )


def _watches(rule: ProtectRule) -> Watched:
    yield from scale_subresource(rule)
    yield rule.resources, ""
    if "pods" in rule.resources:
        yield Globs(["pods"]), "resize"
    if rule.guards_status:
        yield rule.resources, "status"


def _run(tools: Mapping[str, Tool], write: Write, rules: Collection[ProtectRule]) -> Asking[list[Finding]]:
    review, settings = write.review, write.settings
    ownership = Ownership(review)
    suspected = _suspect(review, settings, rules, ownership)
    if not suspected:
        return []
    replicas = (yield from read_replicas_path(review)) if review.subresource == "scale" else None
    suspected = [
        each.but(takes=takes) for each in suspected if (takes := _protected(each, review, ownership, replicas))
    ]
    if not suspected:
        return []

    target = yield from read_target(review)
    if target.stored.deletion_timestamp is not None:
        return []
    objections = []
    for each in suspected:
        if (objection := (yield from _in_scope(each, review, target, settings))) is not None:
            tool = tools.get(objection.rule.tool)
            objections += (yield from tool.judge(review, target, objection)) if tool else [objection]
    if objections and (override := (yield from read_override(review, target, write.now))) is not None:
        objections = [
            each.but(action=Action.OVERRIDE, notes=(override.detail,))
            if override.granted
            else each.noting(override.detail)
            for each in objections
        ]
    return [
        _finding(part, replicas) for each in objections for part in _apart_from_discarded(each, review) if part.takes
    ]


def _suspect(
    review: Review, settings: Settings, rules: Collection[ProtectRule], ownership: Ownership
) -> list[Objection]:
    taken: dict[tuple[ProtectRule, str], list[Take]] = {}
    for entry in review.old_entries.values():
        for rule in settings.policy.protecting(entry.manager, entry.subresource, review.resource, review.namespace):
            is_guarded = review.subresource in GUARDED_SUBRESOURCES or (
                review.subresource == "status" and rule.guards_status
            )
            if not is_guarded or rule not in rules or _is_manager(rule, review, ownership):
                continue
            if takes := ownership.taken_from(entry, name_may_be_borrowed=not rule.trusts_name):
                taken.setdefault((rule, entry.manager), []).extend(takes)
    return [
        Objection(rule, owner, takes, settings.mode_of(rule), Action(rule.action))
        for (rule, owner), takes in taken.items()
    ]


def _is_manager(rule: ProtectRule, review: Review, ownership: Ownership) -> bool:
    if rule.writers.include(review.user, review.groups):
        return True
    if not rule.trusts_name:
        return False
    if ownership.claimed_names or rule.always_named:
        return rule.managers.any_of(ownership.claimed_names)
    entries = review.old_entries.values()
    return any(entry.manager in rule.managers and ownership.may_be_own_removal(entry) for entry in entries)


def _protected(objection: Objection, review: Review, ownership: Ownership, replicas: Path | None) -> list[Take]:
    allowances = [
        allowance
        for allowance in objection.rule.allow
        if allowance.subjects.include(review.user, review.groups)
        or (allowance.managers and allowance.managers.any_of(ownership.claimed_names))
    ]
    protected = []
    for take in objection.takes:
        names = (replicas, REPLICAS) if replicas else (take.path, take.value_path or take.path)
        if objection.rule.protects(names, take.value_path is not None) and not (
            allowances and any(allowance.covers(name) for allowance in allowances for name in names)
        ):
            protected.append(take)
    return protected


def _in_scope(objection: Objection, review: Review, target: Target, settings: Settings) -> Asking[Objection | None]:
    """Applies the rule's two selectors."""
    rule = objection.rule
    unknown = None
    if rule.selector is not None:
        unknown = target.unreadable
        if not unknown and not rule.selector.matches(target.stored.labels or {}):
            return None
    selected = yield from selects_namespace(rule, review.namespace)
    if not selected:
        return None
    if isinstance(selected, Failed):
        unknown = selected.reason

    if unknown and not rule.preset and not settings.policy.fails_closed:
        # The object may not be the rule's at all, so the failure policy decides.
        objection = objection.but(mode="warn" if objection.mode == "enforce" else objection.mode)
        return objection.noting(f"not enforced, as the rule's selector could not be checked: {unknown}")
    failure = unknown or target.unreadable
    return objection.noting(f"protection stays, as a look-up failed: {failure}") if failure else objection


def _apart_from_discarded(objection: Objection, review: Review) -> list[Objection]:
    """A custom resource discards metadata sent through `/status`, yet moves its ownership.

    Nothing that the requester did will be stored, so there is nothing to report: the ownership just goes back.
    """
    if review.subresource != "status" or not review.is_custom:
        return [objection]
    return [
        objection.but(takes=[take for take in objection.takes if take.path[0] == "f:status"]),
        objection.but(takes=[take for take in objection.takes if take.path[0] != "f:status"], action=Action.REPAIR),
    ]


def _finding(objection: Objection, replicas: Path | None) -> Finding:
    rule, owner = objection.rule, objection.owner
    advice = rule.advice or f'make the change through "{plain(owner, 64)}", or leave these fields as they are'
    return Finding(
        rule.name,
        objection.mode,
        objection.action,
        owner,
        render_all(replicas or take.value_path or take.path for take in objection.takes),
        None if objection.message else GiveBack(objection.takes),
        objection.notes,
        (advice, *objection.ways),
        objection.message,
        objection.message,
    )

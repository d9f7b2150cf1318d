"""From objections to findings: the rule's fields and selectors, then its tool's verdict, then the override."""

from collections.abc import Mapping, Sequence
from functools import partial

from webhook.admission.check import Write
from webhook.admission.findings import Action, Finding, GiveBack, Take
from webhook.admission.questions import Asking, Failed
from webhook.admission.target import Target, read_target, selects_namespace
from webhook.admission.verdict import Settings
from webhook.fields.entries import Entry
from webhook.fields.paths import REPLICAS, render_all
from webhook.protect import except_fields
from webhook.protect.advice import ways_forward
from webhook.protect.harmless import changes_nothing, fills_a_blank
from webhook.protect.objection import Objection, Tool
from webhook.protect.override import read_override
from webhook.protect.ownership import Ownership
from webhook.protect.parents import parent_under
from webhook.protect.pauses import unless_paused
from webhook.protect.protected import fits_owners, rules_for
from webhook.protect.requester import allowances, borrows_the_name

Tools = Mapping[str, Tool]

_DOUBTFUL = f"{except_fields.ANNOTATION} names it, but anyone could set that outside the selector of its manager's rule"


def judged(write: Write, ownership: Ownership, raised: Sequence[Objection], tools: Tools) -> Asking[list[Finding]]:
    if not raised:
        return []
    target = yield from read_target(write.review)
    if target.stored.deletion_timestamp is not None:
        return []
    standing: list[Objection] = []
    for each in raised:
        if not target.unreadable and not fits_owners(
            each.rule, write.review.resource, target.stored, each.takes[0].entry
        ):
            continue
        guarded = _on_guarded_fields(each, target, ownership, write.settings)
        objection = guarded if guarded.takes else None
        if objection and (each.rule.selector or each.rule.namespace_selector or target.unreadable):
            objection = yield from _in_scope(objection, target, write.settings)
        for part in _apart_from_harmless(objection, target, ownership) if objection else ():
            for left in (yield from by_its_tool(target, part, tools)):
                standing += [one for one in _apart_from_blanks(left, target) if one.takes]
    if any(each.stops for each in standing) and (
        override := (yield from read_override(write.review, target, write.now))
    ):
        standing = [
            each.passing(Action.OVERRIDE, override.detail)
            if override.granted or not each.stops
            else each.noting(override.detail)
            for each in standing
        ]
    return [_finding(each, target, ownership) for each in standing]


def by_its_tool(target: Target, objection: Objection, tools: Tools) -> Asking[list[Objection]]:
    """What is left of the objection, given what the rule's tool would do, and whether that is paused."""
    left = []
    for each in (yield from _as_the_tool_sees_it(target, objection, tools)):
        left += [(yield from unless_paused(target, each))]
    return left


def _as_the_tool_sees_it(target: Target, objection: Objection, tools: Tools) -> Asking[list[Objection]]:
    if (tool := tools.get(objection.rule.tool)) is None:
        return [objection]
    if not tool.manages(target.review, target.stored, objection.rule, objection.owner) and objection.guard != "marks":
        return []
    left: list[Objection] = []
    for each in (yield from tool.screen(target, objection)):
        # A forged mark outlasts a suspend, so no state of the tool's excuses it.
        is_settled = each.guard == "marks" or (objection.stops and not each.stops)
        left += [each] if is_settled else (yield from tool.judge(target, each))
    return left


def _on_guarded_fields(objection: Objection, target: Target, ownership: Ownership, settings: Settings) -> Objection:
    rule, review = objection.rule, target.review
    allowed = allowances(rule, review, ownership)
    if objection.guard == "deletes":
        return objection.but(takes=[]) if any(each.fields is None for each in allowed) else objection
    vouching, doubtful = _may_except(objection, target, settings)
    excepted, bad_lines = except_fields.excepted(target.stored, vouching)
    if bad_lines:
        objection = objection.noting(f"line {bad_lines[0]} of {except_fields.ANNOTATION} is not a field path")
    if doubtful and any(pattern.covers(REPLICAS) for pattern in except_fields.excepted(target.stored, doubtful)[0]):
        objection = objection.passing(Action.WAIVE, _DOUBTFUL)

    def is_guarded(take: Take) -> bool:
        names = (target.replicas, REPLICAS) if target.replicas else (take.path, take.value_path or take.path)
        if allowed and any(each.covers(name) for each in allowed for name in names):
            return False
        if take.path == except_fields.PATH or objection.guard == "marks":
            return True
        is_excepted = excepted and any(pattern.covers(name) for pattern in excepted for name in names)
        return rule.protects(names, take.value_path is not None) and not is_excepted

    return objection.but(takes=list(filter(is_guarded, objection.takes)))


def _may_except(objection: Objection, target: Target, settings: Settings) -> tuple[list[Entry], list[Entry]]:
    """The entries in which the except-fields annotation counts, and those in which an outsider may have put it."""
    review = target.review
    vouching: list[Entry] = []
    doubtful: list[Entry] = []
    for entry in target.stored.managed_fields or ():
        if entry.manager == objection.owner:
            vouching.append(entry)
        # An autoscaler sets no annotations, so there the word of whoever deploys the object counts.
        elif objection.rule.only_through and (
            rules := rules_for(settings.policy, review.resource, review.namespace, target.stored, entry)
        ):
            is_always_guarded = any(not (rule.selector or rule.namespace_selector) for rule in rules)
            (vouching if is_always_guarded else doubtful).append(entry)
    return vouching, doubtful


def _in_scope(objection: Objection, target: Target, settings: Settings) -> Asking[Objection | None]:
    """Applies the rule's two selectors."""
    rule = objection.rule
    unknown = None
    if rule.selector is not None:
        unknown = target.unreadable
        if not unknown and not rule.selector.matches(target.stored.labels or {}):
            return None
    selected = yield from selects_namespace(rule, target.review.namespace)
    if not selected:
        return None
    if isinstance(selected, Failed):
        unknown = selected.reason

    if rule.needs_parent and target.unreadable:
        return objection.passing(Action.WAIVE, f"it may have a parent, but {target.unreadable}")
    if unknown and not rule.preset and not settings.policy.fails_closed:
        # The object may not be the rule's at all, so the failure policy decides.
        objection = objection.but(mode="warn" if objection.mode == "enforce" else objection.mode)
        return objection.noting(f"not enforced, as the rule's selector could not be checked: {unknown}")
    failure = unknown or target.unreadable
    return objection.noting(f"protection stays, as a look-up failed: {failure}") if failure else objection


def _apart_from_harmless(objection: Objection, target: Target, ownership: Ownership) -> list[Objection]:
    is_harmless = partial(changes_nothing, target, ownership)
    if objection.guard in ("deletes", "marks") or not any(map(is_harmless, objection.takes)):
        return [objection]
    harmless, real = objection.split(is_harmless)
    parts = [real, harmless.but(action=Action.REPAIR)] if objection.guard == "changes" else [real]
    return [part for part in parts if part.takes]


def _apart_from_blanks(objection: Objection, target: Target) -> Sequence[Objection]:
    if not (objection.stops and objection.guard == "changes" and target.review.is_by_service_account):
        return [objection]
    filled, others = objection.split(lambda take: fills_a_blank(target, take))
    return others, filled.passing(Action.WAIVE, "a service account may fill a value that its owner left empty")


def _finding(objection: Objection, target: Target, ownership: Ownership) -> Finding:
    rule, fields = objection.rule, render_all(map(target.path_of, objection.takes))
    return Finding(
        objection.rule.name,
        objection.mode,
        objection.action,
        objection.owner,
        fields,
        GiveBack(objection.takes),
        objection.notes,
        ways_forward(objection, fields, target, ownership),
        guard=objection.guard,
        borrowed_name=borrows_the_name(rule, objection.owner, ownership),
        is_sure=objection.is_sure,
        parent=parent_under(rule, target.review.resource, target.stored, objection.owner)
        if rule.needs_parent
        else None,
    )

"""A program's write takes or removes fields that another manager held. The check only records, and needs no memory."""

from collections.abc import Collection, Sequence
from datetime import datetime

from webhook.admission.by_hand import IS_PROGRAM_USER, is_persons, is_surely_by_hand
from webhook.admission.cel import all_of, any_of, any_of_many, exists, matches, negate
from webhook.admission.check import Check, Watched, Write, main_resource
from webhook.admission.findings import Action, Finding, Observation
from webhook.admission.lookups import Lookups
from webhook.admission.ownership import Ownership
from webhook.admission.review import Review, followed_owners
from webhook.admission.target import Target, read_target, selects_namespace
from webhook.admission.terms import FIELD_MANAGER, NEW_ENTRIES, OLD_ENTRIES, SUBRESOURCE, reaches, text_of
from webhook.fields.entries import Entry
from webhook.fields.paths import Path, render_all
from webhook.fields.values import ABSENT
from webhook.observe.losses import losses
from webhook.observe.routine import BOOKKEEPERS, is_routine
from webhook.observe.strips import NAMED_AFTER_ACCOUNT, may_be_stripped, stripper_of
from webhook.policy.exemptions import CONTROL_PLANE_USERS, UNPROTECTED_RESOURCES
from webhook.policy.globs import Globs
from webhook.policy.observe import ObserveRule
from webhook.policy.people import People
from webhook.policy.resources import qualified
from webhook.protect.parents import REFERENCES
from webhook.protect.scale import scalable


def _undone_fields(write: Write, rules: Collection[ObserveRule]) -> Lookups[list[Finding]]:
    review = write.review
    reaching = [rule for rule in rules if rule.reaches(review.resource, review.namespace)]
    ownership, people = write.ownership, write.settings.policy.people
    if not reaching or not _is_watched(write) or not _is_by_a_program(review, ownership, people):
        return []
    holders = [entry for entry in review.old_entries.values() if _may_have_lost(entry, review, ownership, people)]
    rule = (yield from _first_selecting(reaching, review.namespace)) if holders else None
    if rule is None:
        return []
    target = yield from read_target(review)
    findings = []
    for entry in holders:
        loss = yield from losses(write, target, ownership, entry)
        is_by_hand = is_persons(entry, target.stored.managed_fields, people)
        if not (loss.taker or is_by_hand):
            taker = stripper_of(entry, review, people)
            is_known = not taker or any(each.manager == taker for each in review.old_entries.values())
            loss = loss._replace(taker=taker, notes=() if is_known else [NAMED_AFTER_ACCOUNT])
        if paths := [path for path in loss.paths if not is_routine(review, path, is_by_hand)]:
            finding = Finding(
                rule.name,
                rule.mode,
                Action.NOTE_UNDOING if is_by_hand else Action.NOTE_OVERWRITING,
                entry.manager,
                render_all(paths),
                notes=loss.notes,
                is_routine=not is_by_hand,
                observed=_observation(write, target, entry, loss.taker, paths),
            )
            findings.append(finding)
    return findings


def _is_watched(write: Write) -> bool:
    review = write.review
    return (
        review.subresource in ("", "scale")
        and not (review.dry_run or review.is_stale or review.old.deletion_timestamp)
        and review.resource not in UNPROTECTED_RESOURCES
        and review.request_namespace not in (write.settings.own_namespace, "kube-node-lease")
    )


def _is_by_a_program(review: Review, ownership: Ownership, people: People) -> bool:
    return not (is_surely_by_hand(review, people) or BOOKKEEPERS.any_of(ownership.claimed_names))


def _may_have_lost(entry: Entry, review: Review, ownership: Ownership, people: People) -> bool:
    if entry == review.new_entries.get(entry.identity) or entry.subresource == "status":
        return False
    if entry.manager in ownership.claimed_names:
        return False
    if is_persons(entry, review.old.managed_fields, people):
        return True
    # The control plane, autoscaler included, is meant to write where others did.
    if entry.manager in BOOKKEEPERS or review.user in CONTROL_PLANE_USERS:
        return False
    return bool(ownership.claimed_names or entry.operation == "Apply" or stripper_of(entry, review, people))


def _first_selecting(rules: Sequence[ObserveRule], namespace: str) -> Lookups[ObserveRule | None]:
    """One rule records a write, so that rules that overlap do not count it twice."""
    for rule in rules:
        if (yield from selects_namespace(rule, namespace)):
            return rule
    return None


def _observation(write: Write, target: Target, entry: Entry, taker: str, paths: list[Path]) -> Observation:
    references = followed_owners(target.stored)
    parents = [qualified(each.kind, each.api_version.rpartition("/")[0]) for each in references]
    makers = [each.manager for each in target.stored.managed_fields or () if each.reaches(REFERENCES)]
    added = frozenset(render_all(path for path in paths if _was_added(write, target, path)))
    return Observation(taker, _age(entry, write.now), tuple(parents), tuple(makers), added)


def _was_added(write: Write, target: Target, path: Path) -> bool:
    """A program takes back a field of its own. One that was added is removed, or left to a default that nobody owns."""
    if target.replicas:
        return False
    return target.values(path)[1] is ABSENT or not any(each.reaches(path) for each in write.review.new_entries.values())


def _age(entry: Entry, now: float) -> float | None:
    try:
        return max(0.0, now - datetime.fromisoformat(entry.time or "").timestamp())
    except ValueError:
        return None  # An entry made through `/scale` has no time.


def _condition(rules: Sequence[ObserveRule]) -> str:
    """As `_may_have_lost`. An innocent write ends at the first loop, as all entries but its own stay as they were."""
    manager, people = text_of("entry", "manager"), rules[0].people
    has_another_name = all_of(
        f"{text_of('mine', 'manager')} != {manager}",
        f"{text_of('mine', 'subresource')} == {SUBRESOURCE}",
        f"!(mine in {OLD_ENTRIES})",
    )
    is_nameless_removal = all_of(
        IS_PROGRAM_USER,
        any_of(f"{text_of('entry', 'operation')} == 'Apply'", matches(manager, people.names), may_be_stripped(people)),
    )
    has_lost = all_of(
        f"({FIELD_MANAGER} == '' || {manager} != {FIELD_MANAGER})",
        f"{text_of('entry', 'subresource')} != 'status'",
        f"!(entry in {NEW_ENTRIES})",
        any_of(f"{FIELD_MANAGER} != ''", is_nameless_removal, exists(NEW_ENTRIES, "mine", has_another_name)),
    )
    return all_of(
        exists(OLD_ENTRIES, "entry", has_lost),
        f"!request.?dryRun.orValue(false) && {SUBRESOURCE} in ['','scale']",
        any_of(IS_PROGRAM_USER, negate(matches(FIELD_MANAGER, people.tools))),
        negate(matches("resource", Globs(UNPROTECTED_RESOURCES))),
        any_of_many(map(reaches, rules)),
    )


def _watches(rule: ObserveRule) -> Watched:
    return [*main_resource(rule), (scalable(rule.resources), "scale")]


# It is no protection, so it also sees the writes of the control plane, which undoes hand edits too.
CHECK = Check(
    "observe",
    "UPDATE",
    lambda settings: settings.policy.observe,
    _undone_fields,
    _condition,
    watches=_watches,
    is_protection=False,
)

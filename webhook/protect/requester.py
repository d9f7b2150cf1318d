"""Whether the requester is a rule's manager, or is allowed by the rule, in Python and in CEL."""

from collections.abc import Sequence

from webhook.admission.by_hand import IS_PROGRAM_USER, is_by_hand
from webhook.admission.cel import FALSE, TRUE, Terms, all_of, any_of, any_of_many, exists, matches, negate
from webhook.admission.ownership import Ownership
from webhook.admission.review import Review
from webhook.admission.terms import (
    FIELD_MANAGER,
    NEW_ENTRIES,
    OLD_ENTRIES,
    agree,
    is_among,
    is_latest,
    is_updater,
    reaches,
    selects,
    text_of,
)
from webhook.fields.paths import REPLICAS
from webhook.policy.people import is_program_user
from webhook.policy.protect import Allowance, ProtectRule, Trusts
from webhook.protect.protected import is_protected


def is_manager(rule: ProtectRule, review: Review, ownership: Ownership) -> bool:
    if rule.writers.include(review.user, review.groups):
        return True
    if rule.trusts is not Trusts.NAME:
        return rule.trusts is Trusts.PROGRAMS and not is_by_hand(review, rule.people)
    if ownership.claimed_names or _is_always_named(rule):
        return rule.managers.any_of(ownership.claimed_names)
    entries = (entry for entry in review.old_entries.values() if entry.manager in rule.managers)
    # A program's removal is not a person's own, such as when an operator drops what `kubectl rollout restart` set.
    never_own = rule.people.tools if is_program_user(review.user) else ()
    return any(
        (entry.manager not in never_own and ownership.may_be_own_removal(entry)) or ownership.may_be_own_repeat(entry)
        for entry in entries
    )


def borrows_the_name(rule: ProtectRule, owner: str, ownership: Ownership) -> bool:
    """For an outsider. It may be the manager itself, under an account that `writers` lacks."""
    if rule.trusts is not Trusts.WRITERS:
        return False
    return rule.managers.any_of(ownership.claimed_names) if rule.managers else owner in ownership.claimed_names


def _is_always_named(rule: ProtectRule) -> bool:
    return rule.preset is not None and rule.preset.always_named


def allowances(rule: ProtectRule, review: Review, ownership: Ownership) -> list[Allowance]:
    return [
        each
        for each in (*rule.allow, *(rule.companions if review.user in rule.companion_users else ()))
        if (
            each.subjects.include(review.user, review.groups)
            or (each.managers and each.managers.any_of(ownership.claimed_names))
        )
        and each.reaches(review.resource, review.namespace, review.name)
    ]


def is_outsider_in_scope(rule: ProtectRule, only_replicas: str = "subresource == 'scale'") -> Terms:
    """CEL. `only_replicas` is true where nothing but replicas is at stake."""
    entries = (*rule.allow, *rule.companions)
    wholly = (_is_allowed(each) for each in entries if each.fields is None)
    to_scale = (_is_allowed(each) for each in entries if each.fields is not None and each.covers(REPLICAS))
    return (
        *reaches(rule),
        any_of("subresource == 'scale'", selects(rule.selector)),
        negate(any_of(is_among(rule.writers), _is_named_as(rule), *wholly)),
        negate(all_of(only_replicas, any_of(*to_scale))),
    )


def is_blocked_in_an_outage(rule: ProtectRule, only_replicas: str = FALSE) -> Terms:
    """CEL. The API server cannot tell which fields a companion changes, and our outage must not stop a rollout."""
    return *is_outsider_in_scope(rule, only_replicas), negate(matches("user", rule.companion_users))


def is_outsider_to_an_entry(rules: Sequence[ProtectRule]) -> str:
    """CEL: a rule protects one of the entries, before or after the write, and the requester is not its writer."""
    by_rule = any_of_many((*is_protected(rule), negate(is_among(rule.writers))) for rule in rules)
    return exists(f"({OLD_ENTRIES} + {NEW_ENTRIES})", "entry", all_of("has(entry.manager)", by_rule))


def _is_allowed(allowance: Allowance) -> str:
    by_name = all_of(f"{FIELD_MANAGER} != ''", matches(FIELD_MANAGER, allowance.managers))
    return all_of(
        any_of(is_among(allowance.subjects), by_name),
        matches("resource", allowance.resources),
        matches("ns", allowance.namespaces),
        matches("oldObject.metadata.name", allowance.names),
    )


def _is_named_as(rule: ProtectRule) -> str:
    if rule.trusts is not Trusts.NAME:
        return FALSE
    may_be_own_removal = TRUE
    if rule.managers.may_meet(rule.people.tools):
        may_be_own_removal = negate(all_of(IS_PROGRAM_USER, matches(text_of("own", "manager"), rule.people.tools)))
    has_moved = any_of(
        f"!old.exists(other, {agree('own', 'other', 'manager', 'time')})",
        all_of(f"new.all(other, {agree('own', 'other', 'manager')} || other in old)", may_be_own_removal),
    )
    is_requesters = all_of(
        matches(text_of("own", "manager"), rule.managers),
        f"{is_updater('own')} && {text_of('own', 'subresource')} == subresource",
        f"(own in old ? old == new && {is_latest('own')} : {has_moved})",
    )
    by_user_agent = FALSE if _is_always_named(rule) else exists("new", "own", is_requesters)
    return f"(option == '' ? {by_user_agent} : {matches('option', rule.managers)})"

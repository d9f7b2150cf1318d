"""Whether the requester is a rule's manager, or is allowed by the rule, in Python and in CEL."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from webhook.admission.cel import FALSE, Terms, all_of, any_of, any_of_many, exists, matches, negate
from webhook.admission.check import Check, Write, advisory, asks_nothing
from webhook.admission.findings import Finding
from webhook.admission.questions import Asking
from webhook.admission.review import Review
from webhook.admission.terms import (
    FIELD_MANAGER,
    NEW_ENTRIES,
    OLD_ENTRIES,
    USER,
    agree,
    is_among,
    reaches,
    selects,
    text_of,
)
from webhook.admission.verdict import Settings
from webhook.fields.paths import REPLICAS
from webhook.policy.globs import Globs
from webhook.policy.protect import Allowance, ProtectRule
from webhook.protect.ownership import Ownership
from webhook.protect.protected import is_protected


def is_manager(rule: ProtectRule, review: Review, ownership: Ownership) -> bool:
    if rule.writers.include(review.user, review.groups):
        return True
    if not rule.trusts_name:
        return False
    if ownership.claimed_names or rule.always_named:
        return rule.managers.any_of(ownership.claimed_names)
    entries = (entry for entry in review.old_entries.values() if entry.manager in rule.managers)
    return any(ownership.may_be_own_removal(entry) or ownership.may_be_own_repeat(entry) for entry in entries)


def borrows_the_name(rule: ProtectRule, owner: str, ownership: Ownership) -> bool:
    """For an outsider. It may be the manager itself, under an account that `writers` lacks."""
    if rule.trusts_name or rule.trusts_programs:
        return False
    return owner in ownership.claimed_names if rule.goes_by_owner else rule.managers.any_of(ownership.claimed_names)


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
    if not rule.trusts_name:
        return FALSE
    own_entry_moved = all_of(
        matches(text_of("own", "manager"), rule.managers),
        f"{text_of('own', 'operation')} == 'Update' && {text_of('own', 'subresource')} == subresource",
        f"!(own in {OLD_ENTRIES})",
        any_of(
            f"!{OLD_ENTRIES}.exists(other, {agree('own', 'other', 'manager', 'time')})",
            f"{NEW_ENTRIES}.all(other, {agree('own', 'other', 'manager')} || other in {OLD_ENTRIES})",
        ),
    )
    by_user_agent = FALSE if rule.always_named else exists(NEW_ENTRIES, "own", own_entry_moved)
    return f"({FIELD_MANAGER} == '' ? {by_user_agent} : {matches(FIELD_MANAGER, rule.managers)})"


_nothing: Callable[[], Asking[Sequence[Finding]]] = asks_nothing(list)


def with_companions_failing_open(check: Check[ProtectRule]) -> tuple[Check[ProtectRule], Check[ProtectRule]]:
    """Splits a check in two: for everyone else, and for companions under rules that fail closed.

    The API server cannot tell which fields a companion changes, and an outage of ours must not stop a rollout.
    """

    def half(for_companions: bool) -> Check[ProtectRule]:
        def run(write: Write, rules: Collection[ProtectRule]) -> Asking[Sequence[Finding]]:
            if write.review.user in write.settings.policy.companion_users:
                user = write.review.user
                rules = {
                    rule
                    for rule in rules
                    if for_companions == (rule.companions_fail_open and user in rule.companion_users)
                }
            elif for_companions:
                return _nothing()
            return check.run(write, rules)

        def condition(rules: Sequence[ProtectRule]) -> str:
            users = Globs(user for rule in rules if rule.companions_fail_open for user in rule.companion_users.patterns)
            is_companion = matches(USER, users)
            if for_companions:
                return all_of(is_companion, check.condition(rules))
            if not users:
                return check.condition(rules)
            others = [rule for rule in rules if not rule.companions_fail_open]
            return f"({is_companion} ? {check.condition(others) if others else FALSE} : {check.condition(rules)})"

        return replace(check, run=run, condition=condition)

    def sparing(settings: Settings) -> list[ProtectRule]:
        return [rule for rule in check.rules(settings) if rule.companions_fail_open]

    return half(False), replace(half(True), rules=sparing, job=advisory)

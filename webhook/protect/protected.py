"""Which of an object's entries a rule protects, in Python and in CEL. Every check asks here."""

from collections.abc import Callable, Sequence

from webhook.admission.by_hand import is_by_hand, is_persons
from webhook.admission.cel import FALSE, TRUE, Terms, all_of, any_of, exists, matches, negate
from webhook.admission.check import Write
from webhook.admission.review import Metadata
from webhook.admission.terms import HAND_EDIT, MAY_BE_A_CHILD, agree, text_of
from webhook.fields.entries import Entry
from webhook.policy.globs import Globs
from webhook.policy.presets import DEPLOY_TOOLS, Protects
from webhook.policy.protect import ProtectRule, Trusts
from webhook.policy.rules import Policy
from webhook.protect.parents import covering_references, has_parent, has_set, held_references

_THROUGH = {Protects.REPLICAS: f"{text_of('entry', 'subresource')} == 'scale'"}


def rules_for(policy: Policy, resource: str, namespace: str, stored: Metadata, entry: Entry) -> Sequence[ProtectRule]:
    """The rules that protect the entry, on an object with this metadata."""
    rules = policy.naming(entry.manager, entry.subresource, resource, namespace)
    return [rule for rule in rules if fits_owners(rule, resource, stored, entry)]


def fits_owners(rule: ProtectRule, resource: str, stored: Metadata, entry: Entry) -> bool:
    """The part of `rules_for` that depends on the object's owner references."""
    if rule.parents is None:
        return True
    if not rule.managers and is_persons(entry, stored.managed_fields, rule.people):
        return False
    references = covering_references(rule, resource, stored)
    # An operator may write under a second name, which does not hold the reference.
    may_be_operator = (
        rule.protects is Protects.OPERATORS and not entry.subresource and entry.manager not in DEPLOY_TOOLS
    )
    if rule.managers or may_be_operator:
        return bool(references)
    return any(has_set(entry.manager, reference, stored) for reference in references)


def protecting(write: Write, entry: Entry, stored: Metadata | None = None) -> Sequence[ProtectRule]:
    """As `rules_for`, for the written object and against this requester.

    A Scale shows no owner references. Without the scaled object's metadata, `fits_owners` is still to be asked.
    """
    review, policy = write.review, write.settings.policy
    if stored is None and review.subresource == "scale":
        rules: Sequence[ProtectRule] = policy.naming(
            entry.manager, entry.subresource, review.resource, review.namespace
        )
    else:
        rules = rules_for(policy, review.resource, review.namespace, stored or review.old, entry)
    return [rule for rule in rules if rule.trusts is not Trusts.PROGRAMS or is_by_hand(review, rule.people)]


def is_protected(rule: ProtectRule) -> Terms:
    """CEL about `entry`, which has a manager."""
    is_child = (is_child_under([rule]), has_parent(rule)) if rule.parents is not None else ()
    if rule.managers or not rule.protects.is_about_children:
        return matches("entry.manager", rule.managers), _THROUGH.get(rule.protects, TRUE), *is_child
    has_set_one = exists(
        "old", "other", all_of(agree("other", "entry", "manager"), f"{held_references('other')}.hasValue()")
    )
    return (
        *is_child,
        negate(matches("entry.manager", rule.people.tools)),
        any_of("subresource == 'scale'", has_set_one) if rule.protects is Protects.OWNER else TRUE,
    )


def is_child_under(rules: Sequence[ProtectRule]) -> str:
    """CEL: a cheap first test for rules about children. An operator's own write ends here."""
    if not rules:
        return FALSE
    return HAND_EDIT if all(rule.trusts is Trusts.PROGRAMS for rule in rules) else MAY_BE_A_CHILD


def is_managed_by(rules: Sequence[ProtectRule], test: Callable[[str, Globs], str] = matches) -> str:
    """CEL about `entry`. It is true wherever `is_protected` is for one of the rules, and shorter."""
    names: dict[str, list[str]] = {}
    for rule in rules:
        names.setdefault(_THROUGH.get(rule.protects, TRUE), []).extend(rule.managers.patterns)
    by_name = (all_of(through, test("entry.manager", Globs(managers))) for through, managers in names.items())
    by_owner = is_child_under([rule for rule in rules if rule.protects.is_about_children and not rule.managers])
    return all_of("has(entry.manager)", any_of(*by_name, by_owner))

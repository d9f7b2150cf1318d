"""A write after which an object no longer counts as its manager's passes, if it takes nothing guarded. It is recorded.

Under a rule that guards only some fields, or only deletes, an outsider may take the rest of the manager's entry.
Under a rule about children, any change to the owner references is recorded: they decide what is guarded.
"""

from msgspec.structs import replace

from webhook.admission.cel import all_of, negate
from webhook.admission.check import Signal, Write, needs_no_lookups
from webhook.admission.findings import Action
from webhook.admission.review import Metadata, OwnerReference
from webhook.fields.entries import Entry
from webhook.policy.presets import Protects
from webhook.policy.protect import ProtectRule
from webhook.protect.check import Concern, OutsidersWrite, ProtectCheck
from webhook.protect.conditions.signals import CHANGES_OWNERS, TOUCHED
from webhook.protect.deployed import HAS_CONTENT, deploys
from webhook.protect.parents import REFERENCES, holds
from webhook.protect.protected import protecting
from webhook.protect.violation import Violation

_DISOWNED = (
    ("f:metadata", "f:managedFields"),
    "the object no longer counts as one that this manager deploys, so it is no longer guarded",
)
_REPARENTED = (REFERENCES, "the rule goes by the object's owners, so it may no longer be guarded")
_JOINS_A_LONE_MANAGER = Signal(
    all_of("size(new) > size(old)", "old.filter(other, !has(other.subresource)).size() == 1"), negate(HAS_CONTENT)
)
"""A manager that holds only labels deploys an object only while it is alone there."""


def _guards_the_whole(rule: ProtectRule) -> bool:
    return bool(rule.guards - {"changes"})


def _needs_more(rule: ProtectRule) -> bool:
    """More of the manager's entry than the guarded fields, to count the object as the manager's."""
    return _guards_the_whole(rule) or bool(rule.tool and (rule.fields or rule.except_fields))


def _owners_after(write: Write) -> list[OwnerReference]:
    """A revert may have put references back. The review does not show that, but the entries do."""
    review = write.review
    before, sent = review.old.owner_references or [], review.new.owner_references or []
    if before == sent:
        return before
    others = [entry for entry in write.entries if entry.manager not in write.ownership.claimed_names]
    kept = {each.uid: each for each in before if each in sent or any(holds(entry, each) for entry in others)}
    added = [each for each in sent if each.uid not in kept]
    was_reverted = write.entries != (review.new.managed_fields or [])
    return [*kept.values(), *(each for each in added if not was_reverted or any(holds(e, each) for e in write.entries))]


@needs_no_lookups
def _lost_protection(write: OutsidersWrite) -> list[Violation]:
    review, entries, owners = write.review, write.write.entries, _owners_after(write.write)
    is_reparented = owners != (review.old.owner_references or [])
    if entries == review.old.managed_fields and not is_reparented:
        return []
    after = replace(review.new, managed_fields=entries, owner_references=owners, **write.write.metadata)
    violations = []
    for rule, entry in write.deployers().items():
        has_other_owners = rule.parents is not None and is_reparented
        if (has_other_owners or _is_disowned(write, rule, after)) and _is_managed(write, rule, review.old):
            path, why = _REPARENTED if has_other_owners else _DISOWNED
            violations.append(Violation.at(rule, entry, [path]).passing(Action.WAIVE, why))
    return violations


def _is_disowned(write: OutsidersWrite, rule: ProtectRule, after: Metadata) -> bool:
    remaining = {entry.manager for entry in after.managed_fields or ()}
    # With no entry left, a rule that guards only fields has nothing left to guard.
    has_more = _guards_the_whole(rule) or rule.managers.any_of(remaining)
    if not (has_more and _needs_more(rule)) and rule.protects is not Protects.OWNER:
        return False
    before, now = ({entry.manager for entry in _protected(write, rule, each)} for each in (write.review.old, after))
    # A manager may keep its fields, while another name gets the owner reference by which they were guarded.
    is_stranded = not rule.managers and not remaining.isdisjoint(before - now)
    return is_stranded or not _is_managed(write, rule, after)


def _protected(write: OutsidersWrite, rule: ProtectRule, metadata: Metadata) -> list[Entry]:
    return [entry for entry in metadata.managed_fields or () if rule in protecting(write.write, entry, metadata)]


def _is_managed(write: OutsidersWrite, rule: ProtectRule, metadata: Metadata) -> bool:
    return any(
        (deploys(rule, entry, metadata.managed_fields or ()) or not _guards_the_whole(rule))
        and write.is_managed(rule, entry, metadata)
        for entry in _protected(write, rule, metadata)
    )


def _signals(rule: ProtectRule) -> list[Signal]:
    by_owners = [CHANGES_OWNERS] if rule.parents is not None else []
    return [TOUCHED, *by_owners, *([_JOINS_A_LONE_MANAGER] if _guards_the_whole(rule) and not rule.preset else [])]


CHECK = ProtectCheck(
    "protection-lost",
    _lost_protection,
    lambda rule: rule.protects is not Protects.REPLICAS and (rule.parents is not None or _needs_more(rule)),
    Concern.OBJECT,
    subresources=("", "status"),
    signals=_signals,
)

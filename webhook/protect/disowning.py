"""A write after which an object no longer counts as its manager's passes, if it takes nothing guarded. It is recorded.

Under a rule that guards only some fields, or only deletes, an outsider may take the rest of the manager's entry.
Under a rule that needs a parent, any change to the owner references is recorded: they decide what is guarded.
"""

from collections.abc import Collection, Sequence
from functools import partial

from msgspec.structs import replace

from webhook.admission.cel import FALSE, all_of, any_of, any_of_many, exists, if_short, negate
from webhook.admission.check import Check, Write
from webhook.admission.findings import Action, Finding
from webhook.admission.questions import Asking
from webhook.admission.review import Metadata, OwnerReference
from webhook.admission.target import selects_namespace
from webhook.admission.terms import NEW_ENTRIES, OLD_ENTRIES, agree, changes_metadata
from webhook.admission.verdict import Settings
from webhook.policy.protect import ProtectRule
from webhook.protect.deployed import HAS_CONTENT, deployers, deploys
from webhook.protect.judging import Tools
from webhook.protect.ownership import Ownership
from webhook.protect.parents import has_parent, held_references, holds
from webhook.protect.protected import is_child_under, is_managed_by, is_protected, protecting
from webhook.protect.requester import allowances, is_outsider_in_scope

_KNOWN_BY_MARKS = "request.resource.resource in ['customresourcedefinitions','applications','appprojects']"
"""Those for which `Tool.manages` goes by a mark, and which have more than metadata."""
_DISOWNED = (
    ".metadata.managedFields",
    "the object no longer counts as one that this manager deploys, so it is no longer guarded",
)
_REPARENTED = (".metadata.ownerReferences", "the rule goes by the object's owners, so it may no longer be guarded")


def check(tools: Tools) -> Check[ProtectRule]:
    return Check("protection-lost", "UPDATE", _rules, partial(_run, tools), _condition, needs_protected_entry=True)


def _guards_the_whole(rule: ProtectRule) -> bool:
    return bool(rule.guards - {"changes"})


def _rules(settings: Settings) -> list[ProtectRule]:
    return [
        rule for rule in settings.policy.protect if not rule.only_through and (rule.needs_parent or _needs_more(rule))
    ]


def _needs_more(rule: ProtectRule) -> bool:
    """More of the manager's entry than the guarded fields, to count the object as the manager's."""
    return _guards_the_whole(rule) or bool(rule.tool and (rule.fields or rule.except_fields))


def _owners_after(write: Write, ownership: Ownership) -> list[OwnerReference]:
    """A revert may have put references back. The review does not show that, but the entries do."""
    review = write.review
    before, sent = review.old.owner_references or [], review.new.owner_references or []
    others = [entry for entry in write.entries if entry.manager not in ownership.claimed_names]
    kept = {each.uid: each for each in before if each in sent or any(holds(entry, each) for entry in others)}
    added = [each for each in sent if each.uid not in kept]
    was_reverted = write.entries != (review.new.managed_fields or [])
    return [*kept.values(), *(each for each in added if not was_reverted or any(holds(e, each) for e in write.entries))]


def _run(tools: Tools, write: Write, rules: Collection[ProtectRule]) -> Asking[list[Finding]]:
    review = write.review
    is_reparented = review.old.owner_references != review.new.owner_references
    if review.subresource or (write.entries == review.old.managed_fields and not is_reparented):
        return []
    ownership, findings = Ownership(review), []
    owners = _owners_after(write, ownership) if is_reparented else review.old.owner_references or []
    is_reparented = owners != (review.old.owner_references or [])
    after = replace(review.new, managed_fields=write.entries, owner_references=owners, **write.metadata)

    def is_managed(rule: ProtectRule, metadata: Metadata) -> bool:
        entries = metadata.managed_fields or []
        return any(
            (deploys(rule, entry, entries) or not _guards_the_whole(rule))
            and (not rule.tool or tools[rule.tool].manages(review, metadata, rule, entry.manager))
            for entry in entries
            if rule in protecting(write, entry, metadata)
        )

    def strands_fields(rule: ProtectRule) -> bool:
        """A manager keeps its fields, while another name gets the owner reference by which they were guarded."""
        before, now = (
            {entry.manager for entry in each.managed_fields or () if rule in protecting(write, entry, each)}
            for each in (review.old, after)
        )
        return rule.goes_by_owner and any(entry.manager in before - now for entry in write.entries)

    for rule, entry in deployers(write, rules, ownership, tools):
        # With no entry left, a rule that guards only fields has nothing left to guard.
        has_more = _guards_the_whole(rule) or rule.managers.any_of(each.manager for each in write.entries)
        can_end = (has_more and _needs_more(rule)) or (rule.goes_by_owner and not rule.covers_operators)
        has_other_owners = rule.needs_parent and is_reparented
        if (
            (has_other_owners or (can_end and (not is_managed(rule, after) or strands_fields(rule))))
            and is_managed(rule, review.old)
            and (not rule.selector or rule.selector.matches(review.old.labels or {}))
            and all(each.fields is not None for each in allowances(rule, review, ownership))
            and (yield from selects_namespace(rule, review.namespace))
        ):
            path, why = _REPARENTED if has_other_owners else _DISOWNED
            mode = write.settings.mode_of(rule)
            findings.append(Finding(rule.name, mode, Action.WAIVE, entry.manager, [path], notes=[why]))
    return findings


def _condition(rules: Sequence[ProtectRule]) -> str:
    by_entry, by_parent = list(filter(_needs_more, rules)), [rule for rule in rules if rule.needs_parent]
    return any_of(_loses_its_manager(by_entry) if by_entry else FALSE, _loses_its_parent(by_parent))


def _loses_its_parent(rules: Sequence[ProtectRule]) -> str:
    held = held_references("entry")
    is_kept = all_of(agree("other", "entry", "manager"), f"{held_references('other')} == {held}")
    is_lost = all_of(f"{held}.hasValue()", negate(exists(NEW_ENTRIES, "other", is_kept)))
    in_scope = any_of_many((has_parent(rule), *is_outsider_in_scope(rule, FALSE)) for rule in rules)
    is_touched = any_of(changes_metadata("ownerReferences"), exists(OLD_ENTRIES, "entry", is_lost))
    return all_of(is_child_under(rules), "!has(request.subResource)", is_touched, if_short(in_scope))


def _loses_its_manager(rules: Sequence[ProtectRule]) -> str:
    has_changed = f"!(entry in {NEW_ENTRIES})"
    keeps_content = exists(
        NEW_ENTRIES, "other", all_of("other.?manager == entry.?manager", HAS_CONTENT.replace("entry.", "other."))
    )
    with_content = any_of(negate(keeps_content), all_of(_KNOWN_BY_MARKS, has_changed))
    was_alone = f"{OLD_ENTRIES}.filter(other, !has(other.subresource)).size() == 1"
    is_joined = all_of(f"size({NEW_ENTRIES}) > size({OLD_ENTRIES})", was_alone)
    without = any_of(has_changed, FALSE if all(rule.preset for rule in rules) else is_joined)
    # By owner, the short test would also hold for the entry of a person who edits their own annotation.
    by_owner = all_of("has(entry.manager)", any_of_many(is_protected(rule) for rule in rules if rule.goes_by_owner))
    is_managed = any_of(is_managed_by([rule for rule in rules if not rule.goes_by_owner]), by_owner)
    is_lost = all_of(if_short(is_managed), "!has(entry.subresource)", f"({HAS_CONTENT} ? {with_content} : {without})")
    return all_of(
        exists(OLD_ENTRIES, "entry", is_lost),
        if_short(any_of_many(is_outsider_in_scope(rule, FALSE) for rule in rules)),
    )

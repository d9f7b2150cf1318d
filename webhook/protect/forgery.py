"""An outsider puts a mark into a protected manager's entry, by borrowing its name or by editing managedFields.

That takes no field. But the mark would then pass for the manager's own, and could open the way for a later write.
"""

from collections.abc import Collection, Iterator, Sequence, Set
from functools import partial

from webhook.admission.cel import FALSE, all_of, any_of, any_of_many, exists, literal, may_match, negate
from webhook.admission.check import Check, Write
from webhook.admission.findings import Action, Finding, Take
from webhook.admission.questions import Asking
from webhook.admission.review import Review
from webhook.admission.terms import NEW_ENTRIES, OLD_ENTRIES, agree, changes_metadata
from webhook.admission.verdict import Settings
from webhook.fields.entries import Entry
from webhook.fields.paths import LAST_APPLIED
from webhook.policy.protect import ProtectRule
from webhook.protect import except_fields
from webhook.protect.judging import Tools, judged
from webhook.protect.marks import held_by
from webhook.protect.objection import Objection
from webhook.protect.ownership import Ownership
from webhook.protect.protected import is_managed_by, is_protected, protecting
from webhook.protect.requester import is_manager, is_outsider_in_scope
from webhook.protect.theft_condition import IS_UPDATER

_KUBECTL = "kubectl"
"""On an apply under this name the API server itself rewrites `last-applied-configuration`, and leaves its owner."""
_MANIFEST = LAST_APPLIED[-1][2:]


def check(tools: Tools) -> Check[ProtectRule]:
    return Check(
        "forgery",
        "UPDATE",
        lambda settings: [rule for rule in settings.policy.protect if not rule.only_through],
        partial(_run, tools),
        partial(_condition, tools),
        Settings.protect_job,
        may_revert=True,
        needs_protected_entry=True,
        simplified=ProtectRule.widened,
    )


def _run(tools: Tools, write: Write, rules: Collection[ProtectRule]) -> Asking[list[Finding]]:
    review, settings = write.review, write.settings
    ownership, objections = Ownership(review), []
    for entry in () if review.subresource else review.new_entries.values():
        for rule in protecting(write, entry):
            if rule not in rules:
                continue
            # A tool's marks lift nothing on an object that the tool does not manage.
            is_managed = rule.managers.any_of(each.manager for each in review.old_entries.values())
            keys = {except_fields.ANNOTATION, *(tools[rule.tool].marks if rule.tool and is_managed else ())}
            if (takes := list(_forged(review, entry, keys))) and not is_manager(rule, review, ownership):
                objection = Objection.of(rule, takes, settings, "marks")
                unmeant, meant = objection.split(
                    lambda take: take.path == LAST_APPLIED and review.field_manager == _KUBECTL
                )
                objections += [each for each in (meant, unmeant.but(action=Action.REPAIR)) if each.takes]
    return judged(write, ownership, objections, tools)


def _forged(review: Review, entry: Entry, keys: Set[str]) -> Iterator[Take]:
    # An entry that only gets another API version, as from `flux migrate`, is still the same manager's.
    earlier = (each for each in review.old_entries.values() if each.identity[:3] == entry.identity[:3])
    before, after = held_by(earlier, review.old), held_by([entry], review.new)
    for name in ("labels", "annotations"):
        for key, value in getattr(after, name).items():
            if key in keys and getattr(before, name).get(key) != value:
                path = ("f:metadata", f"f:{name}", f"f:{key}")
                yield Take(entry, path, path)


def _condition(tools: Tools, rules: Sequence[ProtectRule]) -> str:
    """`entry` is a new one. It claims a label or an annotation that it did not, or one may have changed under it."""

    def earlier(test: str) -> str:
        return exists(
            OLD_ENTRIES, "other", all_of(agree("other", "entry", "manager", "operation", "subresource"), test)
        )

    had_key = earlier("other.?fieldsV1[?'f:metadata'][?part][?key].hasValue()")
    claims_more = all_of(
        negate(earlier("other.?fieldsV1[?'f:metadata'] == entry.?fieldsV1[?'f:metadata']")),
        exists(
            "['f:labels','f:annotations']",
            "part",
            exists("entry.?fieldsV1[?'f:metadata'][?part].orValue({})", "key", negate(had_key)),
        ),
    )
    # Times are in seconds, so an updater's second write within one leaves its entry as it was.
    is_latest = f"{NEW_ENTRIES}.all(other, other.?time.orValue('') <= entry.?time.orValue(''))"
    is_unnamed = all_of(IS_UPDATER, any_of(f"!(entry in {OLD_ENTRIES})", all_of("old == new", is_latest)))
    changes_a_value = all_of(
        f"(option == '' ? {is_unnamed} : option == entry.manager)",
        any_of(changes_metadata("labels"), changes_metadata("annotations")),
    )
    if any(rule.tool and _MANIFEST in tools[rule.tool].marks for rule in rules):
        is_rewritten = changes_metadata(f"annotations[?{literal(_MANIFEST)}]")
        changes_a_value = any_of(changes_a_value, all_of(f"option == {literal(_KUBECTL)}", is_rewritten))
    could_count = any_of(
        exists(OLD_ENTRIES, "entry", is_managed_by(rules, may_match)),
        f"object.metadata.?annotations[?{literal(except_fields.ANNOTATION)}].hasValue()",
    )
    by_rule = any_of_many((*is_protected(rule), *is_outsider_in_scope(rule, FALSE)) for rule in rules)
    is_suspect = all_of(is_managed_by(rules, may_match), any_of(claims_more, changes_a_value), could_count, by_rule)
    return all_of("!has(request.subResource)", exists(NEW_ENTRIES, "entry", is_suspect))

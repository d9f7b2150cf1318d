"""An outsider puts a mark into a protected manager's entry, by borrowing its name or by editing managedFields.

That takes no field. But the mark would then pass for the manager's own, and could open the way for a later write.
"""

from collections.abc import Sequence, Set

from webhook.admission.cel import all_of, any_of, any_of_many, exists, literal, may_match, negate
from webhook.admission.check import Signal, needs_no_lookups
from webhook.admission.findings import Action
from webhook.admission.review import Metadata, Review
from webhook.admission.terms import NEW_ENTRIES, OLD_ENTRIES, agree, changes_metadata, is_latest, is_updater
from webhook.admission.verdict import Job
from webhook.fields.entries import Entry
from webhook.fields.paths import LAST_APPLIED, Path
from webhook.policy.presets import Protects
from webhook.policy.protect import ProtectRule
from webhook.protect import except_fields
from webhook.protect.check import Concern, OutsidersWrite, ProtectCheck
from webhook.protect.conditions.signals import TOUCHED
from webhook.protect.marks import held_by
from webhook.protect.protected import is_managed_by, is_protected
from webhook.protect.requester import is_blocked_in_an_outage
from webhook.protect.violation import Violation

_KUBECTL = "kubectl"
"""On an apply under this name the API server itself rewrites `last-applied-configuration`, and leaves its owner."""


@needs_no_lookups
def _forged_marks(write: OutsidersWrite) -> list[Violation]:
    review, violations = write.review, []
    for rule, entry in write.protected(review.new_entries.values()):
        # A tool's marks lift nothing on an object that the tool does not manage.
        is_managed = rule.managers.any_of(each.manager for each in review.old_entries.values())
        keys = {except_fields.ANNOTATION, *(write.tools[rule.tool].marks if rule.tool and is_managed else ())}
        if paths := _forged(review, entry, keys):
            unmeant, meant = Violation.at(rule, entry, paths, "marks").split(
                lambda conflict: conflict.path == LAST_APPLIED and review.field_manager == _KUBECTL
            )
            violations += [each for each in (meant, unmeant.but(action=Action.REPAIR)) if each.conflicts]
    return violations


def _forged(review: Review, entry: Entry, keys: Set[str]) -> list[Path]:
    stored = review.old_entries.get(entry.identity)
    claims_the_same = stored and stored.outline.get("f:metadata") == entry.outline.get("f:metadata")
    if claims_the_same and _marks_in(review.old) == _marks_in(review.new):
        return []
    # An entry that only gets another API version, as from `flux migrate`, is still the same manager's.
    earlier = (each for each in review.old_entries.values() if each.identity[:3] == entry.identity[:3])
    before, after = held_by(earlier, review.old), held_by([entry], review.new)
    return [
        ("f:metadata", f"f:{name}", f"f:{key}")
        for name, was, now in zip(("labels", "annotations"), _marks_in(before), _marks_in(after), strict=True)
        for key, value in now.items()
        if key in keys and was.get(key) != value
    ]


def _marks_in(metadata: Metadata) -> tuple[dict[str, str], dict[str, str]]:
    return metadata.labels or {}, metadata.annotations or {}


def _condition(rules: Sequence[ProtectRule]) -> str:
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
    is_unnamed = all_of(is_updater("entry"), any_of("!(entry in old)", all_of("old == new", is_latest("entry"))))
    changes_a_value = all_of(
        f"(option == '' ? {is_unnamed} : option == entry.manager)",
        any_of(changes_metadata("labels"), changes_metadata("annotations")),
    )
    is_rewritten = all_of(
        f"option == {literal(_KUBECTL)}",
        changes_metadata(f"annotations[?{literal(LAST_APPLIED[-1][2:])}]"),
        "entry.?fieldsV1" + "".join(f"[?{literal(step)}]" for step in LAST_APPLIED) + ".hasValue()",
    )
    could_count = any_of(
        exists(OLD_ENTRIES, "entry", is_managed_by(rules, may_match)),
        f"object.metadata.?annotations[?{literal(except_fields.ANNOTATION)}].hasValue()",
    )
    by_rule = any_of_many((*is_protected(rule), *is_blocked_in_an_outage(rule)) for rule in rules)
    is_suspect = all_of(
        is_managed_by(rules, may_match), any_of(claims_more, changes_a_value, is_rewritten), could_count, by_rule
    )
    return all_of("!has(request.subResource)", exists(NEW_ENTRIES, "entry", is_suspect))


CHECK = ProtectCheck(
    "forgery",
    _forged_marks,
    lambda rule: rule.protects is not Protects.REPLICAS,
    Concern.MARKS,
    asks_tool=True,
    signals=lambda _rule: [TOUCHED, Signal(f"option == {literal(_KUBECTL)}")],
    condition=_condition,
    job=Job.ENFORCE,
    may_revert=True,
)

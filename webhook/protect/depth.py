"""A write may not take a guarded object past the nesting limit: it could then no longer be reverted or inspected."""

from collections.abc import Collection, Sequence

import msgspec

from webhook.admission.cel import all_of, any_of, exists, literal
from webhook.admission.check import Check, Write
from webhook.admission.findings import Action, Finding
from webhook.admission.questions import Asking
from webhook.admission.review import Review
from webhook.admission.target import selects_namespace
from webhook.admission.terms import FIELD_MANAGER, MAY_WRITE_MORE, NEW_ENTRIES, OLD_ENTRIES, agree, text_of
from webhook.fields import nesting
from webhook.policy.protect import ProtectRule
from webhook.protect.ownership import Ownership
from webhook.protect.protected import protecting
from webhook.protect.requester import allowances, is_manager


def _run(write: Write, rules: Collection[ProtectRule]) -> Asking[list[Finding]]:
    review, settings = write.review, write.settings
    if not review.is_flattened:
        return []
    was_deep, is_deep = (nesting.MARKER.encode() in msgspec.json.encode(obj) for obj in review.objects)
    findings = {}
    for entry in review.old_entries.values() if is_deep and not was_deep else ():
        for rule in protecting(write, entry):
            if rule in rules and _applies(rule, review) and (yield from selects_namespace(rule, review.namespace)):
                why = f'this write would nest the object more than {nesting.MAX_DEPTH} levels deep (rule "{rule.name}")'
                findings[rule] = Finding(
                    rule.name,
                    settings.mode_of(rule),
                    Action.DENY,
                    entry.manager,
                    ["."],
                    notes=["nested too deeply"],
                    message=why,
                    forecast=f"enforcing would deny it: {why}",
                )
    return list(findings.values())


def _applies(rule: ProtectRule, review: Review) -> bool:
    ownership = Ownership(review)
    is_allowed = any(each.fields is None for each in allowances(rule, review, ownership))
    is_selected = not rule.selector or rule.selector.matches(review.old.labels or {})
    return is_selected and not is_allowed and not is_manager(rule, review, ownership)


def _condition(_rules: Sequence[ProtectRule]) -> str:
    """CEL cannot recurse, so it looks at the text of the entries that this write made or changed."""
    is_deep = f"'%s'.format([mine.?fieldsV1.orValue({{}})]).contains({literal(nesting.CLOSING_RUN)})"
    is_fresh = any_of(
        f"{text_of('mine', 'manager')} == {FIELD_MANAGER}",
        f"!{OLD_ENTRIES}.exists(other, {agree('mine', 'other', 'manager', 'time')})",
        # A second write within one second keeps the entry's time.
        f"({FIELD_MANAGER} == '' && {text_of('mine', 'operation')} == 'Update' && !(mine in {OLD_ENTRIES}))",
    )
    return all_of(MAY_WRITE_MORE, exists(NEW_ENTRIES, "mine", all_of(is_fresh, is_deep)))


CHECK = Check(
    "nesting", "UPDATE", lambda settings: settings.policy.protect, _run, _condition, needs_protected_entry=True
)

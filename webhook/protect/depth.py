"""A write may not take a guarded object past the nesting limit: it could then no longer be reverted or inspected."""

from collections.abc import Collection, Sequence

import msgspec

from webhook.admission.cel import all_of, any_of, exists, literal
from webhook.admission.check import Check, Write
from webhook.admission.findings import Action, Finding
from webhook.admission.questions import Asking
from webhook.admission.target import selects_namespace
from webhook.admission.terms import FIELD_MANAGER, NEW_ENTRIES, OLD_ENTRIES, agree, text_of
from webhook.fields import nesting
from webhook.policy.rules import ProtectRule
from webhook.protect.ownership import Ownership
from webhook.protect.requester import is_managed_by, is_manager


def _run(write: Write, rules: Collection[ProtectRule]) -> Asking[list[Finding]]:
    review, settings = write.review, write.settings
    if not review.is_flattened:
        return []
    was_deep, is_deep = (nesting.MARKER.encode() in msgspec.json.encode(obj) for obj in review.objects)
    findings = {}
    for entry in review.old_entries.values() if is_deep and not was_deep else ():
        for rule in settings.policy.protecting(entry.manager, entry.subresource, review.resource, review.namespace):
            is_selected = rule in rules and (not rule.selector or rule.selector.matches(review.old.labels or {}))
            if (
                is_selected
                and not is_manager(rule, review, Ownership(review))
                and (yield from selects_namespace(rule, review.namespace))
            ):
                why = f'this write would nest the object more than {nesting.MAX_DEPTH} levels deep (rule "{rule.name}")'
                mode, forecast = settings.mode_of(rule), f"enforcing would deny it: {why}"
                findings[rule] = Finding(
                    rule.name,
                    mode,
                    Action.DENY,
                    entry.manager,
                    ["."],
                    notes=["nested too deeply"],
                    message=why,
                    forecast=forecast,
                )
    return list(findings.values())


def _condition(rules: Sequence[ProtectRule]) -> str:
    """CEL cannot recurse, so it looks at the text of the entries that this write made or refreshed."""
    is_fresh = any_of(
        f"{text_of('mine', 'manager')} == {FIELD_MANAGER}",
        f"!{OLD_ENTRIES}.exists(other, {agree('mine', 'other', 'manager', 'time')})",
    )
    is_deep = f"'%s'.format([mine.?fieldsV1.orValue({{}})]).contains({literal(nesting.CLOSING_RUN)})"
    is_outsiders = f"!{is_managed_by(rules).replace('entry.', 'mine.')}"
    return all_of(
        exists(OLD_ENTRIES, "entry", is_managed_by(rules)),
        exists(NEW_ENTRIES, "mine", all_of(is_outsiders, is_fresh, is_deep)),
    )


CHECK = Check("UPDATE", lambda settings: settings.policy.protect, _run, _condition)

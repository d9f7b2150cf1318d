"""A write may not take a guarded object past the nesting limit: it could then no longer be reverted or inspected."""

import msgspec

from webhook.admission.cel import all_of, any_of, exists, literal
from webhook.admission.check import Signal, needs_no_lookups
from webhook.admission.terms import IS_FRESH, MAY_WRITE_MORE, is_updater, text_of
from webhook.fields import nesting
from webhook.protect.check import Concern, OutsidersWrite, ProtectCheck
from webhook.protect.violation import Violation

# CEL cannot recurse, so it looks at the text of the entries that this write made or changed.
_IS_WRITTEN = any_of(
    f"{text_of('mine', 'manager')} == option",
    IS_FRESH,
    # A second write within one second keeps the entry's time.
    all_of("option == ''", is_updater("mine"), "!(mine in old)"),
)
_IS_DEEP = f"'%s'.format([mine.?fieldsV1.orValue({{}})]).contains({literal(nesting.CLOSING_RUN)})"
_NESTS_DEEPLY = Signal(all_of(MAY_WRITE_MORE, exists("new", "mine", all_of(_IS_WRITTEN, _IS_DEEP))))


@needs_no_lookups
def _too_deep(write: OutsidersWrite) -> list[Violation]:
    if not write.review.is_flattened:
        return []
    was_deep, is_deep = (nesting.MARKER.encode() in msgspec.json.encode(obj) for obj in write.review.objects)
    violations = []
    for rule, entry in dict(write.protected()).items() if is_deep and not was_deep else ():
        why = f'this write would nest the object more than {nesting.MAX_DEPTH} levels deep (rule "{rule.name}")'
        violation = Violation.on_object(rule, entry, "changes").noting("nested too deeply")
        violations.append(violation.but(message=why, forecast=f"enforcing would deny it: {why}"))
    return violations


CHECK = ProtectCheck("nesting", _too_deep, lambda _rule: True, Concern.OBJECT, signals=lambda _rule: [_NESTS_DEEPLY])

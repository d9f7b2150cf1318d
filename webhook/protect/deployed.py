"""Whether a protected manager deploys an object, in Python and in CEL. Setting a finalizer or a status is not that."""

from collections.abc import Collection, Iterator

from webhook.admission.cel import TRUE, all_of, any_of, exists
from webhook.admission.check import Write
from webhook.admission.terms import OLD_ENTRIES
from webhook.fields.entries import Entry
from webhook.policy.rules import ProtectRule
from webhook.protect.ownership import Ownership
from webhook.protect.requester import is_managed_by, is_manager

NOT_CONTENT = ("f:metadata", "f:status")
IS_CONTENT = "!(part in ['f:metadata','f:status'])"
"""CEL about `part`, a first step in an entry's fields."""


def deployers(
    write: Write, rules: Collection[ProtectRule], ownership: Ownership
) -> Iterator[tuple[ProtectRule, Entry]]:
    """For each rule under which the requester is an outsider, the entry of the manager that deploys the object."""
    review = write.review
    entries = [entry for entry in review.old_entries.values() if not entry.subresource]
    seen = set()
    for entry in sorted(entries, key=lambda entry: entry.operation):
        for rule in write.settings.policy.protecting(entry.manager, "", review.resource, review.namespace):
            if rule not in rules or rule in seen or is_manager(rule, review, ownership):
                continue
            # A Namespace is all metadata. So labels count too, from a deploy tool or from the only manager.
            has_marks = not entry.outline.get("f:metadata", {}).keys().isdisjoint(("f:labels", "f:annotations"))
            if entry.outline.keys() - NOT_CONTENT or (has_marks and (rule.preset or len(entries) == 1)):
                seen.add(rule)
                yield rule, entry


def is_deployed_under(rule: ProtectRule) -> str:
    is_alone = (
        TRUE if rule.preset else f"{OLD_ENTRIES}.all(other, has(other.subresource) || other.?manager == entry.?manager)"
    )
    has_marks = exists("entry.?fieldsV1[?'f:metadata'].orValue({})", "part", "part in ['f:labels','f:annotations']")
    deploys = any_of(exists("entry.?fieldsV1.orValue({})", "part", IS_CONTENT), all_of(has_marks, is_alone))
    return exists(OLD_ENTRIES, "entry", all_of(is_managed_by([rule]), "!has(entry.subresource)", deploys))

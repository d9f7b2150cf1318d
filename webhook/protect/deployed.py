"""Whether a protected manager deploys an object, in Python and in CEL. Setting a finalizer or a status is not that."""

from collections.abc import Collection, Iterable, Iterator

from webhook.admission.cel import TRUE, all_of, any_of, exists
from webhook.admission.check import Write
from webhook.admission.terms import OLD_ENTRIES
from webhook.fields.entries import Entry
from webhook.policy.protect import ProtectRule
from webhook.protect.judging import Tools
from webhook.protect.ownership import Ownership
from webhook.protect.protected import is_protected, protecting
from webhook.protect.requester import is_manager

NOT_CONTENT = ("f:metadata", "f:status")
IS_CONTENT = "!(part in ['f:metadata','f:status'])"
"""CEL about `part`, a first step in an entry's fields."""
HAS_CONTENT = exists("entry.?fieldsV1.orValue({})", "part", IS_CONTENT)
"""CEL about `entry`."""


def deployers(
    write: Write, rules: Collection[ProtectRule], ownership: Ownership, tools: Tools
) -> Iterator[tuple[ProtectRule, Entry]]:
    """For each rule under which the requester is an outsider, the entry of the manager that deploys the object."""
    review, seen = write.review, set()
    for entry in sorted(review.old_entries.values(), key=lambda entry: entry.operation):
        for rule in protecting(write, entry):
            is_due = rule in rules and rule not in seen and not is_manager(rule, review, ownership)
            # Anyone can add an entry under a name that the tool deploys nothing with. It must not hide the real one.
            if (
                is_due
                and deploys(rule, entry, review.old_entries.values())
                and (not rule.tool or tools[rule.tool].manages(review, review.old, rule, entry.manager))
            ):
                seen.add(rule)
                yield rule, entry


def deploys(rule: ProtectRule, entry: Entry, entries: Iterable[Entry]) -> bool:
    """A Namespace is all metadata. So labels count too, from a deploy tool or from the only manager."""
    has_marks = not entry.outline.get("f:metadata", {}).keys().isdisjoint(("f:labels", "f:annotations"))
    is_enough = has_marks and (rule.preset or sum(not each.subresource for each in entries) == 1)
    return not entry.subresource and bool(entry.outline.keys() - NOT_CONTENT or is_enough)


def among_deployers(body: str) -> str:
    """Lets `body` use `is_deployed_under`. `deploying` are the entries with content, labels or annotations."""
    has_marks = exists("entry.?fieldsV1[?'f:metadata'].orValue({})", "part", "part in ['f:labels','f:annotations']")
    is_deploying = all_of("has(entry.manager)", "!has(entry.subresource)", any_of(HAS_CONTENT, has_marks))
    return exists(f"[{OLD_ENTRIES}.filter(entry, {is_deploying})]", "deploying", body)


def is_deployed_under(rule: ProtectRule) -> str:
    is_alone = f"{OLD_ENTRIES}.all(other, has(other.subresource) || other.?manager == entry.?manager)"
    is_enough = TRUE if rule.preset else any_of(HAS_CONTENT, is_alone)
    return exists("deploying", "entry", all_of(*is_protected(rule), is_enough))

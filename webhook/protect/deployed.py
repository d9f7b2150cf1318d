"""Whether a protected manager deploys an object, in Python and in CEL. Setting a finalizer or a status is not that."""

from collections.abc import Iterable

from webhook.admission.cel import TRUE, all_of, any_of, exists
from webhook.admission.terms import OLD_ENTRIES
from webhook.fields.entries import Entry
from webhook.policy.protect import ProtectRule
from webhook.protect.protected import is_protected

NOT_CONTENT = ("f:metadata", "f:status")
IS_CONTENT = "!(part in ['f:metadata','f:status'])"
"""CEL about `part`, a first step in an entry's fields."""
HAS_CONTENT = exists("entry.?fieldsV1.orValue({})", "part", IS_CONTENT)
"""This and the next are CEL about `entry`."""
_HAS_MARKS = exists("entry.?fieldsV1[?'f:metadata'].orValue({})", "part", "part in ['f:labels','f:annotations']")
MAY_DEPLOY = all_of("!has(entry.subresource)", any_of(HAS_CONTENT, _HAS_MARKS))


def deploys(rule: ProtectRule, entry: Entry, entries: Iterable[Entry]) -> bool:
    """A Namespace is all metadata. So labels count too, from a deploy tool or from the only manager."""
    has_marks = not entry.outline.get("f:metadata", {}).keys().isdisjoint(("f:labels", "f:annotations"))
    is_enough = has_marks and (rule.preset or sum(not each.subresource for each in entries) == 1)
    return not entry.subresource and bool(entry.outline.keys() - NOT_CONTENT or is_enough)


def among_deployers(body: str) -> str:
    """Lets `body` use `is_deployed_under`. `deploying` are the entries with content, labels or annotations."""
    is_deploying = all_of("has(entry.manager)", MAY_DEPLOY)
    return exists(f"[{OLD_ENTRIES}.filter(entry, {is_deploying})]", "deploying", body)


def is_deployed_under(rule: ProtectRule) -> str:
    is_alone = f"{OLD_ENTRIES}.all(other, has(other.subresource) || other.?manager == entry.?manager)"
    is_enough = TRUE if rule.preset else any_of(HAS_CONTENT, is_alone)
    return exists("deploying", "entry", all_of(*is_protected(rule), is_enough))

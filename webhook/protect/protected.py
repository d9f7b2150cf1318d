"""Which of an object's entries a rule protects, in Python and in CEL. Every check asks here."""

from collections.abc import Callable, Sequence

from webhook.admission.cel import Terms, all_of, matches
from webhook.admission.check import Write
from webhook.admission.review import Metadata
from webhook.fields.entries import Entry
from webhook.policy.globs import Globs
from webhook.policy.protect import ProtectRule
from webhook.policy.rules import Policy


def rules_for(policy: Policy, resource: str, namespace: str, stored: Metadata, entry: Entry) -> Sequence[ProtectRule]:
    """The rules that protect the entry, on an object with this metadata."""
    return policy.naming(entry.manager, entry.subresource, resource, namespace)


def protecting(write: Write, entry: Entry, stored: Metadata | None = None) -> Sequence[ProtectRule]:
    """As `rules_for`, on the written object. A Scale has no metadata to speak of, so there pass the scaled object's."""
    review = write.review
    return rules_for(write.settings.policy, review.resource, review.namespace, stored or review.old, entry)


def is_protected(rule: ProtectRule) -> Terms:
    """CEL about `entry`, which has a manager."""
    return (matches("entry.manager", rule.managers),)


def is_managed_by(rules: Sequence[ProtectRule], test: Callable[[str, Globs], str] = matches) -> str:
    """CEL about `entry`. It is true wherever `is_protected` is for one of the rules, and shorter."""
    managers = Globs(pattern for rule in rules for pattern in rule.managers.patterns)
    return all_of("has(entry.manager)", test("entry.manager", managers))

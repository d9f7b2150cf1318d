"""When a write to `/status` must be seen. Labels, annotations and owner references can change through it."""

from collections.abc import Sequence

from webhook.admission.cel import FALSE, TRUE, all_of, any_of, any_of_many, exists, if_short, negate
from webhook.admission.terms import changes_metadata, is_among, reaches
from webhook.policy.protect import ProtectRule
from webhook.protect.protected import is_protected

_METADATA = ("labels", "annotations", "ownerReferences", "finalizers")


def condition(rules: Sequence[ProtectRule]) -> str:
    """A controller's status update ends at the first test."""
    cares = any_of(
        "!(entry in new)",
        changes_metadata("labels") if any(rule.selector for rule in rules) else FALSE,
        changes_metadata("ownerReferences"),
        TRUE if any(rule.guards_added_metadata for rule in rules) else FALSE,
    )
    by_rule = any_of_many((*is_protected(rule), *reaches(rule), negate(is_among(rule.writers))) for rule in rules)
    is_guarded = exists("old", "entry", all_of("has(entry.manager)", if_short(by_rule), cares))
    return all_of(any_of(*map(changes_metadata, _METADATA)), is_guarded)

"""What fails closed when a policy's exact condition is too long for the API server.

It may be wrong only on the side of passing: no fallback lets an outage block a tool's own write. All that it leaves out
is still judged, through a webhook that fails open.
"""

from collections.abc import Iterator, Sequence

from webhook.admission.cel import all_of, any_of_many, exists, negate
from webhook.admission.terms import is_among, is_updater, text_of
from webhook.policy.globs import Globs
from webhook.policy.presets import Protects
from webhook.policy.protect import ProtectRule
from webhook.policy.scope import Subjects
from webhook.protect.protected import is_managed_by, is_protected
from webhook.protect.requester import is_blocked_in_an_outage


def conditions(rules: Sequence[ProtectRule]) -> Iterator[str]:
    """Someone who is no rule's writer or companion takes a field from a protected entry. The best one comes first."""
    users = (pattern for rule in rules for pattern in (*rule.writers.users.patterns, *rule.companion_users.patterns))
    groups = (pattern for rule in rules for pattern in rule.writers.groups.patterns)
    is_stranger = negate(is_among(Subjects(Globs(users), Globs(groups))))
    # With no name, a change to an updater's entry may be that updater's own.
    is_taken = all_of(
        "has(entry.manager)",
        f"(option == '' ? !({is_updater('entry')}) : entry.manager != option)",
        f"{text_of('entry', 'subresource')} == ''",
        "!(entry in new)",
    )
    rules = [rule for rule in rules if "changes" in rule.guards and rule.protects is not Protects.REPLICAS]
    for by_rule in (
        any_of_many((*is_protected(rule), *is_blocked_in_an_outage(rule)) for rule in rules),
        is_managed_by(rules),
    ):
        yield all_of(is_stranger, exists("old", "entry", all_of(is_taken, by_rule)))

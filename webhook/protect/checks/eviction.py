"""`guards: [deletes]`: an eviction removes a Pod with no delete. It is recorded, and never stopped."""

from collections.abc import Sequence

from webhook.admission.cel import any_of_many, if_short, negate
from webhook.admission.lookups import Lookups
from webhook.admission.target import read_target
from webhook.admission.terms import is_among, reaches
from webhook.admission.verdict import Job
from webhook.policy.protect import ProtectRule
from webhook.protect.check import Concern, OutsidersWrite, ProtectCheck
from webhook.protect.violation import Violation

_WHY = "an eviction is never stopped, so that a node can be drained"


def _eviction(write: OutsidersWrite) -> Lookups[list[Violation]]:
    review = write.review
    # `kubectl drain --dry-run=server` says so in the Eviction, and not in the request.
    if not write.rules() or (review.objects[1].get("deleteOptions") or {}).get("dryRun"):
        return []
    target = yield from read_target(review)
    deployers = write.deployers(target.stored).items()
    return [Violation.on_object(rule, entry).but(notes=(_WHY,), never_stops=True) for rule, entry in deployers]


def _condition(rules: Sequence[ProtectRule]) -> str:
    """An Eviction shows nothing of its Pod."""
    return if_short(any_of_many((*reaches(rule), negate(is_among(rule.writers))) for rule in rules))


CHECK = ProtectCheck(
    "eviction",
    _eviction,
    lambda rule: "deletes" in rule.guards and rule.reaches_resource("pods"),
    Concern.OBJECT,
    "CREATE",
    subresources=("eviction",),
    asks_tool=True,
    condition=_condition,
    job=Job.EVICT,
)

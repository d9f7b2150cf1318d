"""`guards: [deletes]`: an outsider deletes an object that a protected manager deploys."""

from collections.abc import Sequence

from webhook.admission.cel import FALSE, any_of_many
from webhook.admission.lookups import Found, Lookups, ReadObject
from webhook.admission.review import metadata_of
from webhook.admission.verdict import Job
from webhook.policy.protect import ProtectRule
from webhook.protect.check import Concern, OutsidersWrite, ProtectCheck, guarding
from webhook.protect.deployed import among_deployers, is_deployed_under
from webhook.protect.requester import is_outsider_in_scope
from webhook.protect.violation import Violation


def _deletion(write: OutsidersWrite) -> Lookups[list[Violation]]:
    violations = [Violation.on_object(rule, entry) for rule, entry in write.deployers().items()]
    if violations and write.review.namespace:
        namespace = yield ReadObject("", "namespaces", "", write.review.namespace, "v1")
        if isinstance(namespace, Found) and metadata_of(namespace.value).deletion_timestamp:
            return []
    return violations


def _condition(rules: Sequence[ProtectRule]) -> str:
    by_rule = ((is_deployed_under(rule), *is_outsider_in_scope(rule, FALSE)) for rule in rules)
    return among_deployers(any_of_many(by_rule))


CHECK = ProtectCheck(
    "delete",
    _deletion,
    guarding("deletes"),
    Concern.OBJECT,
    "DELETE",
    asks_tool=True,
    condition=_condition,
    job=Job.ENFORCE,
)

"""`guards: [deletes]`: an outsider gives an object an owner, so that the garbage collector can delete it."""

from collections.abc import Sequence

from webhook.admission.cel import all_of, any_of_many
from webhook.admission.check import needs_no_lookups
from webhook.admission.findings import Conflict
from webhook.admission.review import Metadata
from webhook.admission.verdict import Job
from webhook.policy.protect import ProtectRule
from webhook.protect.check import Concern, OutsidersWrite, ProtectCheck, guarding
from webhook.protect.conditions.signals import CHANGES_OWNERS
from webhook.protect.deployed import among_deployers, is_deployed_under
from webhook.protect.parents import REFERENCES
from webhook.protect.requester import is_blocked_in_an_outage
from webhook.protect.violation import Violation

_COLLECTED = "the garbage collector deletes the object when its owners are gone, and fieldguard cannot stop that"


def _owners_of(metadata: Metadata) -> set[tuple[str, ...]]:
    return {(each.api_version, each.kind, each.name, each.uid) for each in metadata.owner_references or ()}


@needs_no_lookups
def _new_owner(write: OutsidersWrite) -> list[Violation]:
    before, after = _owners_of(write.review.old), _owners_of(write.review.new)
    # An object lives while any of its owners does, so one more beside those that it had changes nothing.
    if not after or (before and before <= after):
        return []
    return [
        Violation.of(rule, [Conflict(entry, REFERENCES, None)], "deletes").but(
            notes=(_COLLECTED,),
            instead_of_deleting="leave its owner references as they are",
            never_stops=write.review.is_by_service_account,  # Many controllers adopt what was deployed for them.
        )
        for rule, entry in write.deployers().items()
    ]


def _condition(rules: Sequence[ProtectRule]) -> str:
    by_rule = any_of_many((is_deployed_under(rule), *is_blocked_in_an_outage(rule)) for rule in rules)
    return all_of("has(object.metadata.ownerReferences)", CHANGES_OWNERS.test, among_deployers(by_rule))


CHECK = ProtectCheck(
    "new-owner",
    _new_owner,
    guarding("deletes"),
    Concern.MARKS,
    subresources=("", "status"),
    asks_tool=True,
    signals=lambda _rule: [CHANGES_OWNERS],
    condition=_condition,
    job=Job.ENFORCE,
)

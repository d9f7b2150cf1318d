"""The main check: an outsider takes a protected manager's fields."""

from webhook.admission.check import needs_no_lookups
from webhook.admission.findings import Conflict
from webhook.admission.verdict import Job
from webhook.fields.values import same
from webhook.policy.protect import ProtectRule, Trusts
from webhook.protect.check import OutsidersWrite, ProtectCheck, guarding
from webhook.protect.conditions import theft
from webhook.protect.violation import Violation


@needs_no_lookups
def _taken_fields(write: OutsidersWrite) -> list[Violation]:
    review = write.review
    taken: dict[tuple[ProtectRule, str], list[Conflict]] = {}
    for rule, entry in write.protected():
        conflicts = write.ownership.taken_from(entry, name_may_be_borrowed=rule.trusts is not Trusts.NAME)
        if review.subresource == "status" and not rule.guards_status:
            conflicts = [
                each for each in conflicts if each.path[0] == "f:metadata" and not same(*review.values(each.path))
            ]
        if conflicts:
            taken.setdefault((rule, entry.manager), []).extend(conflicts)
    return [Violation.of(rule, conflicts) for (rule, _), conflicts in taken.items()]


CHECK = ProtectCheck(
    "theft",
    _taken_fields,
    guarding("changes"),
    subresources=("scale", "", "resize", "status"),
    asks_tool=True,
    condition=theft.condition,
    job=Job.ENFORCE,
    may_revert=True,
)

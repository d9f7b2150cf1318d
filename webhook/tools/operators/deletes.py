"""Someone deletes an operator's child, under a rule that does not guard deletes. It only warns, so it fails open."""

from collections.abc import Sequence

from webhook.admission.cel import all_of
from webhook.admission.lookups import Lookups
from webhook.admission.verdict import Job
from webhook.policy.protect import ProtectRule
from webhook.protect.check import Concern, OutsidersWrite, ProtectCheck
from webhook.protect.checks import deletes
from webhook.protect.violation import Violation


def _deletion(write: OutsidersWrite) -> Lookups[Sequence[Violation]]:
    return [] if write.review.resource == "pods" else (yield from deletes.CHECK.detect(write))


def _condition(rules: Sequence[ProtectRule]) -> str:
    assert deletes.CHECK.condition
    return all_of("resource != 'pods'", deletes.CHECK.condition(rules))


CHECK = ProtectCheck(
    "child-delete",
    _deletion,
    lambda rule: rule.warns_of_deletes,
    Concern.OBJECT,
    "DELETE",
    asks_tool=True,
    condition=_condition,
    job=Job.ADVISE,
)

"""`guards: [deletes]`: a namespace or a CRD takes its objects with it, with no delete that we could stop.

It only warns, as telling whether a guarded object is inside would take a list of every type.
"""

from collections.abc import Sequence

from webhook.admission.cel import all_of, any_of_many, if_short, matches, negate
from webhook.admission.check import needs_no_lookups
from webhook.admission.findings import Action
from webhook.admission.terms import is_among
from webhook.fields.entries import Entry
from webhook.policy.globs import Globs
from webhook.policy.protect import ProtectRule
from webhook.policy.resources import CRDS
from webhook.protect.check import Concern, OutsidersWrite, ProtectCheck, guarding
from webhook.protect.violation import Violation

_CONTAINERS = Globs(["namespaces", CRDS])


@needs_no_lookups
def _container_deletion(write: OutsidersWrite) -> list[Violation]:
    review, violations = write.review, []
    for rule in write.rules() if review.resource in _CONTAINERS else ():
        why = f'{review.resource}/{review.name} takes its objects with it, and rule "{rule.name}" may guard some'
        violation = Violation.on_object(rule, Entry("")).but(message=why, forecast=why)
        violations.append(violation.passing(Action.WAIVE, "it takes its objects with it, and some may be guarded"))
    return violations


def _condition(rules: Sequence[ProtectRule]) -> str:
    is_outsider = any_of_many((negate(is_among(rule.writers)),) for rule in rules)
    return all_of(matches("resource", _CONTAINERS), if_short(is_outsider))


CHECK = ProtectCheck(
    "container-delete",
    _container_deletion,
    guarding("deletes"),
    Concern.CONTENTS,
    "DELETE",
    resources=lambda _rule: _CONTAINERS,
    condition=_condition,
)

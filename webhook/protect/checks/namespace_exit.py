"""A write that takes a namespace out of a rule's `namespaceSelector` passes, but not in silence."""

from collections.abc import Sequence

from webhook.admission.cel import all_of, any_of_many, if_short, negate
from webhook.admission.check import needs_no_lookups
from webhook.admission.findings import Action
from webhook.admission.terms import changes_metadata, is_among, selects
from webhook.admission.verdict import Job
from webhook.fields.entries import Entry
from webhook.policy.globs import Globs
from webhook.policy.protect import ProtectRule
from webhook.protect.check import Concern, OutsidersWrite, ProtectCheck
from webhook.protect.checks.selector_exit import labels_that_leave
from webhook.protect.violation import Violation

_WHY = "the namespace leaves the rule's namespaceSelector, so what is in it is no longer guarded"


@needs_no_lookups
def _namespace_exit(write: OutsidersWrite) -> list[Violation]:
    review = write.review
    return [
        Violation.at(rule, Entry(""), paths).passing(Action.WAIVE, _WHY)
        for rule in (write.rules() if review.resource == "namespaces" else ())
        if rule.namespace_selector
        and (paths := labels_that_leave(rule.namespace_selector, review.old.labels or {}, review.new.labels or {}))
    ]


def _condition(rules: Sequence[ProtectRule]) -> str:
    leaves = (
        (
            selects(rule.namespace_selector),
            negate(selects(rule.namespace_selector, "object")),
            negate(is_among(rule.writers)),
        )
        for rule in rules
    )
    return all_of(changes_metadata("labels"), if_short(any_of_many(leaves)))


CHECK = ProtectCheck(
    "namespace-exit",
    _namespace_exit,
    lambda rule: rule.namespace_selector,
    Concern.CONTENTS,
    resources=lambda _rule: Globs(["namespaces"]),
    subresources=("", "status", "finalize"),  # Labels last through each of these.
    condition=_condition,
    job=Job.RELABEL,
)

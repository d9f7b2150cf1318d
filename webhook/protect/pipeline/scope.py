"""Whether the object is one of the rule's, by its owners, its labels and its namespace's labels."""

from webhook.admission.findings import Action
from webhook.admission.lookups import Failed, Lookups
from webhook.admission.target import Target, selects_namespace
from webhook.admission.verdict import Settings
from webhook.policy.exemptions import KUBE_SYSTEM
from webhook.protect.protected import fits_owners
from webhook.protect.violation import Violation


def narrowed(violation: Violation, target: Target, settings: Settings) -> Lookups[Violation]:
    """With no conflicts left if it is not. This is the one place that deals with a failed look-up of these."""
    rule, review = violation.rule, target.review
    if not target.unreadable and not (
        fits_owners(rule, review.resource, target.stored, violation.conflicts[0].entry)
        and (rule.selector is None or rule.selector.matches(target.stored.labels or {}))
    ):
        return violation.but(conflicts=[])
    selected = yield from selects_namespace(rule, review.namespace)
    if not selected:
        return violation.but(conflicts=[])
    if rule.parents is not None and target.unreadable:
        return violation.passing(Action.WAIVE, f"it may have a parent, but {target.unreadable}")
    unknown = selected.reason if isinstance(selected, Failed) else rule.selector and target.unreadable
    fails_closed = settings.policy.fails_closed and review.namespace != KUBE_SYSTEM
    if unknown and not rule.preset and not fails_closed:
        # The object may not be the rule's at all, so the failure policy decides.
        return violation.but(only_warns=f"not enforced, as the rule's selector could not be checked: {unknown}")
    failure = unknown or target.unreadable
    return violation.noting(f"protection stays, as a look-up failed: {failure}") if failure else violation

"""The one place where cases become a denial, a revert, warnings and findings."""

from webhook.admission import messages
from webhook.admission.findings import Finding, outcome_of
from webhook.admission.review import Review
from webhook.admission.verdict import Verdict
from webhook.fields.paths import render_all
from webhook.protect.objection import Case
from webhook.protect.ownership import Ownership, Take
from webhook.protect.revert.entries import Reverted, revert
from webhook.protect.revert.values import Irreversible
from webhook.protect.theft import Charges


def apply_modes(review: Review, ownership: Ownership, charges: Charges, verdict: Verdict) -> Reverted | None:
    """Deny beats revert beats warn beats audit."""
    unreported = _set_aside_discarded(review, charges)
    cases = charges.cases
    enforced = [case for case in cases if case.mode == "enforce"]

    def attempt(group: list[Case], takes: list[Take]) -> Reverted | None:
        reverting = [case for case in group if case.action == "revert"]
        if not reverting and not takes:
            return None
        takes = takes + [take for case in reverting for take in case.takes]
        if not any(case.action == "deny" for case in group):
            try:
                return revert(review, ownership, charges, takes)
            except Irreversible as why:
                for case in reverting:
                    case.notes.append(f"it cannot be reverted, because {why}")
        for case in reverting:
            case.action = "deny"
        return None

    reverted = attempt(enforced, unreported)
    if len(enforced) < len(cases):
        attempt([case for case in cases if case.mode != "enforce"], [])

    denied = []
    for case in cases:
        fields = render_all(map(charges.shown, case.takes))
        outcome = outcome_of(case.action, case.mode)
        verdict.findings.append(Finding(case.rule.name, case.mode, outcome, case.owner, fields, "; ".join(case.notes)))
        if outcome == "denied":
            denied.append((case, fields))
        elif case.mode != "audit":
            verdict.warnings += messages.warnings(case, fields)
    if denied:
        verdict.denial = messages.denial(review, denied)
    return reverted


def _set_aside_discarded(review: Review, charges: Charges) -> list[Take]:
    """A custom resource discards metadata sent through `/status`, yet moves its ownership.

    Nothing that the requester did will be stored, so there is nothing to report: the ownership just goes back.
    """
    if review.subresource != "status" or not review.is_custom:
        return []
    aside = []
    for case in charges.cases:
        if case.mode == "enforce":
            aside += [take for take in case.takes if take.path[0] != "f:status"]
        case.takes = [take for take in case.takes if take.path[0] == "f:status"]
    charges.cases = [case for case in charges.cases if case.takes]
    return aside

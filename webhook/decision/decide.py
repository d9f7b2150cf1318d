"""From a review to a verdict. The server and the command line both come through here."""

from collections.abc import Set

from webhook.admission import patches
from webhook.admission.questions import Asking
from webhook.admission.review import Review
from webhook.admission.verdict import Job, Settings, Verdict
from webhook.decision.modes import apply_modes
from webhook.inherit.copying import inherit
from webhook.protect.ownership import Ownership
from webhook.protect.scale import keep_updaters
from webhook.protect.theft import find_charges, is_exempt
from webhook.tools.flux_sweep import preserve


def decide(review: Review, settings: Settings, jobs: Set[Job], now: float) -> Asking[Verdict]:
    verdict = Verdict(labels=review.new.labels)
    if review.operation not in ("CREATE", "UPDATE") or review.preview == "bypass":
        return verdict
    if review.operation == "UPDATE" and not is_exempt(review, settings):
        yield from _protect(review, settings, jobs, now, verdict)
    if verdict.denial is None and settings.policy.inherit:
        yield from inherit(review, settings, jobs, verdict)
    return verdict


def _protect(review: Review, settings: Settings, jobs: Set[Job], now: float, verdict: Verdict) -> Asking[None]:
    ownership = Ownership(review)
    entries = incoming = review.new.managed_fields or []
    charges = yield from find_charges(review, settings, jobs, ownership, verdict, now)
    if charges is not None:
        if review.subresource == "scale":
            verdict.subject = (charges.subject.kind, charges.subject.stored.uid)
        reverted = apply_modes(review, ownership, charges, verdict)
        if verdict.denial is not None:
            return
        if reverted is not None:
            verdict.patch += patches.between(review.objects[1], reverted.values)
            verdict.labels = reverted.values["metadata"].get("labels")
            entries = reverted.entries
    if settings.policy.has_flux and Job.ADVISE in jobs:
        entries = yield from preserve(review, settings, entries, verdict)
    if review.subresource == "scale" and Job.ADVISE in jobs:
        entries = yield from keep_updaters(review, settings, entries)
    if entries is not incoming:
        verdict.patch += patches.of_entries(incoming, entries)

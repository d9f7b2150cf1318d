"""A new Job keeps the labels that it would have shown.

The API server gives a Job with no labels those of its Pod template, to which it adds `job-name` after admission. It no
longer does so once a webhook has left the Job with labels of its own.
"""

from webhook.admission.findings import AddMetadata, RemoveMetadata
from webhook.admission.review import Review
from webhook.inherit.maps import LABELS
from webhook.inherit.selection import Obstacle

_NAME_LABELS = ("job-name", "batch.kubernetes.io/job-name")

NO_NAME_YET = Obstacle("a Job with a generated name and no labels of its own would lose job-name; backfill can add it")


def shows_template_labels(review: Review) -> bool:
    """Defaults are applied before admission, so labels that equal the template's may be the template's."""
    if review.resource != "jobs.batch":
        return False
    spec, labels = review.specs[1].get("spec") or {}, LABELS.of(review.new)
    if labels and not review.new.name:
        return False  # The API server copies an object before it generates a name, so this one gets no `job-name`.
    is_applied = LABELS.keys_owned_by(entry for entry in review.new.managed_fields or () if entry.operation == "Apply")
    template = ((spec.get("template") or {}).get("metadata") or {}).get("labels") or {}
    return labels == template and not is_applied and not spec.get("manualSelector")


def keeping_labels(review: Review, inherits_a_label: bool) -> AddMetadata | RemoveMetadata:
    """The edit to make beside ours, for a Job that `shows_template_labels`."""
    if inherits_a_label:
        return AddMetadata(LABELS.name, dict.fromkeys(_NAME_LABELS, review.new.name))
    # With none left, the Job gets the template's again.
    return RemoveMetadata(LABELS.name, list(LABELS.of(review.new)))

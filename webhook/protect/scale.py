"""What is odd about `/scale`: it shows every owner of replicas as `autoscaling/v1`.

An updater's identity includes its API version. So when the API server copies such an entry back to the scaled object,
it adds a second entry beside the real one, and at the next write drops it, with the claim on replicas. That happens to
a revert, and also, with no webhook at all, to a scale to the same number. Entries must go back in their own version.
"""

import msgspec

from webhook.admission.questions import Asking, Found, ReadObject
from webhook.admission.review import Review
from webhook.admission.verdict import Settings
from webhook.fields import sets
from webhook.fields.entries import Entry
from webhook.fields.paths import REPLICAS, Path
from webhook.protect.objection import read_subject


def read_replicas_path(review: Review) -> Asking[Path]:
    """Where a custom resource keeps what its Scale calls `.spec.replicas`."""
    if not review.is_custom:
        return REPLICAS
    answer = yield ReadObject("apiextensions.k8s.io", "customresourcedefinitions", "", review.resource, "v1", True)
    versions = answer.value["spec"]["versions"] if isinstance(answer, Found) else []
    for version in versions:
        if version["name"] == review.version and (scale := version.get("subresources", {}).get("scale")):
            return tuple(f"f:{name}" for name in scale["specReplicasPath"].split(".")[1:])
    return REPLICAS


def in_parents_versions(review: Review, entries: list[Entry], parents: list[Entry], replicas: Path) -> list[Entry]:
    restored = {}
    for entry in entries:
        alike = [parent for parent in parents if parent.identity[:3] == entry.identity[:3]]
        owning = [parent for parent in alike if sets.contains(parent.fields, replicas)] or alike[-1:]
        versions = [parent.api_version for parent in owning] or [review.api_version]
        for version in versions if entry.operation == "Update" else [entry.api_version]:
            relabelled = msgspec.structs.replace(entry, api_version=version)
            restored[relabelled.identity] = relabelled
    return list(restored.values())


def keep_updaters(review: Review, settings: Settings, entries: list[Entry]) -> Asking[list[Entry]]:
    """Returns `entries`, such that a scale that takes nothing from a protected updater also loses it nothing."""
    if not any(
        settings.mode_of(rule) == "enforce"
        for entry in review.old_entries.values()
        if entry.operation == "Update" and not entry.subresource and entry in entries
        for rule in settings.policy.protecting(entry.manager, "", review.resource, review.namespace)
    ):
        return entries
    subject = yield from read_subject(review)
    replicas = yield from read_replicas_path(review)
    return in_parents_versions(review, entries, subject.stored.managed_fields or [], replicas)

"""What is odd about `/scale`: it shows every owner of replicas as `autoscaling/v1`.

An updater's identity includes its API version. So when the API server copies such an entry back to the scaled object,
it adds a second entry beside the real one, and at the next write drops it, with the claim on replicas. That happens to
a revert, and also, with no webhook at all, to a scale to the same number. Entries must go back in their own version.
"""

from msgspec.structs import replace

from webhook.admission.target import Target
from webhook.fields import sets
from webhook.fields.entries import Entry
from webhook.fields.paths import REPLICAS
from webhook.policy.globs import Globs
from webhook.policy.resources import BUILT_IN, SCALABLE


def scalable(resources: Globs) -> Globs:
    """Without the built-in resources that have no `/scale`."""
    return Globs(name for name in resources.patterns if name not in BUILT_IN - SCALABLE)


def in_parents_versions(target: Target, entries: list[Entry]) -> list[Entry]:
    parents, replicas = target.stored.managed_fields or [], target.replicas or REPLICAS
    restored = {}
    for entry in entries:
        alike = [parent for parent in parents if parent.identity[:3] == entry.identity[:3]]
        owning = [parent for parent in alike if sets.contains(parent.fields, replicas)] or alike[-1:]
        versions = [parent.api_version for parent in owning] or [target.review.api_version]
        for version in versions if entry.operation == "Update" else [entry.api_version]:
            relabelled = replace(entry, api_version=version)
            restored[relabelled.identity] = relabelled
    return list(restored.values())

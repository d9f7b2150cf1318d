"""What is odd about `/scale`: it shows every owner of replicas as `autoscaling/v1`.

An updater's identity includes its API version. So when the API server copies such an entry back to the scaled object,
it adds a second entry beside the real one, and at the next write drops it, with the claim on replicas. That happens to
a revert, and also, with no webhook at all, to a scale to the same number. Entries must go back in their own version.
"""

from collections.abc import Collection, Sequence

import msgspec

from webhook.admission.cel import all_of, exists
from webhook.admission.check import Check, Watched, Write
from webhook.admission.findings import Action, Finding, SetOwners
from webhook.admission.questions import Asking, Found, ReadObject
from webhook.admission.review import Review
from webhook.admission.target import read_target
from webhook.admission.terms import (
    NEW_ENTRIES,
    OLD_ENTRIES,
    SUBRESOURCE,
    text_of,
)
from webhook.admission.verdict import Settings
from webhook.fields import sets
from webhook.fields.entries import Entry
from webhook.fields.paths import REPLICAS, Path
from webhook.policy.globs import Globs
from webhook.policy.resources import BUILT_IN
from webhook.policy.rules import ProtectRule
from webhook.protect.theft_condition import is_managed_by

_SCALABLE = frozenset({"deployments.apps", "replicasets.apps", "statefulsets.apps", "replicationcontrollers"})


def scale_subresource(rule: ProtectRule) -> Watched:
    return [(Globs(name for name in rule.resources.patterns if name not in BUILT_IN - _SCALABLE), "scale")]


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


def _enforcing(settings: Settings) -> list[ProtectRule]:
    return [rule for rule in settings.policy.protect if settings.mode_of(rule) == "enforce" and not rule.only_through]


def _keep_updaters(write: Write, rules: Collection[ProtectRule]) -> Asking[list[Finding]]:
    review = write.review
    at_risk = [
        (rule, entry)
        for entry in review.old_entries.values()
        if review.subresource == "scale"
        and entry.operation == "Update"
        and not entry.subresource
        and entry in write.entries
        for rule in write.settings.policy.protecting(entry.manager, "", review.resource, review.namespace)
        if rule in rules
    ]
    if not at_risk:
        return []
    target = yield from read_target(review)
    replicas = yield from read_replicas_path(review)
    entries = in_parents_versions(review, write.entries, target.stored.managed_fields or [], replicas)
    rule, entry = at_risk[0]
    return [Finding(rule.name, "enforce", Action.REPAIR, entry.manager, edit=SetOwners(entries))]


def _scale_to_the_same(rules: Sequence[ProtectRule]) -> str:
    updater = f"{text_of('e', 'operation')} == 'Update' && !has(e.subresource) && e in {NEW_ENTRIES}"
    return all_of(f"{SUBRESOURCE} == 'scale'", exists(OLD_ENTRIES, "e", all_of(is_managed_by(rules), updater)))


KEEP_UPDATERS = Check("UPDATE", _enforcing, _keep_updaters, _scale_to_the_same, watches=scale_subresource)
"""A scale that takes nothing from a protected updater must not lose it anything either."""

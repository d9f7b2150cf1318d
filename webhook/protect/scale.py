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
from webhook.admission.questions import Asking
from webhook.admission.target import Target, read_target
from webhook.admission.terms import (
    NEW_ENTRIES,
    OLD_ENTRIES,
    SUBRESOURCE,
    text_of,
)
from webhook.admission.verdict import Settings
from webhook.fields import sets
from webhook.fields.entries import Entry
from webhook.fields.paths import REPLICAS
from webhook.policy.globs import Globs
from webhook.policy.protect import ProtectRule
from webhook.policy.resources import BUILT_IN, SCALABLE
from webhook.protect.protected import fits_owners, is_managed_by, protecting


def scale_subresource(rule: ProtectRule) -> Watched:
    return [(Globs(name for name in rule.resources.patterns if name not in BUILT_IN - SCALABLE), "scale")]


def in_parents_versions(target: Target, entries: list[Entry]) -> list[Entry]:
    parents, replicas = target.stored.managed_fields or [], target.replicas or REPLICAS
    restored = {}
    for entry in entries:
        alike = [parent for parent in parents if parent.identity[:3] == entry.identity[:3]]
        owning = [parent for parent in alike if sets.contains(parent.fields, replicas)] or alike[-1:]
        versions = [parent.api_version for parent in owning] or [target.review.api_version]
        for version in versions if entry.operation == "Update" else [entry.api_version]:
            relabelled = msgspec.structs.replace(entry, api_version=version)
            restored[relabelled.identity] = relabelled
    return list(restored.values())


def enforcing_on_objects(settings: Settings) -> list[ProtectRule]:
    return [
        rule
        for rule in settings.policy.guarding("changes")
        if settings.mode_of(rule) == "enforce" and not rule.only_through
    ]


def _keep_updaters(write: Write, rules: Collection[ProtectRule]) -> Asking[list[Finding]]:
    review = write.review
    at_risk = [
        (rule, entry)
        for entry in review.old_entries.values()
        if review.subresource == "scale"
        and entry.operation == "Update"
        and not entry.subresource
        and entry in write.entries
        for rule in protecting(write, entry)
        if rule in rules
    ]
    if not at_risk:
        return []
    target = yield from read_target(review)
    at_risk = [(rule, entry) for rule, entry in at_risk if fits_owners(rule, review.resource, target.stored, entry)]
    if not at_risk:
        return []
    entries, (rule, entry) = in_parents_versions(target, write.entries), at_risk[0]
    return [Finding(rule.name, "enforce", Action.REPAIR, entry.manager, edit=SetOwners(entries))]


def _scale_to_the_same(rules: Sequence[ProtectRule]) -> str:
    updater = f"{text_of('entry', 'operation')} == 'Update' && !has(entry.subresource) && entry in {NEW_ENTRIES}"
    return all_of(f"{SUBRESOURCE} == 'scale'", exists(OLD_ENTRIES, "entry", all_of(is_managed_by(rules), updater)))


KEEP_UPDATERS = Check(
    "same-scale", "UPDATE", enforcing_on_objects, _keep_updaters, _scale_to_the_same, watches=scale_subresource
)
"""A scale that takes nothing from a protected updater must not lose it anything either."""

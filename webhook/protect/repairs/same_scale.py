"""A scale that takes nothing from a protected updater must not lose it anything either. See `protect/scale.py`."""

from collections.abc import Collection, Sequence

from webhook.admission.cel import all_of, exists
from webhook.admission.check import Check, Write
from webhook.admission.findings import Action, Finding, SetOwners
from webhook.admission.lookups import Lookups
from webhook.admission.target import read_target
from webhook.admission.terms import (
    is_updater,
)
from webhook.admission.verdict import Settings
from webhook.policy.presets import Protects
from webhook.policy.protect import ProtectRule
from webhook.protect.protected import fits_owners, protecting
from webhook.protect.scale import in_parents_versions, scalable


def _enforcing_on_objects(settings: Settings) -> list[ProtectRule]:
    rules = (rule for rule in settings.policy.guarding("changes") if rule.protects is not Protects.REPLICAS)
    return [rule for rule in rules if settings.mode_of(rule) == "enforce"]


def _keep_updaters(write: Write, rules: Collection[ProtectRule]) -> Lookups[list[Finding]]:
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


def _condition(_rules: Sequence[ProtectRule]) -> str:
    is_at_risk = all_of(is_updater("entry"), "!has(entry.subresource)", "entry in new")
    return all_of("subresource == 'scale'", exists("guarded", "entry", is_at_risk))


CHECK = Check(
    "same-scale",
    "UPDATE",
    _enforcing_on_objects,
    _keep_updaters,
    _condition,
    watches=lambda rule: [(scalable(rule.resources), "scale")],
)

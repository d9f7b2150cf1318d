"""What an update of a child gets: the inherited keys that it drops, and under `follow` those that it lacks."""

from collections.abc import Mapping, Sequence

from webhook.admission.lookups import Lookups
from webhook.admission.review import Metadata
from webhook.inherit import record
from webhook.inherit.copying import Inheritance, Supply, inheritances
from webhook.inherit.maps import LABELS, MetadataMap
from webhook.inherit.origins import Origin, origins
from webhook.inherit.outliving import has_outlived
from webhook.inherit.parents import Child
from webhook.inherit.selection import obstacles, obstacles_to_restoring
from webhook.policy.inherit import InheritRule

AS_STORED = "the stored object"
"""Stands for the ancestor of a value that is only put back."""


def due_on_update(
    rules: Sequence[InheritRule], target: MetadataMap, child: Child, current: Mapping[str, str], old: Metadata
) -> Lookups[list[Inheritance]]:
    stored = target.of(old)
    if dropped := stored.keys() - current.keys():
        dropped -= target.keys_owned_by(old.managed_fields)
    found = yield from inheritances(rules, target, child, current, current.keys(), dropped)
    by_key = origins(target, old, sorted(dropped)) if dropped else {}
    restorable = {key: stored[key] for key, origin in by_key.items() if origin is not Origin.OWN}
    for key, value in restorable.items():
        naming = [each for each in found if key in each.keys and key not in each.left_out]
        if naming := [each for each in naming if each.is_enforced] or naming:
            giver = next((each for each in naming if key in each.supplied), naming[0])
            if (supply := giver.supplied.get(key)) and supply.value == value:
                # The record may name a parent that is gone, and must go on doing so.
                giver.supplied[key] = supply._replace(source=None) if by_key[key] is Origin.INHERITED else supply
            elif (yield from _keeps(child, old, key, by_key[key], naming, supply)):
                giver.supplied[key] = Supply(value, AS_STORED)
    for each in found if target is LABELS else ():
        yield from _move_nothing(each, child, current, restorable, stored)
        current = {**current, **each.values} if each.is_enforced else current
    return found


def _keeps(
    child: Child, old: Metadata, key: str, origin: Origin, naming: Sequence[Inheritance], supply: Supply | None
) -> Lookups[bool]:
    """Whether a dropped key gets its stored value back, as its parent is gone or cannot be read."""
    if supply is None and any(each.is_cut_short for each in naming):
        return True
    if supply is None and origin is Origin.UNKNOWN:
        return False
    recorded = record.sources_of(old, naming[0].target, [key]).get(key)
    return (yield from has_outlived(child, [each.rule for each in naming], recorded, supply))


def _move_nothing(
    each: Inheritance, child: Child, labels: Mapping[str, str], restorable: Mapping[str, str], stored: Mapping[str, str]
) -> Lookups[None]:
    restored = {key: value for key, value in restorable.items() if key in each.supplied}
    each.leave_out((yield from obstacles_to_restoring(child, labels, restored, stored)))
    restored = {key: value for key, value in restored.items() if key in each.supplied}
    changes = {key: value for key, value in each.values.items() if restored.get(key) != value}
    may_reselect = changes.keys() if each.rule.reselects else frozenset()
    each.leave_out((yield from obstacles(child, {**labels, **restored}, changes, may_reselect)))
    each.supplied |= {key: Supply(value, AS_STORED) for key, value in restored.items() if key not in each.supplied}

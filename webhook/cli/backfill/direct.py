"""Carries out a plan with no help from the webhook, which takes two writes.

An inherited key has no owner, and a client cannot set one without becoming its owner. So the first write sets the
values, and the plan for the object then asks for a second, which ends that ownership.
"""

from msgspec.structs import replace

from webhook.fields.entries import to_json
from webhook.inherit import record
from webhook.inherit.maps import ANNOTATIONS, MAPS, edited
from webhook.inherit.parents import Child
from webhook.inherit.plan import SyncPlan
from webhook.kube.client import Object


def next_patch(child: Child, api_version: str, plan: SyncPlan) -> Object:
    """A merge patch of the object's metadata."""
    stored = child.metadata
    changes: dict[str, dict[str, str | None]] = {target.name: {} for target in MAPS}
    for each in plan.maps:
        changes[each.target.name] = {**each.values, **dict.fromkeys(each.removed)}
    result = replace(stored, **{target.name: edited(target.of(stored), changes[target.name]) for target in MAPS})
    entries, notes = record.rewritten(api_version, stored, result, plan.sources)
    changes[ANNOTATIONS.name] |= notes
    patch: Object = {name: changed for name, changed in changes.items() if changed}
    if entries != (stored.managed_fields or []):
        # To the API server an empty list means no change, and one empty entry means none.
        patch["managedFields"] = to_json(entries) or [{}]
    return patch

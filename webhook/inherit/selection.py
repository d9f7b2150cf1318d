"""A label moves no Pod: finds the label changes that would alter who controls an object, or what selects a Pod."""

import re
from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from webhook.admission.lookups import Failed, Found, ListObjects, Lookups, ReadObject, together
from webhook.admission.messages import plain
from webhook.admission.owners import read_owner
from webhook.admission.review import OwnerReference
from webhook.inherit.maps import edited
from webhook.inherit.parents import Child
from webhook.inherit.selectors import ADOPTERS, POD_SELECTORS, keys_in, selectors_of
from webhook.policy.resources import BUILT_IN_GROUPS, qualified
from webhook.policy.scope import Selector

_WORKLOAD_KINDS = ("DaemonSet", "Deployment", "Job", "ReplicaSet", "ReplicationController", "StatefulSet")
# A workload that has this label selects on it too, so it can adopt no object that lacks it.
_GENERATED_LABELS = {"replicasets.apps": "pod-template-hash", "jobs.batch": "batch.kubernetes.io/controller-uid"}
_MEMBER_OF_A_SET = re.compile(r"(.+)-[0-9]+")

Labels = Mapping[str, str]
Changes = Mapping[str, str | None]
"""None removes a label."""


class Obstacle(NamedTuple):
    """Why a key is left out."""

    reason: str
    failure: Failed | None = None


class _NamedSelector(NamedTuple):
    name: str
    selector: Selector


class _Unreadable(Exception):
    def __init__(self, failure: Failed) -> None:
        self.obstacle = Obstacle(f"what selects this object cannot be read: {plain(failure.reason, 300)}", failure)


def may_select(owner: OwnerReference, resource: str) -> bool:
    """Whether this owner may hold a child of this resource by a label selector."""
    is_workload = owner.kind in _WORKLOAD_KINDS or _is_custom(owner.api_version)
    return bool(owner.controller) and resource in ADOPTERS and is_workload


def obstacles(child: Child, labels: Labels, changes: Changes, may_reselect: Set[str]) -> Lookups[dict[str, Obstacle]]:
    """The changes to leave out. The keys in `may_reselect` may alter all but who controls the object."""
    if not changes or child.resource not in ADOPTERS:
        return {}
    try:
        workloads = yield from _workloads(child, labels, changes)
    except _Unreadable as error:
        return dict.fromkeys(changes, error.obstacle)
    found: dict[str, Obstacle] = {}
    others: list[_NamedSelector] = []
    if child.resource == "pods" and (guarded := [key for key in changes if key not in may_reselect]):
        try:
            others = yield from _read_selectors([_list_of(resource, child.namespace) for resource in POD_SELECTORS])
        except _Unreadable as error:
            found = dict.fromkeys(guarded, error.obstacle)
    # Leaving out one key can make another one matter, so this goes on until all that is left is harmless.
    while True:
        left = {key: value for key, value in changes.items() if key not in found}
        if not (more := _moves_control(workloads, labels, left) or _reselects(others, labels, left, may_reselect)):
            return found
        found |= more


def obstacles_to_restoring(
    child: Child, labels: Labels, restored: Labels, stored: Labels
) -> Lookups[dict[str, Obstacle]]:
    """Putting back stored labels moves nothing, unless the same write changes others to meet a workload's selector."""
    if not restored or child.resource not in ADOPTERS or (result := edited(labels, restored)) == stored:
        return {}
    try:
        workloads = yield from _workloads(child, labels, restored)
    except _Unreadable:
        return {}
    return _moves_control([each for each in workloads if _flips(each, stored, result)], labels, restored)


def _moves_control(workloads: Sequence[_NamedSelector], labels: Labels, changes: Changes) -> dict[str, Obstacle]:
    return _flipping(workloads, labels, changes, "it would change whether {} controls this object")


def _reselects(
    selectors: Sequence[_NamedSelector], labels: Labels, changes: Changes, allowed: Set[str]
) -> dict[str, Obstacle]:
    before = edited(labels, {key: value for key, value in changes.items() if key in allowed})
    guarded = {key: value for key, value in changes.items() if key not in allowed}
    return _flipping(selectors, before, guarded, "it would change whether {} selects this Pod, and reselect is not set")


def _flipping(
    selectors: Sequence[_NamedSelector], labels: Labels, changes: Changes, reason: str
) -> dict[str, Obstacle]:
    after, names = edited(labels, changes), dict[str, dict[str, None]]()
    for named in selectors:
        if _flips(named, labels, after):
            for key in sorted(keys_in(named.selector) & changes.keys()):
                names.setdefault(key, {})[named.name] = None
    return {key: Obstacle(reason.format(_either(list(each)))) for key, each in names.items()}


def _flips(named: _NamedSelector, before: Labels, after: Labels) -> bool:
    return named.selector.matches(before) != named.selector.matches(after)


def _either(names: Sequence[str], most: int = 3) -> str:
    return " or ".join(names[:most]) + (f" or {len(names) - most} more" if len(names) > most else "")


def _workloads(child: Child, labels: Labels, changes: Changes) -> Lookups[list[_NamedSelector]]:
    """The object's controller, or else the workloads that could adopt it."""
    own: list[_NamedSelector] = []
    if controller := next((owner for owner in child.metadata.owner_references or () if owner.controller), None):
        if not may_select(controller, child.resource):
            return []
        answer = yield from read_owner(controller, child.namespace, whole=True)
        # Most custom owners select nothing, and nobody has to let us read one that is no parent.
        if isinstance(answer, Failed) and not (answer.forbidden and _is_custom(controller.api_version)):
            raise _Unreadable(answer)
        if not isinstance(answer, Found):
            return []
        own = _selectors_in(answer)
        # If the controller is about to release the object, another workload may adopt it.
        if answer.resource not in ADOPTERS[child.resource] or all(each.selector.matches(labels) for each in own):
            return own
    return own + (yield from _read_selectors(_adopters(child, {*labels, *changes})))


def _adopters(child: Child, keys: Set[str]) -> list[ListObjects | ReadObject]:
    lookups: list[ListObjects | ReadObject] = []
    for resource in ADOPTERS[child.resource]:
        if (child.resource, resource) != ("pods", "statefulsets.apps"):
            generated = _GENERATED_LABELS.get(resource)
            without = f"!{generated}" if generated and generated not in keys else ""
            lookups.append(_list_of(resource, child.namespace, without))
        elif member := _MEMBER_OF_A_SET.fullmatch(child.metadata.name):
            lookups.append(ReadObject("apps", "statefulsets", child.namespace, member[1], "v1", whole=True))
    return lookups


def _list_of(resource: str, namespace: str, labels: str = "") -> ListObjects:
    plural, _, group = resource.partition(".")
    return ListObjects(group, plural, namespace, labels)


def _read_selectors(lookups: Sequence[ListObjects | ReadObject]) -> Lookups[list[_NamedSelector]]:
    selectors = []
    for lookup, answer in zip(lookups, (yield from together(*lookups)), strict=True):
        if isinstance(answer, Failed):
            raise _Unreadable(answer)
        if answer is not None:
            objects = answer.value.get("items") or () if isinstance(lookup, ListObjects) else [answer.value]
            resource = qualified(lookup.plural, lookup.group)
            selectors += [named for obj in objects for named in _selectors_in(Found(obj, resource, answer.kind))]
    return selectors


def _selectors_in(found: Found) -> list[_NamedSelector]:
    name = f"{found.kind or found.resource}/{plain(found.value['metadata']['name'], 63)}"
    return [_NamedSelector(name, selector) for selector in selectors_of(found.resource, found.value)]


def _is_custom(api_version: str) -> bool:
    return api_version.rpartition("/")[0] not in BUILT_IN_GROUPS

"""The label selectors of the objects that pick Pods, or pick other children of a workload."""

from collections.abc import Iterator
from typing import Any

import msgspec

from webhook.policy.scope import Selector

ADOPTERS = {
    "pods": ("replicasets.apps", "replicationcontrollers", "statefulsets.apps", "daemonsets.apps", "jobs.batch"),
    "replicasets.apps": ("deployments.apps",),
    "controllerrevisions.apps": ("statefulsets.apps", "daemonsets.apps"),
}
"""For each resource, the workloads that adopt and release its objects by their labels."""
POD_SELECTORS = ("services", "networkpolicies.networking.k8s.io", "poddisruptionbudgets.policy")
"""These pick Pods without owning them."""
SELECTING = (*dict.fromkeys(name for names in ADOPTERS.values() for name in names), *POD_SELECTORS)


class _Expression(msgspec.Struct):
    key: str
    operator: str
    values: tuple[str, ...] | None = None


class _Written(msgspec.Struct, rename="camel"):
    match_labels: dict[str, str] | None = None
    match_expressions: list[_Expression] | None = None


def selectors_of(resource: str, obj: dict[str, Any]) -> list[Selector]:
    """Those that depend on labels. A custom workload is taken to keep its selector where the built-in ones do."""
    if not isinstance(spec := obj.get("spec"), dict):
        return []
    written = _pod_selectors(spec) if resource == "networkpolicies.networking.k8s.io" else [spec.get("selector")]
    return [selector for each in written if (selector := _parsed(each)).requirements]


def selected_keys(resource: str, obj: dict[str, Any]) -> set[str]:
    """The label keys on which a whole object of one of the `SELECTING` resources selects."""
    return {key for selector in selectors_of(resource, obj) for key in keys_in(selector)}


def keys_in(selector: Selector) -> set[str]:
    return {key for key, _, _ in selector.requirements}


def _pod_selectors(spec: dict[str, Any]) -> Iterator[Any]:
    """A NetworkPolicy picks the Pods that it isolates, and the Pods that those may talk to."""
    yield spec.get("podSelector")
    for direction, peers in (("ingress", "from"), ("egress", "to")):
        yield from (peer.get("podSelector") for rule in spec.get(direction) or () for peer in rule.get(peers) or ())


def _parsed(written: Any) -> Selector:
    # A Service and a ReplicationController have a plain map of labels.
    is_plain = isinstance(written, dict) and all(isinstance(value, str) for value in written.values())
    try:
        selector = _Written(written) if is_plain else msgspec.convert(written or {}, _Written)
    except msgspec.ValidationError:
        return Selector(())
    equal = ((key, "In", (value,)) for key, value in (selector.match_labels or {}).items())
    others = ((each.key, each.operator, each.values or ()) for each in selector.match_expressions or ())
    return Selector((*equal, *others))

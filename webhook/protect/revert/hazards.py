"""When half a write, with the other half put back, might be invalid.

The API server would answer 422, and on 422 `kubectl apply --force` and Flux delete and recreate the object. We have no
schema, so these are the known shapes of trouble. Each check returns why, or None.
"""

from collections import Counter
from typing import Any

from webhook.fields.paths import Path, render
from webhook.fields.values import ABSENT

INDEPENDENT_KEYS = frozenset({"labels", "annotations", "data", "binaryData", "limits", "requests", "matchLabels"})
"""Maps whose keys have nothing to do with each other."""
INDEPENDENT_ITEMS = frozenset({"env", "finalizers", "imagePullSecrets", "conditions"})
_NEVER_ALTERNATIVES = INDEPENDENT_KEYS | INDEPENDENT_ITEMS | {"metadata"}

_DISCRIMINATORS = frozenset({"type", "kind", "mode", "operator"})
_COUPLED = (
    {"dnsPolicy", "dnsConfig"},
    {"sessionAffinity", "sessionAffinityConfig"},
    {"ipFamilyPolicy", "ipFamilies", "clusterIP", "clusterIPs"},
    {"privileged", "allowPrivilegeEscalation", "capabilities"},
    {"completions", "completionMode"},
    {"minReplicas", "maxReplicas"},
    {"maxSurge", "maxUnavailable"},
    {"minReadySeconds", "progressDeadlineSeconds"},
)
_COUPLED_BY_KEY = (("requests", "limits"), ("data", "binaryData"))


def _name(path: Path) -> str:
    return path[-1][2:] if path else ""


def _differing(left: dict[str, Any], right: dict[str, Any]) -> set[str]:
    return {key for key in left.keys() | right.keys() if left.get(key, ABSENT) != right.get(key, ABSENT)}


def in_map(path: Path, old: dict[str, Any], new: dict[str, Any], result: dict[str, Any]) -> str | None:
    if _name(path) in INDEPENDENT_KEYS or _name(path) == "metadata":
        return None
    let_through = _differing(result, old) - {"metadata"}
    if not let_through:
        return None
    put_back = _differing(result, new)
    has_both = all(result.keys() - side.keys() - _NEVER_ALTERNATIVES for side in (old, new))
    has_neither = all(side.keys() - result.keys() - _NEVER_ALTERNATIVES for side in (old, new))
    if path and (has_both or has_neither):
        return f"the write swaps one field of {render(path)} for another, and the two may not go together"
    if _splits_a_union(old, new, result, put_back, let_through) or _splits_a_pair(old, new, result):
        return f"fields of {render(path)} that depend on each other would be half changed"
    if any(group & put_back and group & let_through for group in _COUPLED):
        return f"fields of {render(path)} that depend on each other would be half changed"
    if _missing_volumes(result) - _missing_volumes(old) - _missing_volumes(new):
        return f"a mount in {render(path)} would be left without its volume"
    return None


def in_list(path: Path, old: list[Any], new: list[Any], result: list[Any], swapped: bool) -> str | None:
    if _name(path) in INDEPENDENT_ITEMS:
        return None
    if swapped:
        return f"the write swaps or renames an item of {render(path)}, and the two may not go together"
    if _repeated_names(result) - _repeated_names(old) - _repeated_names(new):
        return f"two items of {render(path)} would have one name"
    return None


def _splits_a_union(
    old: dict[str, Any], new: dict[str, Any], result: dict[str, Any], put_back: set[str], let_through: set[str]
) -> bool:
    """`type` says which of its neighbours may be there."""
    return any(
        _DISCRIMINATORS & changed and (result.keys() ^ side.keys()) - _NEVER_ALTERNATIVES
        for changed, side in ((put_back, old), (let_through, new))
    )


def _splits_a_pair(old: dict[str, Any], new: dict[str, Any], result: dict[str, Any]) -> bool:
    def differing(side: dict[str, Any], name: str) -> set[str]:
        return _differing(_mapping(result.get(name)), _mapping(side.get(name)))

    return any(
        differing(new, first) & differing(old, second) or differing(new, second) & differing(old, first)
        for first, second in _COUPLED_BY_KEY
        if first in result and second in result
    )


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _items(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _names(value: Any) -> list[str]:
    return [item["name"] for item in _items(value) if isinstance(item.get("name"), str)]


def _repeated_names(items: list[Any]) -> set[str]:
    return {name for name, count in Counter(_names(items)).items() if count > 1}


def _missing_volumes(pod: dict[str, Any]) -> set[str]:
    containers = _items(pod.get("containers")) + _items(pod.get("initContainers"))
    mounted = {name for container in containers for name in _names(container.get("volumeMounts"))}
    return mounted - set(_names(pod.get("volumes")))

"""Which types the follower needs for operators' children, from the objects that a cluster really has.

Anyone can write any owner reference. So an owner counts only if it was seen, with that UID.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from webhook.policy.exemptions import NEVER_CHILDREN, SYSTEM_NAMESPACES
from webhook.policy.parents import is_custom_group

_NEVER_PATCHED = ("rbac.authorization.k8s.io", "admissionregistration.k8s.io")
"""RBAC would refuse the follower's patch of a role, and no webhook is called for a webhook's configuration."""


class _Relative(NamedTuple):
    resource: str
    namespace: str
    owner_uids: tuple[str, ...]


class Families:
    def __init__(self, own_namespace: str = "") -> None:
        self._skipped = (own_namespace, *SYSTEM_NAMESPACES) if own_namespace else SYSTEM_NAMESPACES
        self._members: dict[str, _Relative] = {}
        """By UID."""
        self.namespace_labels: dict[str, dict[str, str]] = {}

    def add(self, resource: str, metadata: dict[str, Any]) -> None:
        owners, namespace = metadata.get("ownerReferences") or (), metadata.get("namespace", "")
        if resource == "namespaces":
            self.namespace_labels[metadata["name"]] = metadata.get("labels") or {}
        if (owners or _is_custom(resource)) and namespace not in self._skipped and resource not in NEVER_CHILDREN:
            self._members[metadata["uid"]] = _Relative(resource, namespace, tuple(owner["uid"] for owner in owners))

    def custom_ancestors(self, is_child: Callable[[str, str], bool]) -> set[str]:
        """The custom resources above the children. `is_child` takes a resource and a namespace."""
        found: dict[str, _Relative] = {}
        due = [member for member in self._members.values() if is_child(member.resource, member.namespace)]
        while due:
            for uid, owner in self._owners_of(due.pop()):
                if uid not in found:
                    found[uid] = owner
                    due.append(owner)
        return {member.resource for member in found.values() if _is_custom(member.resource)}

    def operators_children(self, is_child: Callable[[str, str], bool]) -> set[str]:
        """The resources of the children that a custom resource owns."""
        return {
            member.resource
            for member in self._members.values()
            if any(_is_custom(owner.resource) for _, owner in self._owners_of(member))
            and is_child(member.resource, member.namespace)
            and not member.resource.endswith(_NEVER_PATCHED)
        }

    def _owners_of(self, member: _Relative) -> Iterator[tuple[str, _Relative]]:
        return ((uid, self._members[uid]) for uid in member.owner_uids if uid in self._members)


def _is_custom(resource: str) -> bool:
    return is_custom_group(resource.partition(".")[2])

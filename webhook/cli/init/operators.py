"""The operators that `init` sees. An operator writes under several names, so it is known by its parent kinds."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import yaml

from webhook.inherit.families import Families
from webhook.kube.client import Object
from webhook.kube.discovery import ApiResource
from webhook.lookups.resolver import AGGREGATION_LABEL
from webhook.policy.parents import group_of, is_custom_group
from webhook.state import followers

ROLE_NAME = "fieldguard-operator-parents"
FOLLOWER_ROLE_NAME = "fieldguard-follower-operator-parents"

_FOLLOWED = ("pods", "persistentvolumeclaims", "statefulsets.apps")
"""A StatefulSet stands for its claims, which it need not own."""
_FOR_THE_FOLLOWER = """\
---
# For rules that follow: lets the follower watch the custom resources above Pods
# and volume claims. It grants nothing while no follower is installed.
"""


@dataclass
class Family:
    """The children of one parent kind."""

    children: Counter[str] = field(default_factory=Counter)
    managers: set[str] = field(default_factory=set)


class OperatorSurvey:
    def __init__(self, served: Iterable[ApiResource]) -> None:
        # Anyone can write any reference, so only a custom kind that the cluster serves counts as a parent.
        self._served = {(each.group, each.kind): each for each in served if is_custom_group(each.group)}
        self._families: defaultdict[tuple[str, str], Family] = defaultdict(Family)
        self._objects = Families()
        self.managers: set[str] = set()
        """The names that write to an owned object, or to the status of a custom resource."""

    def add(self, resource: str, metadata: Object) -> None:
        self._objects.add(resource, metadata)
        entries, references = metadata.get("managedFields") or [], metadata.get("ownerReferences") or []
        if is_custom_group(resource.partition(".")[2]):
            self.managers.update(
                each.get("manager", "") for each in entries if "f:status" in (each.get("fieldsV1") or ())
            )
        if not references:
            return
        managers = {each.get("manager", "") for each in entries if not each.get("subresource")}
        self.managers |= managers
        for kind in {(group_of(each["apiVersion"]), each["kind"]) for each in references} & self._served.keys():
            self._families[kind].children[resource] += 1
            self._families[kind].managers |= managers

    @property
    def families(self) -> list[tuple[ApiResource, Family]]:
        return [(self._served[kind], family) for kind, family in sorted(self._families.items())]

    def role(self, linked_parents: Iterable[str] = ()) -> str:
        """As YAML: the webhook's role and then the follower's. Empty if no parent was seen."""
        parents = [*(parent.name for parent, _ in self.families), *linked_parents]
        text = _cluster_role(ROLE_NAME, AGGREGATION_LABEL, parents, ["get"])
        if ancestors := sorted(self._objects.custom_ancestors(lambda resource, _namespace: resource in _FOLLOWED)):
            verbs = ["get", "list", "watch"]
            text += _FOR_THE_FOLLOWER + _cluster_role(FOLLOWER_ROLE_NAME, followers.AGGREGATION_LABEL, ancestors, verbs)
        return text


def _cluster_role(name: str, label: str, resources: Iterable[str], verbs: list[str]) -> str:
    plurals: defaultdict[str, list[str]] = defaultdict(list)
    for plural, _, group in (resource.partition(".") for resource in resources):
        plurals[group].append(plural)
    role = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {"name": name, "labels": {label: "true"}},
        "rules": [{"apiGroups": [group], "resources": names, "verbs": [*verbs]} for group, names in plurals.items()],
    }
    return yaml.safe_dump(role, sort_keys=False) if plurals else ""

"""The operators that `init` sees. An operator writes under several names, so it is known by its parent kinds."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import yaml

from webhook.kube.client import Object
from webhook.kube.discovery import ApiResource
from webhook.lookups.resolver import AGGREGATION_LABEL
from webhook.policy.parents import group_of, is_custom_group

ROLE_NAME = "fieldguard-operator-parents"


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
        self.managers: set[str] = set()
        """The names that write to an owned object, or to the status of a custom resource."""

    def add(self, resource: str, metadata: Object) -> None:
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

    def role(self) -> str:
        """As YAML. Empty if no parent was seen."""
        plurals: defaultdict[str, list[str]] = defaultdict(list)
        for parent, _ in self.families:
            plurals[parent.group].append(parent.plural)
        role = {
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRole",
            "metadata": {"name": ROLE_NAME, "labels": {AGGREGATION_LABEL: "true"}},
            "rules": [{"apiGroups": [group], "resources": names, "verbs": ["get"]} for group, names in plurals.items()],
        }
        return yaml.safe_dump(role, sort_keys=False) if plurals else ""

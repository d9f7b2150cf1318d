"""The inherit rule that `init` proposes, from the keys that it sees in a cluster."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence, Set
from typing import Any

from webhook.inherit.maps import MAPS
from webhook.inherit.selectors import selected_keys
from webhook.policy.exemptions import NEVER_CHILDREN, SYSTEM_NAMESPACES
from webhook.policy.markers import marker_reason

MAX_KEYS = 10
RULE_NAMES = ("attribution", "attribution-by-namespace", "attribution-of-volumes")

_EVERYTHING = ['parents: ["*", namespaces]', "children: [pods, persistentvolumeclaims]"]
_VOLUMES = [
    'parents: ["*", namespaces]',
    "children: [persistentvolumes]",
    "links:",
    "  - parent: persistentvolumeclaims",
    "    name: .spec.claimRef.name",
    "    namespace: .spec.claimRef.namespace",
]
_ATTRIBUTION = re.compile(
    r"(.*/)?(team|owner|squad|tenant|project|product|department|business-?unit|cost-?cent(er|re)|env|environment"
    r"|part-of|contact)",
    re.IGNORECASE,
)


class Proposal:
    def __init__(self, own_namespace: str) -> None:
        self._skipped = (own_namespace, *SYSTEM_NAMESPACES)
        self._keys: dict[str, Counter[str]] = {target.name: Counter() for target in MAPS}
        self._on_namespaces: set[str] = set()
        self._with_claims: set[str] = set()
        self._for_claims: defaultdict[str, set[str]] = defaultdict(set)
        """For each namespace, the keys that its claims have or would get."""
        self.linked_parents: list[str] = []
        """What the webhook must be allowed to read for the rules that `lines` has proposed."""
        self._selected: dict[str, str] = {}
        """For each label key that something selects on, one such object."""
        self.unlisted: list[str] = []
        """The resources whose selectors could not be read."""

    def add(self, resource: str, metadata: dict[str, Any]) -> None:
        is_namespace = resource == "namespaces"
        place = metadata["name"] if is_namespace else metadata.get("namespace")
        if not place or place in self._skipped or resource in NEVER_CHILDREN:
            return
        if resource == "persistentvolumeclaims":
            self._with_claims.add(place)
        if resource in ("namespaces", "persistentvolumeclaims", "statefulsets.apps"):
            self._for_claims[place].update(key for name in self._keys for key in metadata.get(name) or ())
        # Helm labels the Secret of each release with `owner`.
        is_helm_release = resource == "secrets" and metadata["name"].startswith("sh.helm.release.")
        if is_helm_release or (metadata.get("ownerReferences") and not is_namespace):
            return
        for name, seen in self._keys.items():
            keys = [
                key for key in metadata.get(name) or () if _ATTRIBUTION.fullmatch(key) and not marker_reason(key, name)
            ]
            seen.update(keys)
            self._on_namespaces.update(keys if is_namespace else ())

    def add_selector(self, resource: str, obj: dict[str, Any]) -> None:
        metadata = obj["metadata"]
        if metadata["namespace"] not in self._skipped:
            for key in selected_keys(resource, obj):
                self._selected.setdefault(key, f"{resource} {metadata['namespace']}/{metadata['name']}")

    def lines(self, scope: Sequence[str] = ()) -> list[str]:
        """What goes under `inherit:`. `scope` holds further lines of the rule."""
        labels = self._keys["labels"].keys()
        withheld = set(labels) if self.unlisted else labels & self._selected.keys()
        notes = [
            f"  # Left out the label {key}, as inheriting it could move Pods: {self._selected[key]} selects on it."
            for key in sorted(labels & self._selected.keys())
        ]
        if unchecked := sorted(withheld - self._selected.keys()):
            why = f"{', '.join(self.unlisted)} could not be listed, and may select on them"
            notes.append(f"  # Left out the labels {', '.join(unchecked)}, as {why}.")
        chosen = {name: self._best(seen, withheld if name == "labels" else set()) for name, seen in self._keys.items()}
        return notes + (self._rules(chosen, scope) if any(chosen.values()) else self._example())

    def _example(self) -> list[str]:
        labels = [key for key in ("team", "cost-center") if key not in self._selected] or ["example.com/team"]
        return [
            "  # To give every Pod and volume claim the labels of its owners, or else of its namespace:",
            "  # - name: attribution",
            *(f"  #   {line}" for line in (f"labels: [{', '.join(labels)}]", *_EVERYTHING)),
        ]

    def _rules(self, chosen: dict[str, list[str]], scope: Sequence[str]) -> list[str]:
        keys = [f"    {name}: {json.dumps(names)}" for name, names in chosen.items() if names]
        by_owner = ['children: ["*", persistentvolumeclaims]'] if self._with_claims else []
        first, by_namespace, of_volumes = RULE_NAMES
        rules = [(first, "Keys that look like attribution. Every child gets them from its owners.", by_owner)]
        if any(self._on_namespaces.intersection(names) for names in chosen.values()):
            # With every resource as a child, every create in a namespace would call the webhook.
            comment = "Some are on namespaces. Pods and claims get them from there too."
            rules.append((by_namespace, comment, _EVERYTHING))
        on_claims = {key for place in self._with_claims for key in self._for_claims[place]}
        # A volume is in no namespace, so a policy for one namespace cannot reach it.
        if not scope and any(on_claims.intersection(names) for names in chosen.values()):
            rules.append((of_volumes, "Claims carry some. Each volume gets those of its claim.", _VOLUMES))
            self.linked_parents = ["persistentvolumeclaims"]
        return [
            line
            for name, comment, reach in rules
            for line in (f"  # {comment}", f"  - name: {name}", *keys, *(f"    {each}" for each in reach), *scope)
        ]

    def _best(self, seen: Counter[str], withheld: Set[str]) -> list[str]:
        """A namespace's key counts once, yet speaks for all that is in it."""
        ranked = sorted(seen.keys() - withheld, key=lambda key: (key not in self._on_namespaces, -seen[key], key))
        return sorted(ranked[:MAX_KEYS])

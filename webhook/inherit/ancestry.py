"""Reads a child's ancestors, nearest first: its owners, a claim's StatefulSet, their owners, and last the namespace."""

from collections import deque
from typing import Any, NamedTuple

from webhook.admission.questions import Asking, Failed, Found, ReadObject, ReadOwner
from webhook.admission.review import Metadata, OwnerReference, followed_owners, metadata_of
from webhook.inherit.parents import NAMESPACE, STATEFUL_SET, Child
from webhook.policy.inherit import InheritRule

MAX_ANCESTORS = 32
_LONGEST_SET_NAME = 63


class Ancestor(NamedTuple):
    name: str
    """As `Kind/name`."""
    resource: str
    metadata: Metadata
    is_last: bool = False


class Ancestry:
    """Reads one ancestor at a time, so that the caller can stop as soon as it has what it needs."""

    def __init__(self, rule: InheritRule, child: Child) -> None:
        self.failures: dict[str, Failed] = {}
        """The ancestors that could not be read, by `Kind/name`."""
        self._child = child
        self._seen: set[str] = set()
        owners = followed_owners(child.metadata)
        self._queue: deque[OwnerReference | None]
        """None stands for the StatefulSet of a claim."""
        if rule.parents.patterns == ("namespaces",):
            self._queue = deque(owner for owner in owners if owner.kind == "Namespace")
        else:
            is_loose = STATEFUL_SET.applies(rule, child) and all(owner.kind != "StatefulSet" for owner in owners)
            self._queue = deque([*owners, None] if is_loose else owners)
        has_namespace = NAMESPACE.applies(rule, child)
        self._namespace = ReadObject("", "namespaces", "", child.namespace, "v1") if has_namespace else None

    def next(self) -> Asking[Ancestor | None]:
        while self._queue and len(self._seen) < MAX_ANCESTORS:
            owner = self._queue.popleft()
            if ancestor := (yield from self._stateful_set() if owner is None else self._owner(owner)):
                self._queue += followed_owners(ancestor.metadata)
                return ancestor
        question, self._namespace = self._namespace, None
        if question is None:
            return None
        name = f"Namespace/{question.name}"
        found = yield from self._read(name, question)
        return Ancestor(name, found.resource, metadata_of(found.value), is_last=True) if found else None

    def _owner(self, owner: OwnerReference) -> Asking[Ancestor | None]:
        if owner.uid in self._seen:
            return None
        self._seen.add(owner.uid)
        name = f"{owner.kind}/{owner.name}"
        question = ReadOwner(owner.api_version, owner.kind, self._child.namespace, owner.name)
        found = yield from self._read(name, question)
        if found and (metadata := metadata_of(found.value)).uid == owner.uid:
            return Ancestor(name, found.resource, metadata)
        return None

    def _stateful_set(self) -> Asking[Ancestor | None]:
        """Both halves of TEMPLATE-SET may hold dashes. Most templates have none, so that is tried first."""
        claim, words = self._child, self._child.metadata.name.split("-")[:-1]
        for cut in range(1, len(words)):
            template, name = "-".join(words[:cut]), "-".join(words[cut:])
            if not 0 < len(name) <= _LONGEST_SET_NAME:
                continue
            question = ReadObject("apps", "statefulsets", claim.namespace, name, "v1", whole=True)
            found = yield from self._read(f"StatefulSet/{name}", question)
            if found and _makes(found.value["spec"], template, claim.metadata):
                return Ancestor(f"StatefulSet/{name}", found.resource, metadata_of(found.value))
            if f"StatefulSet/{name}" in self.failures:
                break
        return None

    def _read(self, name: str, question: ReadObject | ReadOwner) -> Asking[Found | None]:
        answer = yield question
        if isinstance(answer, Failed):
            self.failures[name] = answer
            return None
        return answer


def _makes(spec: dict[str, Any], template: str, claim: Metadata) -> bool:
    """The controller gives each claim the labels on which the StatefulSet selects."""
    templates = [each.get("metadata", {}).get("name") for each in spec.get("volumeClaimTemplates") or ()]
    selected: dict[str, str] = spec["selector"].get("matchLabels") or {}
    return template in templates and selected.items() <= (claim.labels or {}).items()

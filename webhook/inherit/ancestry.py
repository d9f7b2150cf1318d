"""Reads a child's ancestors, nearest first: owners, a claim's StatefulSet, links, their parents, the namespace."""

from collections import deque
from typing import Any, NamedTuple

from webhook.admission.questions import Asking, Failed, Found, ReadObject, ReadOwner
from webhook.admission.review import Metadata, OwnerReference, followed_owners, metadata_of
from webhook.inherit import links
from webhook.inherit.parents import NAMESPACE, STATEFUL_SET, Child
from webhook.policy.inherit import InheritRule, ParentLink

MAX_ANCESTORS = 32
_LONGEST_SET_NAME = 63


class Ancestor(NamedTuple):
    name: str
    """As `Kind/name`."""
    resource: str
    namespace: str
    metadata: Metadata
    is_last: bool = False

    @staticmethod
    def of(found: Found, is_last: bool = False) -> "Ancestor":
        metadata, namespace = metadata_of(found.value), found.value["metadata"].get("namespace", "")
        return Ancestor(f"{found.kind}/{metadata.name}", found.resource, namespace, metadata, is_last)


class Ancestry:
    """Reads one ancestor at a time, so that the caller can stop as soon as it has what it needs."""

    def __init__(self, rule: InheritRule, child: Child) -> None:
        self.failures: dict[str, Failed] = {}
        """The ancestors that could not be read, by `Kind/name`."""
        self.has_lost_owner = False
        """An owner reference on the way leads to nothing, so the garbage collector has work to do."""
        self._rule = rule
        self._child = child
        self._seen: set[str] = set()
        self._queue: deque[Asking[Ancestor | None]] = deque()
        """Reads that have not begun."""
        self._add_parents_of(child)
        self._is_namespace_due = NAMESPACE.applies(rule, child)

    def next(self) -> Asking[Ancestor | None]:
        while self._queue and len(self._seen) < MAX_ANCESTORS:
            if ancestor := (yield from self._queue.popleft()):
                self._add_parents_of(Child(ancestor.resource, ancestor.namespace, ancestor.metadata))
                return ancestor
        if not self._is_namespace_due:
            return None
        self._is_namespace_due, name = False, self._child.namespace
        found = yield from self._read(f"Namespace/{name}", ReadObject("", "namespaces", "", name, "v1"))
        return Ancestor.of(found, is_last=True) if found else None

    def _add_parents_of(self, holder: Child) -> None:
        rule, owners = self._rule, followed_owners(holder.metadata)
        if holder is self._child and rule.only_from_namespace:
            self._queue += (self._owner(holder, owner) for owner in owners if owner.kind == "Namespace")
            return
        self._queue += (self._owner(holder, owner) for owner in owners)
        if (
            holder is self._child
            and STATEFUL_SET.applies(rule, holder)
            and all(o.kind != "StatefulSet" for o in owners)
        ):
            self._queue.append(self._stateful_set())
        self._queue += (self._linked(holder, link) for link in rule.links if links.may_apply(link, holder.metadata))

    def _owner(self, holder: Child, owner: OwnerReference) -> Asking[Ancestor | None]:
        if owner.uid in self._seen:
            return None
        self._seen.add(owner.uid)
        question = ReadOwner(owner.api_version, owner.kind, holder.namespace, owner.name)
        found = yield from self._read(f"{owner.kind}/{owner.name}", question)
        if found and found.value["metadata"].get("uid") == owner.uid:
            return Ancestor.of(found)
        self.has_lost_owner |= f"{owner.kind}/{owner.name}" not in self.failures
        return None

    def _linked(self, holder: Child, link: ParentLink) -> Asking[Ancestor | None]:
        fields = yield from self._fields_of(holder, link)
        question = links.parent_named_in(fields, link, holder.namespace)
        # Until the parent is found its name is only a field's value, which no message may hold.
        found = (yield from self._read(link.parent, question)) if question else None
        if not found or (uid := found.value["metadata"].get("uid", "")) in (*self._seen, self._child.metadata.uid):
            return None
        self._seen.add(uid)
        return Ancestor.of(found)

    def _fields_of(self, holder: Child, link: ParentLink) -> Asking[dict[str, Any]]:
        if link.is_in_metadata:
            return {"metadata": {"labels": holder.metadata.labels, "annotations": holder.metadata.annotations}}
        if holder.body is not None:
            return holder.body()
        plural, _, group = holder.resource.partition(".")
        question = ReadObject(group, plural, holder.namespace, holder.metadata.name, whole=True)
        found = yield from self._read(f"{holder.resource}/{holder.metadata.name}", question)
        return found.value if found else {}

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
                return Ancestor.of(found)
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

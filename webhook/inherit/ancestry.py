"""Reads a child's ancestors, nearest first: owners, a claim's StatefulSet, links, their parents, the namespace."""

from collections import deque
from typing import Any, NamedTuple

from webhook.admission.lookups import Answer, Failed, Found, Lookups, ReadObject, Together
from webhook.admission.owners import question_about, read_owner
from webhook.admission.review import Metadata, OwnerReference, followed_owners, metadata_of
from webhook.inherit import links
from webhook.inherit.parents import NAMESPACE, STATEFUL_SET, Child
from webhook.inherit.selection import may_select
from webhook.inherit.sources import Relation, ValueSource
from webhook.policy.inherit import InheritRule, ParentLink

MAX_ANCESTORS = 32
_LONGEST_SET_NAME = 63


class Ancestor(NamedTuple):
    name: str
    """As `Kind/name`."""
    resource: str
    namespace: str
    metadata: Metadata
    source: ValueSource

    @staticmethod
    def of(found: Found, relation: Relation) -> "Ancestor":
        metadata, namespace = metadata_of(found.value), found.value["metadata"].get("namespace", "")
        source = ValueSource.of(relation, metadata.uid)
        return Ancestor(f"{found.kind}/{metadata.name}", found.resource, namespace, metadata, source)


class Ancestry:
    """Reads one ancestor at a time, so that the caller can stop as soon as it has what it needs."""

    def __init__(self, rule: InheritRule, child: Child, skips_owners: bool = True) -> None:
        """A rule whose only parent is the namespace reads no owner, unless `skips_owners` is false."""
        self.failures: dict[str, Failed] = {}
        """The ancestors that could not be read, by `Kind/name`."""
        self.is_cut_short = False
        """One of them may have had the values, so those further up must not stand in for it."""
        self.has_lost_owner = False
        """An owner reference on the way leads to nothing, so the garbage collector has work to do."""
        self.has_gap = False
        """An owner reference or a link on the way leads to nothing."""
        self._rule = rule
        self._child = child
        self._skips_owners = skips_owners and rule.only_from_namespace
        self._namespace = None
        if NAMESPACE.applies(rule, child):
            self._namespace = ReadObject("", "namespaces", "", child.namespace, "v1")
        self._linked_namespaces: dict[str, ValueSource] = {}
        """Those of linked parents, other than the child's own. Each comes with the parent that leads to it."""
        self._seen: set[str] = set()
        self._queue: deque[Lookups[Ancestor | None]] = deque()
        """Reads that have not begun."""
        self._add_parents_of(child, Relation.OWNER)

    def announce(self, wants_all: bool) -> Lookups[None]:
        """Asks for the first owner and the namespace at once. `wants_all` says that no owner can end the search.

        A new child's owner may yet supply every key, which wastes the second read. Pods are too many to risk that.
        """
        child, owners = self._child, followed_owners(self._child.metadata)
        is_worth_it = wants_all or (child.is_new and child.resource != "pods")
        if self._namespace and owners and is_worth_it and not self._skips_owners:
            owner = question_about(owners[0], child.namespace, self._needs_whole(child, owners[0]))
            yield Together((owner, self._namespace))

    def next_parent(self) -> Lookups[Ancestor | None]:
        """Any ancestor but the namespace."""
        while self._queue and len(self._seen) < MAX_ANCESTORS and not self.is_cut_short:
            if ancestor := (yield from self._queue.popleft()):
                holder = Child(ancestor.resource, ancestor.namespace, ancestor.metadata)
                self._add_parents_of(holder, ancestor.source.relation)
                if self._rule.from_namespace and ancestor.namespace not in ("", self._child.namespace):
                    self._linked_namespaces.setdefault(ancestor.namespace, ancestor.source)
                return ancestor
        return None

    def next_namespace(self) -> Lookups[Ancestor | None]:
        """Those of linked parents, and last the child's own."""
        while self._linked_namespaces and not self.is_cut_short:
            name = next(iter(self._linked_namespaces))
            source = self._linked_namespaces.pop(name)
            if found := (yield from self._read(f"Namespace/{name}", ReadObject("", "namespaces", "", name, "v1"))):
                # The value is on record as the linked parent's, so that the child keeps it when that parent goes.
                return Ancestor.of(found, Relation.NAMESPACE)._replace(source=source)
        lookup, self._namespace = self._namespace, None
        if lookup is None or self.is_cut_short:
            return None
        found = yield from self._read(f"Namespace/{self._child.namespace}", lookup)
        return Ancestor.of(found, Relation.NAMESPACE) if found else None

    def _add_parents_of(self, holder: Child, relation: Relation) -> None:
        rule, owners = self._rule, followed_owners(holder.metadata)
        if holder is self._child and self._skips_owners:
            self._queue += (self._owner(holder, owner, relation) for owner in owners if owner.kind == "Namespace")
            return
        self._queue += (self._owner(holder, owner, relation) for owner in owners)
        has_a_set = rule.to_claims if holder is self._child else rule.through_claims and relation is Relation.LINK
        if has_a_set and STATEFUL_SET.fits(holder) and all(owner.kind != "StatefulSet" for owner in owners):
            self._queue.append(self._stateful_set(holder, max(relation, Relation.STATEFUL_SET)))
        self._queue += (self._linked(holder, link) for link in rule.links if links.may_apply(link, holder.metadata))

    def _needs_whole(self, holder: Child, owner: OwnerReference) -> bool:
        """The selector of a new child's controller will be needed too, and so comes with the same read."""
        return holder.is_new and may_select(owner, holder.resource)

    def _owner(self, holder: Child, owner: OwnerReference, relation: Relation) -> Lookups[Ancestor | None]:
        if owner.uid in self._seen:
            return None
        self._seen.add(owner.uid)
        answer = yield from read_owner(owner, holder.namespace, self._needs_whole(holder, owner))
        if answer is None:
            self.has_lost_owner = self.has_gap = True
        found = self._unless_failed(f"{owner.kind}/{owner.name}", answer)
        return Ancestor.of(found, relation) if found else None

    def _linked(self, holder: Child, link: ParentLink) -> Lookups[Ancestor | None]:
        fields = yield from self._fields_of(holder, link)
        if not (lookup := links.parent_named_in(fields, link, holder.namespace)):
            return None
        # Until the parent is found its name is only a field's value, which no message may hold.
        found = yield from self._read(link.parent, lookup)
        uid = found.value["metadata"].get("uid", "") if found else ""
        if not found or links.uid_named_in(fields, link) not in ("", uid):
            self.has_gap = True
            return None
        if uid in (*self._seen, self._child.metadata.uid):
            return None
        self._seen.add(uid)
        return Ancestor.of(found, Relation.LINK)

    def _fields_of(self, holder: Child, link: ParentLink) -> Lookups[dict[str, Any]]:
        if link.is_in_metadata:
            return {"metadata": {"labels": holder.metadata.labels, "annotations": holder.metadata.annotations}}
        if holder.body is not None:
            return holder.body()
        plural, _, group = holder.resource.partition(".")
        lookup = ReadObject(group, plural, holder.namespace, holder.metadata.name, whole=True)
        found = yield from self._read(f"{holder.resource}/{holder.metadata.name}", lookup)
        return found.value if found else {}

    def _stateful_set(self, claim: Child, relation: Relation) -> Lookups[Ancestor | None]:
        """Both halves of TEMPLATE-SET may hold dashes. Most templates have none, so that is tried first."""
        words = claim.metadata.name.split("-")[:-1]
        for cut in range(1, len(words)):
            template, name = "-".join(words[:cut]), "-".join(words[cut:])
            if not 0 < len(name) <= _LONGEST_SET_NAME:
                continue
            lookup = ReadObject("apps", "statefulsets", claim.namespace, name, "v1", whole=True)
            found = yield from self._read(f"StatefulSet/{name}", lookup)
            if found and _makes(found.value["spec"], template, claim.metadata):
                return Ancestor.of(found, relation)
            if f"StatefulSet/{name}" in self.failures:
                break
        return None

    def _read(self, name: str, lookup: ReadObject) -> Lookups[Found | None]:
        return self._unless_failed(name, (yield lookup))

    def _unless_failed(self, name: str, answer: Answer) -> Found | None:
        if isinstance(answer, Failed):
            self.failures[name] = answer
            self.is_cut_short |= self._rule.depends_on(answer.forbidden)
            return None
        return answer


def _makes(spec: dict[str, Any], template: str, claim: Metadata) -> bool:
    """The controller gives each claim the labels on which the StatefulSet selects."""
    templates = [each.get("metadata", {}).get("name") for each in spec.get("volumeClaimTemplates") or ()]
    selected: dict[str, str] = spec["selector"].get("matchLabels") or {}
    return template in templates and selected.items() <= (claim.labels or {}).items()

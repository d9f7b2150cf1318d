"""What a child is due: its own value wins, then the nearest ancestor's own value."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from webhook.admission.lookups import Failed, Lookups
from webhook.admission.target import selects_namespace
from webhook.inherit import record
from webhook.inherit.ancestry import Ancestor, Ancestry
from webhook.inherit.maps import ANNOTATIONS, MetadataMap
from webhook.inherit.origins import presumably_inherited
from webhook.inherit.parents import Child
from webhook.inherit.selection import Obstacle
from webhook.inherit.sources import Relation, ValueSource
from webhook.policy.inherit import InheritRule, Keys

TOO_LARGE = Obstacle("it would pass the API server's size limit")

_REVISION = "deployment.kubernetes.io/revision"


class Supply(NamedTuple):
    """The value that a child is due for one key."""

    value: str
    ancestor: str
    """As `Kind/name`."""
    source: ValueSource | None = None
    """None for a stored value that is only put back."""
    is_past_gap: bool = False
    """A nearer parent is gone."""


class LeftOut(NamedTuple):
    """A change of one key that is due, and is not made."""

    rule: InheritRule | None
    """None for a removal of a key that no rule names any more."""
    target: MetadataMap
    key: str
    ancestor: str
    reason: str
    failure: Failed | None = None

    @property
    def field(self) -> str:
        return self.target.spelled(self.key)


@dataclass
class Inheritance:
    """What one rule found among the ancestors, for one of the child's maps."""

    rule: InheritRule
    target: MetadataMap
    keys: Keys
    supplied: dict[str, Supply] = field(default_factory=dict)
    left_out: dict[str, LeftOut] = field(default_factory=dict)
    failures: Mapping[str, Failed] = field(default_factory=dict)
    """The ancestors that could not be read, by `Kind/name`."""
    has_lost_owner: bool = False

    @property
    def values(self) -> dict[str, str]:
        return {key: supply.value for key, supply in self.supplied.items()}

    @property
    def is_enforced(self) -> bool:
        return self.rule.mode == "enforce"

    @property
    def is_cut_short(self) -> bool:
        """An ancestor that could not be read may have any key that is not yet supplied."""
        return any(self.rule.depends_on(failed.forbidden) for failed in self.failures.values())

    def leave_out(self, obstacles: Mapping[str, Obstacle]) -> None:
        for key, obstacle in obstacles.items():
            self.left_out[key] = LeftOut(self.rule, self.target, key, self.supplied.pop(key).ancestor, *obstacle)

    def settles(self, key: str) -> bool:
        return key in self.supplied or key in self.left_out or (self.is_cut_short and key in self.keys)


def inheritances(
    rules: Iterable[InheritRule],
    target: MetadataMap,
    child: Child,
    current: Mapping[str, str],
    closed: Set[str],
    dropped: Set[str] | None = None,
) -> Lookups[list[Inheritance]]:
    """Each rule that applies, in turn, for the keys that are not `closed` or settled by an earlier, enforcing one.

    In an update, a rule that does not follow gives only the keys that were `dropped`.
    """
    found: list[Inheritance] = []
    for rule in rules:
        if not (keys := rule.keys_for(child.resource)[target.name]).wanted:
            continue
        each, earlier = Inheritance(rule, target, keys), [each for each in found if each.is_enforced]
        search = _Search(each, child, current, closed, None if rule.follows else dropped, earlier)
        selected = search.is_complete() or (yield from selects_namespace(rule, child.namespace))
        if isinstance(selected, Failed):
            each.failures = {f"Namespace/{child.namespace}": selected}
        elif selected:
            yield from search.run()
        if selected:
            found.append(each)
    return found


@dataclass
class _Search:
    """Fills in one rule's `Inheritance`, and stops reading when there is nothing left to ask for."""

    found: Inheritance
    child: Child
    current: Mapping[str, str]
    closed: Set[str]
    only: Set[str] | None
    earlier: Sequence[Inheritance]

    def is_complete(self) -> bool:
        wanted = self.found.keys.wanted
        if self.only is None and wanted.wildcards:
            return False
        return not any(map(self._is_wanted, wanted.exact if self.only is None else self.only))

    def run(self) -> Lookups[None]:
        if self.is_complete():
            return
        rule, ancestry = self.found.rule, Ancestry(self.found.rule, self.child)
        yield from ancestry.announce(wants_all=self.only is None and bool(self.found.keys.wanted.wildcards))
        parents: list[Ancestor] = []
        while not (is_complete := self.is_complete()) and (parent := (yield from ancestry.next_parent())):
            parents.append(parent)
            if offered := self._offered(parent):
                borrowed = _borrowed(rule, self.found.target, parent, offered)
                self._take(parent, {key: parent.source for key in offered if key not in borrowed}, ancestry.has_gap)
        if not is_complete and not ancestry.is_cut_short:
            if self.child.is_new:
                self._take_what_parents_kept(parents)
            self._take_what_linked_parents_have(parents, ancestry.has_gap)
            while not self.is_complete() and (namespace := (yield from ancestry.next_namespace())):
                self._take(namespace, dict.fromkeys(self._offered(namespace), namespace.source), ancestry.has_gap)
        self.found.failures, self.found.has_lost_owner = ancestry.failures, ancestry.has_lost_owner

    def _is_wanted(self, key: str) -> bool:
        found = self.found
        if key in self.closed or key in found.supplied or key in found.left_out:
            return False
        is_asked = (self.only is None or key in self.only) and key in found.keys
        return is_asked and not (self.earlier and any(each.settles(key) for each in self.earlier))

    def _offered(self, ancestor: Ancestor) -> list[str]:
        is_parent = ancestor.resource in self.found.rule.parents
        return list(filter(self._is_wanted, self.found.target.of(ancestor.metadata))) if is_parent else []

    def _take(self, ancestor: Ancestor, sources: Mapping[str, ValueSource], is_past_gap: bool = False) -> None:
        found, values = self.found, self.found.target.of(ancestor.metadata)
        too_large = []
        if found.target.max_bytes is not None:
            present = {**self.current, **{k: v for each in (*self.earlier, found) for k, v in each.values.items()}}
            too_large = found.target.overflowing(present, {key: values[key] for key in sources})
        for key, source in sources.items():
            found.supplied[key] = Supply(values[key], ancestor.name, source, is_past_gap)
        found.leave_out(dict.fromkeys(too_large, TOO_LARGE))

    def _take_what_parents_kept(self, parents: Sequence[Ancestor]) -> None:
        """An orphaned ReplicaSet keeps its Deployment's values, and its new Pods get the same as its old ones."""
        present = {parent.source.uid_digest for parent in parents}
        for parent in (parent for parent in parents if record.has_record(parent.metadata)):
            recorded = record.sources_of(parent.metadata, self.found.target, self._offered(parent))
            gone = {k: s for k, s in recorded.items() if s.relation is Relation.OWNER and s.uid_digest not in present}
            self._take(parent, gone)

    def _take_what_linked_parents_have(self, parents: Sequence[Ancestor], is_past_gap: bool) -> None:
        """A claim may have a value from a StatefulSet that is gone, or by another rule. Its volume gets that too."""
        present = {parent.source.uid_digest for parent in parents}
        for parent in parents:
            if parent.source.relation is Relation.LINK and record.has_record(parent.metadata):
                recorded = record.sources_of(parent.metadata, self.found.target, self._offered(parent))
                keys = [
                    key
                    for key, source in recorded.items()
                    if source.uid_digest not in present
                    and not (source.relation is Relation.NAMESPACE and self.found.rule.from_namespace)
                ]
                self._take(parent, dict.fromkeys(keys, parent.source), is_past_gap)


def _borrowed(rule: InheritRule, target: MetadataMap, ancestor: Ancestor, keys: Sequence[str]) -> Set[str]:
    """The keys that the ancestor has from further up, where the value may have changed since."""
    borrowed = presumably_inherited(target, ancestor.metadata, keys)
    if target is ANNOTATIONS and ancestor.resource == "replicasets.apps" and "deployments.apps" in rule.parents:
        # The Deployment's controller copies annotations to a ReplicaSet in its own name, and never removes one.
        for entry in ancestor.metadata.managed_fields or ():
            if _REVISION in (written := target.keys_owned_by([entry])):
                borrowed |= written
    return borrowed

"""What a child is due: its own value wins, then the nearest ancestor's own value."""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import NamedTuple

from webhook.admission.questions import Asking, Failed
from webhook.admission.target import selects_namespace
from webhook.inherit.ancestry import Ancestor, Ancestry
from webhook.inherit.maps import ANNOTATIONS, MetadataMap
from webhook.inherit.origins import presumably_inherited
from webhook.inherit.parents import Child
from webhook.policy.inherit import InheritRule

_REVISION = "deployment.kubernetes.io/revision"


class Inheritance(NamedTuple):
    """What one rule found among the ancestors, each of which is named as `Kind/name`."""

    rule: InheritRule
    by_ancestor: Mapping[str, Mapping[str, str]]
    failures: Mapping[str, Failed]
    too_large: Mapping[str, Sequence[str]]
    """The keys that an ancestor supplies, and that the child has no room for."""
    has_lost_owner: bool = False

    @property
    def values(self) -> dict[str, str]:
        return {key: value for supplied in self.by_ancestor.values() for key, value in supplied.items()}

    @property
    def left_out(self) -> list[str]:
        return [key for keys in self.too_large.values() for key in keys]


def inheritances(
    rules: Iterable[InheritRule],
    target: MetadataMap,
    child: Child,
    current: Mapping[str, str],
    closed: Set[str],
    dropped: Set[str] | None = None,
) -> Asking[list[Inheritance]]:
    """Each rule in turn, for the keys that are not `closed`. What an enforcing rule supplies is closed to the rest.

    In an update, a rule that does not follow gives only the keys that were `dropped`.
    """
    found: list[Inheritance] = []
    for rule in rules:
        if rule.keys[target.name].wanted:
            if found and (last := found[-1]).rule.mode == "enforce":
                current, closed = {**current, **last.values}, {*closed, *last.values, *last.left_out}
            only = None if rule.follows else dropped
            found.append((yield from _from_ancestors(rule, target, child, current, closed, only)))
    return found


def _from_ancestors(
    rule: InheritRule,
    target: MetadataMap,
    child: Child,
    current: Mapping[str, str],
    closed: Set[str],
    only: Set[str] | None,
) -> Asking[Inheritance]:
    """Stops reading when there is nothing left to ask for."""
    keys, settled = rule.keys[target.name], set(closed)
    by_ancestor: dict[str, dict[str, str]] = {}
    too_large: dict[str, list[str]] = {}

    def is_wanted(key: str) -> bool:
        return key not in settled and (only is None or key in only) and key in keys

    def is_complete() -> bool:
        return not (only is None and keys.wanted.wildcards) and not any(map(is_wanted, only or keys.wanted.exact))

    selected = not is_complete() and (yield from selects_namespace(rule, child.namespace))
    if selected is not True:
        return Inheritance(rule, {}, {f"Namespace/{child.namespace}": selected} if selected else {}, {})
    ancestry = Ancestry(rule, child)
    while not is_complete() and (ancestor := (yield from ancestry.next())):
        values = target.of(ancestor.metadata)
        if ancestor.resource in rule.parents and (offered := list(filter(is_wanted, values))):
            borrowed = _borrowed(rule, target, ancestor, offered)
            own = {key: values[key] for key in offered if key not in borrowed}
            settled |= own.keys()
            if left_out := target.overflowing(current, own):
                too_large[ancestor.name] = left_out
            if fitting := {key: value for key, value in own.items() if key not in left_out}:
                by_ancestor[ancestor.name] = fitting
                current = {**current, **fitting}
    return Inheritance(rule, by_ancestor, ancestry.failures, too_large, ancestry.has_lost_owner)


def _borrowed(rule: InheritRule, target: MetadataMap, ancestor: Ancestor, keys: Sequence[str]) -> Set[str]:
    """The keys that the ancestor has from further up, where the value may have changed since."""
    if ancestor.is_last:
        return frozenset()
    borrowed = presumably_inherited(target, ancestor.metadata, keys)
    if target is ANNOTATIONS and ancestor.resource == "replicasets.apps" and "deployments.apps" in rule.parents:
        # The Deployment's controller copies annotations to a ReplicaSet in its own name, and never removes one.
        for entry in ancestor.metadata.managed_fields or ():
            if _REVISION in (written := target.keys_owned_by([entry])):
                borrowed |= written
    return borrowed

"""What a child is due: its own value wins, then the nearest ancestor's own value."""

from collections import deque
from collections.abc import Iterable, Mapping, Set
from typing import NamedTuple

from webhook.admission.questions import Asking, Failed, Found, ReadOwner
from webhook.admission.review import Metadata, metadata_of
from webhook.admission.target import selects_namespace
from webhook.inherit.maps import MetadataMap
from webhook.inherit.parents import parents_of
from webhook.policy.rules import InheritRule

MAX_ANCESTORS = 32


class Inheritance(NamedTuple):
    """What one rule found among the ancestors, each of which is named as `Kind/name`."""

    rule: InheritRule
    by_ancestor: Mapping[str, Mapping[str, str]]
    failures: Mapping[str, Failed]

    @property
    def values(self) -> dict[str, str]:
        return {key: value for supplied in self.by_ancestor.values() for key, value in supplied.items()}


def inheritances(
    rules: Iterable[InheritRule],
    target: MetadataMap,
    child: Metadata,
    namespace: str,
    present: Set[str],
    only: Set[str] | None = None,
) -> Asking[list[Inheritance]]:
    """Each rule in turn. A key that an enforcing rule supplies is closed to the rules after it."""
    found = []
    for rule in rules:
        found.append((yield from _from_ancestors(rule, target, child, namespace, present, only)))
        if rule.mode == "enforce":
            present = present | found[-1].values.keys()
    return found


def _from_ancestors(
    rule: InheritRule, target: MetadataMap, child: Metadata, namespace: str, present: Set[str], only: Set[str] | None
) -> Asking[Inheritance]:
    """Reads ancestors, nearest first, and stops when there is nothing left to ask for."""
    keys, settled = rule.keys[target.name], set(present)
    by_ancestor: dict[str, dict[str, str]] = {}
    failures: dict[str, Failed] = {}

    def is_wanted(key: str) -> bool:
        return key not in settled and (only is None or key in only) and key in keys

    def is_complete() -> bool:
        return not (only is None and keys.wanted.wildcards) and not any(map(is_wanted, only or keys.wanted.exact))

    selected = not is_complete() and (yield from selects_namespace(rule, namespace))
    if isinstance(selected, Failed):
        failures[f"Namespace/{namespace}"] = selected
    queue = deque(parents_of(child) if selected is True else ())
    seen: set[str] = set()
    while queue and len(seen) < MAX_ANCESTORS and not is_complete():
        parent = queue.popleft()
        if parent.uid in seen:
            continue
        seen.add(parent.uid)
        answer = yield ReadOwner(parent.api_version, parent.kind, namespace, parent.name)
        if isinstance(answer, Failed):
            failures[f"{parent.kind}/{parent.name}"] = answer
        elif isinstance(answer, Found) and (ancestor := metadata_of(answer.value)).uid == parent.uid:
            offered = [key for key in target.of(ancestor) if is_wanted(key)] if answer.resource in rule.parents else []
            inherited = target.inherited_keys(ancestor) if offered else ()
            if own := {key: target.of(ancestor)[key] for key in offered if key not in inherited}:
                by_ancestor[f"{parent.kind}/{parent.name}"] = own
                settled |= own.keys()
            queue += parents_of(ancestor)
    return Inheritance(rule, by_ancestor, failures)

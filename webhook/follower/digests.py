"""One number for all that inheritance reads of an object, so that any other change of it costs nothing."""

from collections.abc import Hashable
from functools import lru_cache
from typing import Generic, TypeVar

from webhook.follower.reading import Item
from webhook.inherit.maps import ANNOTATIONS, LABELS, MAPS, MetadataMap
from webhook.inherit.origins import Origin, origins
from webhook.inherit.parents import OPT_OUT
from webhook.policy.inherit import metadata_key
from webhook.policy.rules import Policy

T = TypeVar("T")

_SELECTED = ("namespaces", "persistentvolumeclaims")
"""A rule selects the first by any of its labels, and a StatefulSet the second."""
_LIKE_NONE = -1
"""`hash` never returns it."""


def merged(known: int | None, read: int) -> int:
    """A read may be older or newer than the last event. Where the two differ, any next event must count as a change."""
    return read if known in (None, read) else _LIKE_NONE


class Digests:
    def __init__(self, policy: Policy) -> None:
        self._rules = [rule for rule in policy.inherit if rule.is_followed]
        fields = [field for rule in policy.inherit for link in rule.links for field in link.fields]
        self._link_keys = list(dict.fromkeys(filter(None, map(metadata_key, fields))))
        self._link_parts = {field.steps[0] for field in fields if not metadata_key(field)}
        self._is_wanted = lru_cache(maxsize=4096)(self._wants)

    def as_ancestor(self, resource: str, item: Item) -> int:
        """What it has inherited is left out, as its children get that from further up."""
        return self._digest(resource, item, with_inherited=resource == "namespaces")

    def as_child(self, resource: str, item: Item) -> int:
        return hash((self._digest(resource, item, with_inherited=True), ANNOTATIONS.of(item).get(OPT_OUT)))

    def _digest(self, resource: str, item: Item, with_inherited: bool) -> int:
        parts: list[Hashable] = [item.uid, *((owner.uid, owner.controller) for owner in item.owner_references or ())]
        parts += ((getattr(item, name) or {}).get(key) for name, key in self._link_keys)
        if self._link_parts:
            # Metadata does not show these fields, only that they may have changed.
            parts.append((self._link_parts == {"f:spec"} and item.generation) or item.resource_version)
        if resource in _SELECTED:
            parts.append(frozenset(LABELS.of(item).items()))
        for target in MAPS:
            values = target.of(item)
            if keys := sorted(key for key in values if self._is_wanted(target, key)):
                parts += (
                    (target.name, key, values[key], origin)
                    for key, origin in origins(target, item, keys).items()
                    if with_inherited or origin is not Origin.INHERITED
                )
        return hash(tuple(parts))

    def _wants(self, target: MetadataMap, key: str) -> bool:
        return any(key in rule.keys[target.name] for rule in self._rules)


class Recent(Generic[T]):
    """A table that forgets what two sweeps in a row have not asked for, such as an object whose deletion we missed."""

    def __init__(self) -> None:
        self._newer: dict[int, T] = {}
        self._older: dict[int, T] = {}

    def get(self, key: int) -> T | None:
        if key in self._older:
            self._newer[key] = self._older.pop(key)
        return self._newer.get(key)

    def put(self, key: int, value: T) -> None:
        self._older.pop(key, None)
        self._newer[key] = value

    def drop(self, key: int) -> None:
        self._older.pop(key, None)
        self._newer.pop(key, None)

    def age(self) -> None:
        self._newer, self._older = {}, self._newer

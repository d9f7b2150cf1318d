"""Which children depend on which ancestors. It holds names and hashes, and no objects."""

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from webhook.follower.reading import ObjectKey, Place

_shared_place = lru_cache(maxsize=1024)(Place)
"""So that siblings do not each keep a copy."""


@dataclass(slots=True, eq=False)
class KnownChild:
    place: Place
    name: str
    digest: int | None = None
    ancestors: tuple["KnownAncestor", ...] = ()

    @property
    def key(self) -> ObjectKey:
        return ObjectKey(*self.place, self.name)


@dataclass(slots=True, eq=False)
class KnownAncestor:
    key: ObjectKey
    digest: int | None = None
    """None until it has been read."""
    changed_at: float = field(default_factory=time.monotonic)
    """A read that began earlier may be out of date."""
    children: list[KnownChild] = field(default_factory=list)


class Index:
    def __init__(self) -> None:
        self.ancestors: dict[ObjectKey, KnownAncestor] = {}
        self._children: dict[Place, dict[str, KnownChild]] = {}

    def child(self, key: ObjectKey) -> KnownChild:
        """It is added if it is new."""
        place = _shared_place(key.resource, key.namespace)
        siblings = self._children.setdefault(place, {})
        return siblings.get(key.name) or siblings.setdefault(key.name, KnownChild(place, key.name))

    def holds(self, child: KnownChild) -> bool:
        return self._children.get(child.place, {}).get(child.name) is child

    def children_of_type(self, resource: str) -> Iterator[KnownChild]:
        for place, siblings in self._children.items():
            yield from siblings.values() if place.resource == resource else ()

    def count(self, place: Place) -> int:
        return len(self._children.get(place, ()))

    def forget(self, child: KnownChild) -> None:
        if self.holds(child):
            self.keep_only(child, ())
            del self._children[child.place][child.name]
            if not self._children[child.place]:
                del self._children[child.place]

    def link(self, child: KnownChild, key: ObjectKey) -> KnownAncestor:
        ancestor = self.ancestors.get(key) or KnownAncestor(key)
        # The child may have been deleted while its plan was being made.
        if ancestor not in child.ancestors and self.holds(child):
            self.ancestors[key] = ancestor
            ancestor.children.append(child)
            child.ancestors += (ancestor,)
        return ancestor

    def keep_only(self, child: KnownChild, kept: Collection[ObjectKey]) -> None:
        """Unlinks the child's other ancestors, and forgets those that have no child left."""
        for ancestor in child.ancestors:
            if ancestor.key not in kept:
                ancestor.children.remove(child)
                if not ancestor.children:
                    del self.ancestors[ancestor.key]
        child.ancestors = tuple(ancestor for ancestor in child.ancestors if ancestor.key in kept)

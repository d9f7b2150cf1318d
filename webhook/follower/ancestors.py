"""Answers a plan's look-ups, and notes which ancestors each child depends on.

An answer may be a moment old. That does no harm, as a plan only decides whether to ask the webhook, which reads again.
"""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from cachetools import LRUCache, TTLCache

from webhook.admission.lookups import Answer, Failed, Found, ListObjects, Lookup, Lookups, ReadObject, ReadOwner
from webhook.follower.digests import Digests
from webhook.follower.index import Index, KnownAncestor, KnownChild
from webhook.follower.reading import ObjectKey, ObjectMeta, Reader
from webhook.follower.rights import Right
from webhook.kube import urls
from webhook.kube.client import ClusterError
from webhook.lookups.driver import drive
from webhook.lookups.resolver import Resolver

T = TypeVar("T")

KEPT_ANSWERS = 256
KEPT_LISTS = 32
LIST_SECONDS = 3
"""No watch tells us of a change in a list, such as a namespace's Services. So it serves one burst of work."""
_ABSENT = 0
_UNSURE = -1
"""A digest that `hash` never returns, so that the next event counts as a change."""


class Ancestors:
    def __init__(
        self,
        resolver: Resolver,
        reader: Reader,
        index: Index,
        digests: Digests,
        watch: Callable[[str], Awaitable[None]],
    ) -> None:
        self.types: set[str] = set()
        """Of all the ancestors that were asked for."""
        self._resolver = resolver
        self._reader = reader
        self._index = index
        self._digests = digests
        self._watch = watch
        self._answers: LRUCache[tuple[ObjectKey, bool], tuple[float, Answer]] = LRUCache(KEPT_ANSWERS)
        """Each with a time that its read did not begin before."""
        self._lists: TTLCache[Lookup, Answer] = TTLCache(KEPT_LISTS, LIST_SECONDS)
        self._forgotten_at = 0.0

    async def run(self, steps: Lookups[T], child: KnownChild, is_fresh: bool) -> tuple[T, set[Right]]:
        """The result, and the rights that it lacked. Raises ClusterError if a read fails for any other reason."""
        asked: set[ObjectKey] = set()
        lacked: set[Right] = set()

        async def look_up(lookup: Lookup) -> Answer:
            if isinstance(lookup, ReadObject | ReadOwner):
                if (key := await self._key_in(lookup)) is None:
                    return None
                asked.add(key)
                answer = await (self._read(lookup) if key == child.key else self._of(key, lookup, child, is_fresh))
            elif is_fresh or (answer := self._lists.get(lookup)) is None:
                answer = await self._read(lookup)
                self._lists[lookup] = answer
            if isinstance(answer, Failed):
                lacked.add(Right("list" if isinstance(lookup, ListObjects) else "get", answer.forbidden))
            return answer

        result = await drive(steps, look_up)
        self._index.keep_only(child, asked)
        return result, lacked

    def affected_by(self, key: ObjectKey, meta: ObjectMeta | None) -> Sequence[KnownChild]:
        """The children that depend on something that has changed in this object. `meta` is None if it is gone."""
        ancestor = self._index.ancestors.get(key)
        if ancestor is None or (digest := self._digest(key, meta)) == ancestor.digest:
            return ()
        ancestor.digest, ancestor.changed_at = digest, time.monotonic()
        self._lists.clear()
        return ancestor.children

    def forget_answers(self) -> None:
        self._forgotten_at = time.monotonic()
        self._lists.clear()

    async def _of(self, key: ObjectKey, lookup: ReadObject | ReadOwner, child: KnownChild, is_fresh: bool) -> Answer:
        self.types.add(key.resource)
        await self._watch(key.resource)  # First, so that no change falls between the read and the watch.
        ancestor = self._index.link(child, key)
        if self._reader.needs_whole(key.resource):
            lookup = replace(lookup, whole=True)
        not_before = time.monotonic() if is_fresh else max(ancestor.changed_at, self._forgotten_at)
        read_at, answer = self._answers.get((key, lookup.whole), (-1.0, None))
        if read_at < not_before:
            answer = await self._read(lookup, not_before)
            self._answers[key, lookup.whole] = not_before, answer
            if ancestor.changed_at <= not_before:
                self._note(ancestor, answer)
        return answer

    def _note(self, ancestor: KnownAncestor, answer: Answer) -> None:
        """A read may be newer than the last event. Where the two differ, the next event must count as a change."""
        digest = self._digest(ancestor.key, self._reader.reduced(answer.value) if isinstance(answer, Found) else None)
        ancestor.digest = digest if ancestor.digest in (None, digest) else _UNSURE

    def _digest(self, key: ObjectKey, meta: ObjectMeta | None) -> int:
        return self._digests.as_ancestor(key.resource, meta) if meta else _ABSENT

    async def _key_in(self, lookup: ReadObject | ReadOwner) -> ObjectKey | None:
        """None if the cluster has no such type."""
        if isinstance(lookup, ReadOwner):
            (group, _, version), what = lookup.api_version.rpartition("/"), lookup.kind
        else:
            group, version, what = lookup.group, lookup.version, lookup.plural
        try:
            resource = await self._resolver.discovery.resolve(group, version, what)
        except urls.BadName:
            return None
        if resource is None:
            return None
        return ObjectKey(resource.name, lookup.namespace if resource.namespaced else "", lookup.name)

    async def _read(self, lookup: Lookup, not_before: float | None = None) -> Answer:
        answer = await self._resolver.answer(lookup, not_before)
        if isinstance(answer, Failed) and not answer.forbidden:
            raise ClusterError(f"a look-up failed: {answer.reason}")
        return answer

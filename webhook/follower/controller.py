"""The follower's work under one policy. A new policy gets a new controller.

A child is queued when it changes, when one of its ancestors does, and at each sweep. A worker then makes its plan, and
asks the webhook to mend it if that is needed.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from webhook.admission.verdict import Settings
from webhook.follower.ancestors import Ancestors
from webhook.follower.digests import Digests
from webhook.follower.index import Index, KnownChild
from webhook.follower.mender import Mender
from webhook.follower.reading import DEFINITIONS, ObjectKey, ObjectMeta, Place, Reader
from webhook.follower.rights import Right, Rights
from webhook.follower.telemetry import FollowerTelemetry
from webhook.follower.watches import Listeners, Watches
from webhook.inherit.followed_types import FollowedTypes
from webhook.inherit.parents import Child
from webhook.inherit.plan import SyncMode, plan_for
from webhook.kube.client import Client, ClusterError
from webhook.kube.discovery import ApiResource
from webhook.lookups.resolver import Resolver
from webhook.runtime.work_queue import WorkQueue

SWEEP_SECONDS = 30 * 60
WORKERS = 8
MAX_AT_HAND = 500
"""So many queued children keep their metadata. Any others are read when their turn comes."""
WORTH_A_LIST = 8
LISTED_PER_CHILD = 20
"""One list replaces the reads of `WORTH_A_LIST` children or more, unless it holds over this many objects for each."""
DISCOVERY_LAG_SECONDS = 1


class Controller:
    def __init__(self, client: Client, settings: Settings, telemetry: FollowerTelemetry) -> None:
        self._settings = settings
        self._telemetry = telemetry
        self._followed = FollowedTypes(settings.policy)
        resolver = Resolver(client, telemetry.metrics.count_look_up)
        self._discovery = resolver.discovery
        self._reader = Reader(client, resolver.discovery, settings.policy)
        self._digests = Digests(settings.policy)
        self._index = Index()
        self._group = asyncio.TaskGroup()
        self._rights = Rights(client, settings.own_namespace, self._should_have, telemetry.failure_of("rights"))
        listeners = Listeners(self._on_event, self._on_start, telemetry.failure_of("watch"))
        self._watches = Watches(self._reader, self._rights, self._group, listeners)
        self._ancestors = Ancestors(resolver, self._reader, self._index, self._digests, self._watches.watch)
        self._mender = Mender(client, settings, telemetry)
        self._discoveries: WorkQueue[None] = WorkQueue(self._find_types, 1, telemetry.failure_of("discovery"))
        self._sweeps = WorkQueue(self._sweep, 1, telemetry.failure_of("list"))
        self._lists = WorkQueue(self._list, 2, telemetry.failure_of("list"))
        self._children = WorkQueue(self._sync, WORKERS, telemetry.failure_of("child"))
        self.queues: tuple[WorkQueue[Any], ...] = (self._discoveries, self._sweeps, self._lists, self._children)
        self._child_types: dict[str, bool] = {}
        """For each, whether RBAC has said that we may patch it."""
        self._ever_patchable: set[str] = set()
        self._to_list: dict[Place, set[KnownChild]] = defaultdict(set)
        self._at_hand: dict[KnownChild, ObjectMeta] = {}
        self._has_room = asyncio.Event()
        self._waiting: dict[Right, set[KnownChild]] = {}

    @property
    def closed_types(self) -> dict[str, int]:
        """Those that it cannot watch, read or patch, each with the API server's status code."""
        return dict.fromkeys(sorted(self._rights.closed_types), 403) | self._watches.failing

    async def run(self) -> None:
        async with self._group:
            for chore in (self._rights.check_forever(), *(queue.run() for queue in self.queues)):
                self._group.create_task(chore)
            while self._followed.rules:
                self._discoveries.add(None)
                await asyncio.sleep(SWEEP_SECONDS)
                self._mender.attempts.allow_one_more()
                self._rights.try_all_again()
                self._sweep_all()

    def _is_expected(self, name: str) -> bool:
        return name == DEFINITIONS or self._followed.names(name) or name in self._watches.ever_open

    def _should_have(self, right: Right) -> bool:
        if right.verb == "patch":
            return self._followed.names_as_child(right.resource) or right.resource in self._ever_patchable
        return self._is_expected(right.resource)

    async def _find_types(self, _key: None) -> None:
        await self._watches.watch(DEFINITIONS)
        served = [each for each in await self._discovery.everything() if {"list", "watch"} <= set(each.verbs)]
        await asyncio.gather(*(self._watches.watch(each.name) for each in served if each.name in self._followed.linked))
        children = [each.name for each in served if "patch" in each.verbs and self._followed.is_child(each.name)]
        await asyncio.gather(*map(self._watches.watch, children))
        for name in self._child_types.keys() - children:
            del self._child_types[name]
            for child in list(self._index.children_of_type(name)):
                self._index.forget(child)
        for name in children:
            if name not in self._child_types:
                self._child_types[name] = False
                self._sweeps.add(name)

    def _sweep_all(self) -> None:
        self._ancestors.forget_answers()
        for name in self._child_types:
            self._sweeps.add(name)

    def _on_start(self, name: str, follows_a_gap: bool) -> None:
        if name in self._followed.linked or (follows_a_gap and name in self._ancestors.types):
            self._sweep_all()
        elif name in self._child_types:
            self._sweeps.add(name)
        if name == DEFINITIONS and follows_a_gap:
            self._discoveries.add(None)

    def _on_event(self, resource: str, meta: ObjectMeta, is_deleted: bool) -> None:
        key = ObjectKey(resource, meta.namespace, meta.name)
        if resource == DEFINITIONS and (self._followed.is_child(meta.name) or meta.name in self._followed.linked):
            asyncio.get_running_loop().call_later(DISCOVERY_LAG_SECONDS, self._discoveries.add, None)
        with self._surviving_bugs():
            affected = self._ancestors.affected_by(key, None if is_deleted else meta)
            # The children of a deleted owner are the garbage collector's.
            if not is_deleted or self._followed.is_no_owner(resource):
                self._queue_all(affected)
            if is_deleted:
                self._index.forget(self._index.child(key))
            elif self._child_types.get(resource):
                child, digest = self._index.child(key), self._digests.as_child(resource, meta)
                if digest != child.digest:
                    child.digest = digest
                    if child in self._at_hand or len(self._at_hand) < MAX_AT_HAND:
                        self._at_hand[child] = meta
                    self._children.add(child)

    def _queue_all(self, children: Iterable[KnownChild]) -> None:
        by_place = defaultdict(list)
        for child in children:
            by_place[child.place].append(child)
        for place, siblings in by_place.items():
            if len(siblings) >= max(WORTH_A_LIST, self._index.count(place) / LISTED_PER_CHILD):
                self._to_list[place].update(siblings)
                self._lists.add(place)
            else:
                for child in siblings:
                    self._children.add(child)

    async def _sweep(self, name: str) -> None:
        if name not in self._child_types or (self._watches.failing.get(name) == 403 and not self._is_expected(name)):
            return  # If its watch ever starts, that brings a sweep.
        sweep_again, patching = partial(self._sweeps.add, name), Right("patch", name)
        self._child_types[name] = may_patch = await self._rights.has(patching)
        if not may_patch:
            self._rights.when_granted(patching, sweep_again)
            return
        self._ever_patchable.add(name)
        unseen = set(self._index.children_of_type(name))
        try:
            async for child, meta in self._listed(Place(name, "")):
                unseen.discard(child)
                await self._queue_listed(child, meta)
        except ClusterError as error:
            if (right := Right.missing_in(error)) is None:
                raise
            self._rights.when_granted(right, sweep_again)
            return
        for child in unseen:  # Its deletion may have fallen into a gap.
            self._children.add(child)

    async def _list(self, place: Place) -> None:
        """Spares the workers a read for each child. If the list fails, they make those reads after all."""
        if not (due := self._to_list.pop(place, None)):
            return
        try:
            async for child, meta in self._listed(place):
                if child in due:
                    await self._queue_listed(child, meta)
                    due.remove(child)
        finally:
            for child in due:
                self._children.add(child)

    async def _listed(self, place: Place) -> AsyncIterator[tuple[KnownChild, ObjectMeta]]:
        if resource := await self._reader.resolve(place.resource):
            async for meta in self._reader.listed(resource, place.namespace):
                yield self._index.child(ObjectKey(place.resource, meta.namespace, meta.name)), meta

    async def _queue_listed(self, child: KnownChild, meta: ObjectMeta) -> None:
        while self._at_hand and len(self._at_hand) >= MAX_AT_HAND:
            self._has_room.clear()
            await self._has_room.wait()
        with self._surviving_bugs():
            digest = self._digests.as_child(child.place.resource, meta)
            # Where the list and the watch differ, either may be the older. The worker then reads the child.
            if child.digest in (None, digest):
                child.digest = digest
                self._at_hand.setdefault(child, meta)
            self._children.add(child)

    async def _sync(self, child: KnownChild) -> None:
        meta, failures = self._at_hand.pop(child, None), self._children.failures(child)
        self._has_room.set()
        if not self._index.holds(child) or (resource := await self._reader.resolve(child.place.resource)) is None:
            return
        lacked: set[Right] = set()
        try:
            with self._surviving_bugs():
                # After a failure, nothing that the last try went by is trusted.
                if (meta := await self._read(resource, child) if failures or not meta else meta) is None:
                    return
                stored = Child(resource.name, meta.namespace, meta)
                planning = plan_for(stored, resource.api_version, self._settings, SyncMode.FOLLOW)
                plan, lacked = await self._ancestors.run(planning, child, is_fresh=failures > 0)
                self._telemetry.note_left_out(resource, meta, plan.left_out)
                if plan.is_needed:
                    await self._mender.mend(resource, meta, plan, failures)
        except ClusterError as error:
            if (right := Right.missing_in(error)) is None:
                raise
            lacked.add(right)
        for right in lacked:
            if right not in self._waiting:
                self._rights.when_granted(right, partial(self._resume, right))
            self._waiting.setdefault(right, set()).add(child)

    def _resume(self, right: Right) -> None:
        self._ancestors.forget_answers()
        self._queue_all(self._waiting.pop(right))

    async def _read(self, resource: ApiResource, child: KnownChild) -> ObjectMeta | None:
        digest = child.digest
        if (meta := await self._reader.get(resource, child.key)) is None:
            if child.digest == digest:
                self._index.forget(child)
        elif child.digest == digest:
            child.digest = self._digests.as_child(resource.name, meta)
        return meta

    @contextmanager
    def _surviving_bugs(self) -> Iterator[None]:
        """An object that we cannot handle would otherwise stop the follower at every start."""
        try:
            yield
        except ClusterError:
            raise
        except Exception as error:
            self._telemetry.note_bug(error)

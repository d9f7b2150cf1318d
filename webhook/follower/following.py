"""The follower's work under one policy. A new policy gets a new one of these.

There are three sizes of work. A child that has changed gets a check. When an ancestor changes, each place that has
children of it gets a walk: its objects are listed and planned. A sweep is a walk through all namespaces.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from webhook.admission.verdict import Settings
from webhook.follower import reading
from webhook.follower.ancestors import Ancestors, Name, Place
from webhook.follower.backlog import Backlog, retry_after
from webhook.follower.digests import Digests, Recent, merged
from webhook.follower.feeds import Feeds, Listeners, resolved
from webhook.follower.mender import Mender
from webhook.follower.reading import Item, item_of
from webhook.follower.telemetry import Telemetry
from webhook.inherit.mending import Plan
from webhook.inherit.reach import Reach
from webhook.kube.client import METADATA, ApiError, Client, ClusterError
from webhook.kube.discovery import ApiResource
from webhook.lookups.access import is_allowed
from webhook.lookups.facts import Facts

SWEEP_SECONDS = 30 * 60
WRITERS = 8
MAX_CHECKS = 1000
"""Past this many, a child is left to a walk of its place, so the backlog does not grow with the cluster."""
OVERFLOW_RETRY_SECONDS = 60
DISCOVERY_LAG_SECONDS = 1

_DEFINITIONS = "customresourcedefinitions.apiextensions.k8s.io"


class Following:
    def __init__(self, client: Client, settings: Settings, telemetry: Telemetry) -> None:
        self._client = client
        self._telemetry = telemetry
        self._reach = Reach(settings.policy)
        facts = Facts(client, telemetry.metrics.count_look_up)
        self._discovery = facts.discovery
        self._digests = Digests(settings.policy)
        self._group = asyncio.TaskGroup()
        listeners = Listeners(self._on_event, self._on_start, telemetry.failure_of("watch"), self._is_named)
        self._feeds = Feeds(client, self._discovery, self._group, listeners)
        self._ancestors = Ancestors(facts, self._digests, self._feeds.watch)
        self._mender = Mender(client, settings, self._ancestors, telemetry)
        self._types: Backlog[None] = Backlog(self._find_types, 1, telemetry.failure_of("discovery"))
        self._sweeps = Backlog(self._sweep, 1, telemetry.failure_of("list"))
        self._walks = Backlog(self._walk, 4, telemetry.failure_of("list"))
        self._checks = Backlog(self._check, 4, telemetry.failure_of("child"))
        self.backlogs: tuple[Backlog[Any], ...] = (self._types, self._sweeps, self._walks, self._checks)
        self._may_patch: dict[str, bool | None] = {}
        """For each type of child. None until RBAC has been asked."""
        self._seen: Recent[int] = Recent()
        """Each child's digest, by its UID."""
        self._changed: dict[Name, Item] = {}
        self._writers = asyncio.Semaphore(WRITERS)

    @property
    def closed_types(self) -> dict[str, int]:
        """Those that it cannot watch, read or patch, each with the API server's status code."""
        unpatched = (name for name, may in self._may_patch.items() if may is False)
        return dict.fromkeys((*unpatched, *self._ancestors.forbidden), 403) | self._feeds.failing

    async def run(self) -> None:
        async with self._group:
            for backlog in self.backlogs:
                self._group.create_task(backlog.run())
            while self._reach.rules:
                self._types.add(None)
                await asyncio.sleep(SWEEP_SECONDS)
                self._seen.age()
                self._ancestors.age()
                self._sweep_all()

    def _is_named(self, name: str) -> bool:
        return name == _DEFINITIONS or self._reach.names(name)

    async def _find_types(self, _key: None) -> None:
        await self._feeds.watch(_DEFINITIONS)
        served = [each for each in await self._discovery.everything() if {"list", "watch"} <= set(each.verbs)]
        await asyncio.gather(*(self._feeds.watch(each.name) for each in served if each.name in self._reach.linked))
        children = [each.name for each in served if "patch" in each.verbs and self._reach.is_child(each.name)]
        await asyncio.gather(*map(self._feeds.watch, children))
        for name in self._may_patch.keys() - children:
            del self._may_patch[name]
        for name in children:
            if name not in self._may_patch:
                self._may_patch[name] = None
                self._sweeps.add(Place(name))

    def _sweep_all(self) -> None:
        self._ancestors.forget_answers()
        for name in self._may_patch:
            self._sweeps.add(Place(name))

    def _on_start(self, name: str, follows_a_gap: bool) -> None:
        if name in self._reach.linked or (follows_a_gap and name in self._ancestors.types):
            self._sweep_all()
        elif name in self._may_patch:
            self._sweeps.add(Place(name))
        if name == _DEFINITIONS and follows_a_gap:
            self._types.add(None)

    def _on_event(self, resource: ApiResource, item: Item, is_deleted: bool) -> None:
        name = Name(resource.name, item.namespace, item.name)
        if resource.name == _DEFINITIONS and (self._reach.is_child(item.name) or item.name in self._reach.linked):
            asyncio.get_running_loop().call_later(DISCOVERY_LAG_SECONDS, self._types.add, None)
        with self._surviving_bugs():
            places = self._ancestors.affected_by(name, None if is_deleted else item)
            # The children of a deleted owner are the garbage collector's.
            for place in places if not is_deleted or self._reach.is_no_owner(resource.name) else ():
                self._walks.add(place)
            if is_deleted:
                self._seen.drop(hash(item.uid))
            elif self._may_patch.get(resource.name):
                self._on_child(name, item)

    def _on_child(self, name: Name, item: Item) -> None:
        digest = self._digests.as_child(name.resource, item)
        if digest == self._seen.get(hash(item.uid)):
            return
        self._seen.put(hash(item.uid), digest)
        if len(self._checks) < MAX_CHECKS or name in self._checks:
            self._changed[name] = item
            self._checks.add(name)
        else:
            self._walks.add(name.place)

    async def _check(self, name: Name) -> None:
        item = self._changed.pop(name, None)
        if (resource := await resolved(self._discovery, name.resource)) is None:
            return
        with self._minding_versions(resource), self._surviving_bugs():
            # With no item, an earlier try has failed, and nothing that it went by can be trusted.
            current = item or await self._read(resource, name)
            if current and (plan := await self._mender.plan(resource, current, is_fresh=item is None)):
                await self._mender.mend(resource, current, plan)

    async def _read(self, resource: ApiResource, name: Name) -> Item | None:
        try:
            return item_of(await self._client.get(resource.path(name.namespace, name.name), accept=METADATA))
        except ApiError as error:
            if error.code == 404 and error.details.get("name"):
                return None
            raise

    async def _sweep(self, place: Place) -> None:
        name = place.resource
        if name not in self._may_patch or self._feeds.failing.get(name) == 403:
            return  # If its watch ever starts, that brings a sweep.
        plural, _, group = name.partition(".")
        may_patch = await is_allowed(self._client, {"verb": "patch", "group": group, "resource": plural})
        self._may_patch[name] = may_patch
        if may_patch:
            await self._walk(place)
        elif self._reach.names(name):
            raise ClusterError(f"the follower may not patch {name}")

    async def _walk(self, place: Place) -> None:
        if (resource := await resolved(self._discovery, place.resource)) is None:
            return
        failure = None
        async with asyncio.TaskGroup() as writes:
            try:
                with self._minding_versions(resource):
                    async for item in reading.items(self._client, resource.path(place.namespace)):
                        with self._retrying(resource, item):
                            uid, digest = hash(item.uid), self._digests.as_child(resource.name, item)
                            self._seen.put(uid, merged(self._seen.get(uid), digest))
                            if plan := await self._mender.plan(resource, item):
                                await self._writers.acquire()
                                writes.create_task(self._write(resource, item, plan))
            except ClusterError as error:
                failure = error  # Raised here, it would cancel the writes, and reach the backlog inside a group.
        if failure:
            raise failure

    async def _write(self, resource: ApiResource, item: Item, plan: Plan) -> None:
        try:
            with self._retrying(resource, item):
                await self._mender.mend(resource, item, plan)
        finally:
            self._writers.release()

    @contextmanager
    def _retrying(self, resource: ApiResource, item: Item) -> Iterator[None]:
        """One child's failure stops no walk."""
        try:
            with self._surviving_bugs():
                yield
        except ClusterError as error:
            self._telemetry.failure_of("child")(error)
            name = Name(resource.name, item.namespace, item.name)
            if len(self._checks) < MAX_CHECKS:
                self._checks.add(name, max(retry_after(error), 0.5))
            else:
                self._walks.add(name.place, OVERFLOW_RETRY_SECONDS)

    @contextmanager
    def _surviving_bugs(self) -> Iterator[None]:
        """An object that we cannot handle would otherwise stop the follower at every start."""
        try:
            yield
        except ClusterError:
            raise
        except Exception as error:
            self._telemetry.note_bug(error)

    @contextmanager
    def _minding_versions(self, resource: ApiResource) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            if error.code == 404:
                self._discovery.forget(resource)
            raise

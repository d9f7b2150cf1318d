"""A watch for each type. None keeps objects: after a gap, a sweep finds what it missed."""

import asyncio
import random
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass

from webhook.follower import reading
from webhook.follower.backlog import retry_after
from webhook.follower.reading import Item
from webhook.kube.client import ApiError, Client, ClusterError
from webhook.kube.discovery import ApiResource, Discovery

FIRST_PAUSE, LONGEST_PAUSE = 0.1, 10
UNNAMED_PAUSE = 120
"""Between tries at a type that the policy does not name, and that RBAC has never let us watch."""


@dataclass(frozen=True)
class Listeners:
    on_event: Callable[[ApiResource, Item, bool], None]
    """The last argument is true if the object was deleted."""
    on_start: Callable[[str, bool], None]
    """A type's watch has begun anew. The last argument is true if there was a gap before it."""
    on_error: Callable[[ClusterError], None]
    is_named: Callable[[str], bool]


async def resolved(discovery: Discovery, name: str) -> ApiResource | None:
    plural, _, group = name.partition(".")
    return await discovery.resolve(group, "", plural)


class Feeds:
    def __init__(self, client: Client, discovery: Discovery, group: asyncio.TaskGroup, listeners: Listeners) -> None:
        self.failing: dict[str, int] = {}
        """The types that cannot be watched, each with the API server's status code."""
        self._client = client
        self._discovery = discovery
        self._group = group
        self._listeners = listeners
        self._tried: dict[str, asyncio.Event] = {}

    async def watch(self, name: str) -> None:
        """Returns once the type is watched, or the first try has failed."""
        if name not in self._tried:
            self._tried[name] = asyncio.Event()
            self._group.create_task(self._watch_while_served(name))
        await self._tried[name].wait()

    async def _watch_while_served(self, name: str) -> None:
        tried, version, pause, has_worked = self._tried[name], "", FIRST_PAUSE, False
        while True:
            resource, wait = None, 0.0
            try:
                if (resource := await resolved(self._discovery, name)) is None:
                    break
                start = version or await reading.latest_version(self._client, resource.path())
                async with aclosing(reading.events(self._client, resource.path(), start)) as events:
                    async for kind, item in events:
                        if not version:
                            self._listeners.on_start(name, tried.is_set())
                            tried.set()
                        version, has_worked = item.resource_version, True
                        self.failing.pop(name, None)
                        if kind != "BOOKMARK":
                            self._listeners.on_event(resource, item, kind == "DELETED")
                pause = FIRST_PAUSE
            except ClusterError as error:
                code = error.code if isinstance(error, ApiError) else 0
                version, wait = version if code in (0, 429) else "", retry_after(error)
                if code == 404 and resource:
                    self._discovery.forget(resource)
                elif code not in (0, 410, 429):
                    self.failing[name] = code
                if code == 403 and not has_worked and not self._listeners.is_named(name):
                    wait = UNNAMED_PAUSE * random.uniform(0.5, 1)
                elif code not in (404, 410):
                    self._listeners.on_error(ClusterError(f"{name}: {error}"))
                pause = min(pause * 2, LONGEST_PAUSE)
                tried.set()
            await asyncio.sleep(max(wait, pause * random.uniform(0.5, 1)))
        self.failing.pop(name, None)
        self._tried.pop(name).set()

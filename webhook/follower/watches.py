"""A watch for each type. None keeps objects: after a gap, a sweep finds what it missed."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass

from webhook.follower.reading import ObjectMeta, Reader
from webhook.follower.rights import Right, Rights
from webhook.kube.backoff import Backoff
from webhook.kube.client import ApiError, ClusterError

RECONNECT = Backoff(0.1, 10)


@dataclass(frozen=True)
class Listeners:
    on_event: Callable[[str, ObjectMeta, bool], None]
    """Gets the type's name, the object, and whether it was deleted."""
    on_start: Callable[[str, bool], None]
    """A type's watch has begun anew. The last argument is true if there was a gap before it."""
    on_error: Callable[[ClusterError], None]


class Watches:
    def __init__(self, reader: Reader, rights: Rights, group: asyncio.TaskGroup, listeners: Listeners) -> None:
        self.failing: dict[str, int] = {}
        """The types that cannot be watched, each with the API server's status code."""
        self.ever_open: set[str] = set()
        self._reader = reader
        self._rights = rights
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
        tried, version, failures = self._tried[name], "", 0
        while True:
            try:
                if (resource := await self._reader.resolve(name)) is None:
                    break
                async with aclosing(self._reader.events(resource, version)) as events:
                    async for kind, meta in events:
                        if not version:
                            self._listeners.on_start(name, tried.is_set())
                            self.ever_open.add(name)
                            tried.set()
                        elif meta.resource_version != version:
                            failures = 0
                        version = meta.resource_version
                        self.failing.pop(name, None)
                        if kind != "BOOKMARK":
                            self._listeners.on_event(name, meta, kind == "DELETED")
                await asyncio.sleep(RECONNECT.first)
            except ClusterError as error:
                code = error.code if isinstance(error, ApiError) else 0
                version = version if code in (0, 403, 429) else ""
                if code not in (0, 404, 410, 429):
                    self.failing[name] = code
                tried.set()
                if right := Right.missing_in(error):
                    await self._rights.granted(right)
                    continue
                if code not in (404, 410):
                    self._listeners.on_error(ClusterError(f"{name}: {error}"))
                failures += 1
                await asyncio.sleep(RECONNECT.seconds(failures, error))
        self.failing.pop(name, None)
        self._tried.pop(name).set()

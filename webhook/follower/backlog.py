"""A queue of keys. Each waits once however often it is added, and is worked on by one worker at a time."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from webhook.kube.client import ApiError, ClusterError

K = TypeVar("K", bound=Hashable)

FIRST_RETRY, LONGEST_RETRY = 0.5, 60
LONGEST_REST = 2
"""A key that is added again while it is worked on first rests as long as the work took, up to this."""


def retry_after(error: ClusterError) -> int:
    return error.retry_after if isinstance(error, ApiError) else 0


class Backlog(Generic[K]):
    def __init__(
        self, work: Callable[[K], Awaitable[None]], workers: int, on_error: Callable[[ClusterError], None]
    ) -> None:
        """Work that raises ClusterError is tried again, later each time."""
        self._work = work
        self._workers = workers
        self._on_error = on_error
        self._since: dict[K, float] = {}
        """Every key that is not done."""
        self._ready: asyncio.Queue[K] = asyncio.Queue()
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._added_again: dict[K, float | None] = {}
        """For each key in hand, when it was added again."""

    def __len__(self) -> int:
        return len(self._since)

    def __contains__(self, key: K) -> bool:
        return key in self._since

    @property
    def age(self) -> float:
        """Of the oldest key, in seconds."""
        return time.monotonic() - min(self._since.values()) if self._since else 0

    def add(self, key: K, delay: float = 0) -> None:
        if key in self._added_again:
            self._added_again[key] = self._added_again[key] or time.monotonic()
        elif key not in self._since:
            self._since[key] = time.monotonic()
            self._schedule(key, delay)

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(self._workers):
                    group.create_task(self._work_forever())
        finally:
            for timer in self._timers.values():
                timer.cancel()

    def _schedule(self, key: K, delay: float) -> None:
        if delay:
            self._timers[key] = asyncio.get_running_loop().call_later(delay, self._schedule, key, 0)
        else:
            self._timers.pop(key, None)
            self._ready.put_nowait(key)

    async def _work_forever(self) -> None:
        while True:
            key = await self._ready.get()
            self._added_again[key], began = None, time.monotonic()
            try:
                await self._work(key)
            except ClusterError as error:
                self._on_error(error)
                del self._added_again[key]
                pause = min(max((began - self._since[key]) / 2, FIRST_RETRY), LONGEST_RETRY)
                self._schedule(key, max(pause * random.uniform(0.7, 1), retry_after(error)))
            else:
                del self._since[key]
                if again := self._added_again.pop(key):
                    self._since[key] = again
                    self._schedule(key, min(time.monotonic() - began, LONGEST_REST))
            await asyncio.sleep(0)  # Most work needs no I/O, and the watches must have their turn.

"""A controller's queue of keys. Each waits once however often it is added, and has one worker at a time."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from webhook.kube.backoff import Backoff
from webhook.kube.client import ClusterError

K = TypeVar("K", bound=Hashable)

RETRY = Backoff(0.5, 30)
"""However long a fault lasts, the work is taken up again well within a minute of its end."""


class WorkQueue(Generic[K]):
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
        self._failures: dict[K, int] = {}
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._added_again: dict[K, bool] = {}
        """For each key that a worker has in hand."""

    def __len__(self) -> int:
        return len(self._since)

    @property
    def age(self) -> float:
        """Of the oldest key, in seconds."""
        return time.monotonic() - min(self._since.values()) if self._since else 0

    def failures(self, key: K) -> int:
        """How often in a row its work has failed."""
        return self._failures.get(key, 0)

    def add(self, key: K) -> None:
        """A key that is backing off keeps its turn, so that a stream of events cannot become a stream of retries."""
        if key in self._added_again:
            self._added_again[key] = True
        elif key not in self._since:
            self._since[key] = time.monotonic()
            self._ready.put_nowait(key)

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(self._workers):
                    group.create_task(self._work_forever())
        finally:
            for timer in self._timers.values():
                timer.cancel()

    async def _work_forever(self) -> None:
        while True:
            key = await self._ready.get()
            self._timers.pop(key, None)
            self._added_again[key] = False
            try:
                await self._work(key)
            except ClusterError as error:
                self._on_error(error)
                del self._added_again[key]
                self._failures[key] = self.failures(key) + 1
                pause = RETRY.seconds(self._failures[key], error)
                self._timers[key] = asyncio.get_running_loop().call_later(pause, self._ready.put_nowait, key)
            else:
                del self._since[key]
                self._failures.pop(key, None)
                if self._added_again.pop(key):
                    self.add(key)
            await asyncio.sleep(0)  # Most work needs no I/O, and the watches must have their turn.

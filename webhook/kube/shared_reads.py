"""Combines concurrent reads of one thing, and never hands out a result older than its request."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Generic, TypeVar

T = TypeVar("T")

PATIENCE = 0.5
"""Seconds to wait behind a read that is too early to share, and may be stuck on a dead connection."""
KEPT = 8
"""So many finished reads are kept. A request that waited for one ancestor often finds the next one read meanwhile."""


@dataclass(slots=True)
class _Read(Generic[T]):
    started: float
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    outcome: list[T] | Exception | None = None
    """None if whoever was making it gave up."""


class SharedReads(Generic[T]):
    def __init__(self) -> None:
        self._latest: dict[Hashable, _Read[T]] = {}
        self._finished: dict[Hashable, tuple[float, T]] = {}

    async def read(self, key: Hashable, fetch: Callable[[], Awaitable[T]], not_before: float) -> T:
        """Join a read that began after `not_before`. Those who come too late for one share the next."""
        if (finished := self._finished.get(key)) is not None and finished[0] >= not_before:
            return finished[1]
        earlier = self._latest.get(key)
        if earlier is not None and earlier.started < not_before:
            with suppress(TimeoutError):
                async with asyncio.timeout(PATIENCE):
                    await earlier.ended.wait()
        while (shared := self._latest.get(key)) is not None and shared.started >= not_before:
            await shared.ended.wait()
            if isinstance(shared.outcome, Exception):
                raise shared.outcome
            if shared.outcome is not None:
                return shared.outcome[0]
        return await self._make(key, fetch)

    async def _make(self, key: Hashable, fetch: Callable[[], Awaitable[T]]) -> T:
        """In the caller's own task: one more task would cost every lone read two turns of the event loop."""
        read = self._latest[key] = _Read(time.monotonic())
        try:
            read.outcome = [await fetch()]
            self._finished.pop(key, None)
            self._finished[key] = (read.started, read.outcome[0])
            if len(self._finished) > KEPT:
                del self._finished[next(iter(self._finished))]
            return read.outcome[0]
        except Exception as error:
            read.outcome = error
            raise
        finally:
            read.ended.set()
            if self._latest.get(key) is read:
                del self._latest[key]

"""A number of bytes that reviews share, and the queue for them."""

import asyncio
from bisect import insort
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

MAX_WAITING = 256
"""The API server runs 200 writes at once by default. Each waiting connection holds some buffers."""


class NoRoom(Exception):
    pass


@dataclass(eq=False)
class _Claim:
    size: int
    answer: asyncio.Future[bool]


class Room:
    """The smallest claim goes first, so a flood of huge reviews does not keep out one that is merely large."""

    def __init__(self, size: int) -> None:
        self._size = self._free = size
        self._waiting: list[_Claim] = []

    @asynccontextmanager
    async def holding(self, size: int, patience: float) -> AsyncIterator[None]:
        """Waits up to `patience` seconds. A claim for more than there is gets all of it."""
        claim = _Claim(min(size, self._size), asyncio.get_running_loop().create_future())
        insort(self._waiting, claim, key=lambda each: each.size)
        self._hand_out()
        try:
            if not claim.answer.done():
                await asyncio.wait([claim.answer], timeout=patience)
            if not (claim.answer.done() and claim.answer.result()):
                raise NoRoom
            yield
        finally:
            if not claim.answer.done():
                self._waiting.remove(claim)
            elif claim.answer.result():
                self._free += claim.size
                self._hand_out()

    def _hand_out(self) -> None:
        while self._waiting and self._waiting[0].size <= self._free:
            claim = self._waiting.pop(0)
            self._free -= claim.size
            claim.answer.set_result(True)
        if len(self._waiting) > MAX_WAITING:
            self._waiting.pop().answer.set_result(False)

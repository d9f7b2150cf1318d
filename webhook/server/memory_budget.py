"""A number of bytes that reviews share, and the queue for them."""

import asyncio
from bisect import insort
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

MAX_WAITING = 256
"""The API server runs 200 writes at once by default. Each waiting connection holds some buffers."""


class OverBudget(Exception):
    pass


@dataclass(eq=False)
class _Reservation:
    size: int
    answer: asyncio.Future[bool]


class MemoryBudget:
    """The smallest reservation goes first, so a flood of huge reviews does not keep out one that is merely large."""

    def __init__(self, size: int) -> None:
        self._size = self._free = size
        self._waiting: list[_Reservation] = []

    @asynccontextmanager
    async def holding(self, size: int, patience: float) -> AsyncIterator[None]:
        """Waits up to `patience` seconds. A reservation for more than there is gets all of it."""
        reservation = _Reservation(min(size, self._size), asyncio.get_running_loop().create_future())
        insort(self._waiting, reservation, key=lambda each: each.size)
        self._hand_out()
        try:
            if not reservation.answer.done():
                await asyncio.wait([reservation.answer], timeout=patience)
            if not (reservation.answer.done() and reservation.answer.result()):
                raise OverBudget
            yield
        finally:
            if not reservation.answer.done():
                self._waiting.remove(reservation)
            elif reservation.answer.result():
                self._free += reservation.size
                self._hand_out()

    def _hand_out(self) -> None:
        while self._waiting and self._waiting[0].size <= self._free:
            reservation = self._waiting.pop(0)
            self._free -= reservation.size
            reservation.answer.set_result(True)
        if len(self._waiting) > MAX_WAITING:
            self._waiting.pop().answer.set_result(False)

"""Large reviews take turns for memory and for one thread, so that a flood of them leaves the small ones alone."""

import asyncio
import gc
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from typing import Any

from aiohttp import web

from webhook.server.memory_budget import MemoryBudget
from webhook.server.transport import MAX_BODY, Refused, read_large_body

BODY_BYTES = 12 * 1024 * 1024
"""Six reviews of a 1 MB object. A body that is larger still has the budget to itself."""
PARSED_BYTES = 48 * 1024 * 1024
BYTES_PER_VALUE = 100
"""Parsed, the three bytes of `{},` take about this many."""
MAX_VALUES = 4_000_000
"""More than two objects of the 1.5 MiB that etcd stores can hold."""

_VALUES_PER_MATCH = 10_000
_MANY_VALUES = re.compile(rb'(?:(?:[^"{\[,]++|"(?:[^"\\]++|\\.)*+")*+[{\[,]){%d}+' % _VALUES_PER_MATCH, re.DOTALL)


class LargeReviews:
    def __init__(self) -> None:
        self._bodies = MemoryBudget(BODY_BYTES)
        self._parsed = MemoryBudget(PARSED_BYTES)
        self._thread = ThreadPoolExecutor(1, "large-review")

    async def read(
        self, request: web.BaseRequest, start: bytes, held: AsyncExitStack, patience: Callable[[], float]
    ) -> bytes:
        """The body that begins with `start`, once there is memory to read and parse it. `held` keeps that memory."""
        await held.enter_async_context(self._bodies.holding(request.content_length or MAX_BODY, patience()))
        body = await read_large_body(request, start)
        await held.enter_async_context(self._parsed.holding(await self.in_thread(_parsed_size, body), patience()))
        return body

    async def in_thread(self, function: Callable[..., Any], *arguments: Any) -> Any:
        job = self._thread.submit(_uncollected, function, *arguments)
        try:
            return await asyncio.wrap_future(job)
        except asyncio.CancelledError:
            # A job that has begun cannot be stopped, and its memory is in use until it ends.
            if not job.cancel():
                with suppress(Exception):
                    await asyncio.wrap_future(job)
            raise
        finally:
            # A failed job holds its exception, which holds this frame, and so the body.
            del job


def _parsed_size(body: bytes) -> int:
    """An estimate, which is too high where strings hold brackets and commas."""
    values = sum(map(body.count, (b"{", b"[", b",")))
    if values > MAX_VALUES and _has_too_many_values(body):
        raise Refused(413, f"the body holds more than {MAX_VALUES:,} values")
    return len(body) + values * BYTES_PER_VALUE


def _has_too_many_values(body: bytes) -> bool:
    """Slower than counting bytes, as it passes over strings."""
    position = 0
    for _ in range(MAX_VALUES // _VALUES_PER_MATCH):
        if not (found := _MANY_VALUES.match(body, position)):
            return False
        position = found.end()
    return True


def _uncollected(function: Callable[..., Any], *arguments: Any) -> Any:
    """Parsed JSON has no cycles, and collecting its many objects would cost more than linearly."""
    gc.disable()
    try:
        return function(*arguments)
    finally:
        gc.enable()

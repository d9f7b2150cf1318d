"""Starting and stopping a long-running process: its event loop, signals, probes and background tasks."""

import asyncio
import gc
import logging
import re
import secrets
import signal
import socket
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from contextlib import suppress
from typing import Any

import uvloop
from aiohttp import web
from prometheus_client import CollectorRegistry
from prometheus_client.aiohttp import make_aiohttp_handler

from webhook.kube.client import Client, ClusterError, connect
from webhook.kube.credentials import Connection
from webhook.kube.watch import SILENCE
from webhook.runtime.log import LibraryLog, Log

LAST_WRITES_SECONDS = 3


class Runtime:
    def __init__(self, client: Client, log: Log, stop: asyncio.Event) -> None:
        self.client = client
        self.log = log
        self.name = re.sub(r"[^\w.-]", "-", socket.gethostname(), flags=re.ASCII) + "." + secrets.token_hex(2)
        """It is unique, though two processes share a host, and can be a key of a ConfigMap."""
        self._stop = stop
        self._probes: web.AppRunner | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._has_crashed = False

    async def serve_probes(
        self,
        host: str | None,
        port: int,
        problems: Callable[[], Sequence[str]],
        registry: CollectorRegistry,
        before_scrape: Callable[[], None] = lambda: None,
    ) -> None:
        """The plain HTTP port. The process is ready while it has no `problems`."""
        scrape = make_aiohttp_handler(registry)

        async def alive(_request: web.Request) -> web.Response:
            """Checks only that the event loop runs, because a restart would not bring the API server back."""
            return web.Response(text="ok\n")

        async def ready(_request: web.Request) -> web.Response:
            found = problems()
            return web.Response(status=503 if found else 200, text="\n".join(found or ["ok"]) + "\n")

        async def metrics(request: web.Request) -> web.StreamResponse:
            before_scrape()
            return await scrape(request)

        app = web.Application()
        app.add_routes([web.get("/healthz", alive), web.get("/readyz", ready), web.get("/metrics", metrics)])
        self._probes = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await self._probes.setup()
        await web.TCPSite(self._probes, host, port).start()

    async def run_until_stopped(self, chores: Iterable[Coroutine[Any, Any, None]]) -> None:
        """Returns at a signal, or when a chore fails. The others go on until `finish`.

        No chore ends by itself. A process that went on without one might keep a policy that never changes.
        """
        self._tasks = [asyncio.create_task(chore) for chore in chores]
        for task in self._tasks:
            task.add_done_callback(lambda _: self._stop.set())
        await self._stop.wait()
        for error in filter(None, (task.exception() for task in self._tasks if task.done())):
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            self.log.bug("a background task failed", error)
            self._has_crashed = True
        self.log.write("info", "shutting down")

    async def linger(self, seconds: float) -> None:
        """A second signal cuts the wait short."""
        self._stop.clear()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stop.wait(), seconds)

    async def finish(self, *last_writes: Callable[[], Awaitable[None]]) -> int:
        """Ends the chores, and gives the last writes a moment. Returns the exit code."""
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)
        with suppress(TimeoutError):
            async with asyncio.timeout(LAST_WRITES_SECONDS):
                for write in last_writes:
                    with suppress(ClusterError):
                        await write()
        if self._probes:
            await self._probes.cleanup()
        return 1 if self._has_crashed else 0


def run(target: Connection, log: Log, main: Callable[[Runtime], Awaitable[int]], connections: int = 64) -> int:
    """Returns the exit code that `main` gives. `connections` is the most to the API server, or 0 for any number."""
    gc.freeze()  # What was imported lives for ever, so the collector need not look at it again.
    logging.root.addHandler(LibraryLog(log))
    logging.captureWarnings(True)

    async def connected() -> int:
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        # The loop's own handler would print an exception's text, which may quote a value.
        loop.set_exception_handler(
            lambda _loop, context: log.bug("a callback failed", context.get("exception") or RuntimeError())
        )
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, stop.set)
        async with connect(target, SILENCE, connections) as client:
            return await main(Runtime(client, log, stop))

    try:
        return uvloop.run(connected())
    finally:
        log.finish()

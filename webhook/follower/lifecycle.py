"""Starting a follower, giving it each new policy, and saying that it runs."""

import asyncio
import gc
import logging
import re
import secrets
import signal
import socket
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import uvloop
from aiohttp import web
from prometheus_client.aiohttp import make_aiohttp_handler

from webhook import __version__
from webhook.admission.verdict import Settings
from webhook.follower.following import Following
from webhook.follower.telemetry import Telemetry
from webhook.kube import urls
from webhook.kube.client import ApiError, Client, ClusterError, Object, connect
from webhook.kube.credentials import Target
from webhook.kube.watch import SILENCE, follow
from webhook.policy.load import load_policy
from webhook.registration.webhooks import NAME
from webhook.server.log import LibraryLog, Log
from webhook.state.followers import FollowerReport, publish, withdraw
from webhook.state.objects import LAST_GOOD_POLICY
from webhook.state.policy_store import PolicyStore
from webhook.state.replicas import HEARTBEAT_SECONDS

TICK_SECONDS = 0.2
RETRY_SECONDS = 2
LAST_WRITE_SECONDS = 3
LONGEST_RETRY_AFTER = 300


def run(target: Target, namespace: str, host: str | None, http_port: int) -> int:
    """Returns the exit code."""
    gc.freeze()
    log = Log(lambda _count: None)
    logging.root.addHandler(LibraryLog(log))
    logging.captureWarnings(True)

    async def connected() -> int:
        # Each watch holds a connection.
        async with connect(target, SILENCE, connections=0) as client:
            client.longest_pause = LONGEST_RETRY_AFTER
            return await _Follower(client, namespace, log).run(host, http_port)

    try:
        return uvloop.run(connected())
    finally:
        log.finish()


class _Follower:
    def __init__(self, client: Client, namespace: str, log: Log) -> None:
        self._client = client
        self._namespace = namespace
        self._log = log
        self._name = re.sub(r"[^\w.-]", "-", socket.gethostname(), flags=re.ASCII) + "." + secrets.token_hex(2)
        self._telemetry = Telemetry(client, namespace, self._name, log)
        self._policies = PolicyStore(client, namespace, lambda *_: log.write("warning", "the policy is not valid"))
        self._digest = ""
        """Of the policy in force. Empty until it has been read."""
        self._following = Following(client, Settings(load_policy("")), self._telemetry)
        metrics = self._telemetry.metrics
        metrics.backlog.set_function(lambda: sum(map(len, self._following.backlogs)))
        metrics.oldest.set_function(lambda: max(backlog.age for backlog in self._following.backlogs))

    async def run(self, host: str | None, http_port: int) -> int:
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        # The loop's own handler would print an exception's text, which may quote a value.
        loop.set_exception_handler(
            lambda _loop, context: self._log.bug("a callback failed", context.get("exception") or RuntimeError())
        )
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, stop.set)
        probes = web.AppRunner(self._probe_app(), access_log=None, shutdown_timeout=1)
        await probes.setup()
        await web.TCPSite(probes, host, http_port).start()
        self._log.write("info", "listening", release=__version__, follower=self._name, httpPort=http_port)

        tasks = [asyncio.create_task(chore) for chore in self._chores()]
        for task in tasks:
            task.add_done_callback(lambda _: stop.set())
        await stop.wait()
        crashes = [error for task in tasks if task.done() and (error := task.exception())]
        for error in crashes:
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            self._log.bug("a background task failed", error)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        with suppress(ClusterError, TimeoutError):
            async with asyncio.timeout(LAST_WRITE_SECONDS):
                await withdraw(self._client, self._namespace, self._name)
        await probes.cleanup()
        return 1 if crashes else 0

    def _chores(self) -> list[Coroutine[Any, Any, None]]:
        config_maps, on_error = urls.config_maps(self._namespace), self._telemetry.failure_of("watch")
        return [
            follow(self._client, config_maps, NAME, self._policies.on_config_map, on_error),
            follow(self._client, config_maps, LAST_GOOD_POLICY, self._policies.on_last_good, on_error),
            self._follow_each_policy(),
            self._report_forever(),
            self._telemetry.store_findings_forever(),
            self._telemetry.events.write_forever(),
        ]

    async def _follow_each_policy(self) -> None:
        await self._next_policy()
        while True:
            policy = self._policies.policy
            self._digest = policy.digest
            self._following = Following(self._client, Settings(policy, False, self._namespace), self._telemetry)
            self._log.write("info", "policy adopted", digest=policy.digest)
            async with asyncio.TaskGroup() as group:
                work = group.create_task(self._following.run())
                await self._next_policy()
                work.cancel()

    async def _next_policy(self) -> None:
        while not self._policies.is_loaded or self._policies.policy.digest == self._digest:
            await asyncio.sleep(TICK_SECONDS)

    async def _report_forever(self) -> None:
        """Write our entry when it changes, and at every heartbeat."""
        on_error, sent, sent_at = self._telemetry.failure_of("heartbeat"), None, 0.0
        stored: Object | None = None
        while True:
            await asyncio.sleep(TICK_SECONDS)
            digest, closed = news = self._digest, self._following.closed_types
            if not digest or (news == sent and time.monotonic() - sent_at < HEARTBEAT_SECONDS):
                continue
            now = self._client.clock.datetime()
            report = FollowerReport(release=__version__, policy=digest, closed_types=closed, time=now)
            try:
                stored = await publish(self._client, self._namespace, self._name, report, stored)
                sent, sent_at = news, time.monotonic()
            except ClusterError as error:
                stored = None
                if not (isinstance(error, ApiError) and error.code == 409):
                    on_error(error)
                    await asyncio.sleep(RETRY_SECONDS)

    def _probe_app(self) -> web.Application:
        async def alive(_request: web.Request) -> web.Response:
            return web.Response(text="ok\n")

        async def ready(request: web.Request) -> web.Response:
            return await alive(request) if self._digest else web.Response(status=503, text="no policy has been read\n")

        app = web.Application()
        app.router.add_get("/healthz", alive)
        app.router.add_get("/readyz", ready)
        app.router.add_get("/metrics", make_aiohttp_handler(self._telemetry.metrics.registry))
        return app

"""Starting a replica, and stopping it without losing a call."""

import asyncio
import ctypes
import gc
import logging
import re
import secrets
import signal
import socket
import sys
from contextlib import suppress

import uvloop
from aiohttp import web

from webhook import __version__
from webhook.kube.client import Client, ClusterError, connect
from webhook.kube.watch import SILENCE
from webhook.lookups.facts import Facts
from webhook.registration.webhooks import TIMEOUT_SECONDS
from webhook.server.heartbeat import Heartbeat
from webhook.server.log import LibraryLog, Log
from webhook.server.metrics import Metrics
from webhook.server.options import Options
from webhook.server.probes import probe_app
from webhook.server.reconciler import Reconciler
from webhook.server.reviews import Reviews
from webhook.server.telemetry import Telemetry
from webhook.server.tls import server_context
from webhook.server.transport import READ_SECONDS, AdmissionServer

LAST_WRITES_SECONDS = 3
LAST_CONNECTIONS_SECONDS = 0.3
"""For a connection accepted just before the listener closed to finish its handshake and send its request."""

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def run(options: Options) -> int:
    """Returns the exit code."""
    # A large review in its thread yields to the event loop this often.
    sys.setswitchinterval(0.001)
    # Garbage collection can be rare: imported objects live for ever, and a review makes no reference cycles.
    gc.freeze()
    gc.set_threshold(10_000, 20, 100)
    _return_large_blocks()
    return uvloop.run(_run(options))


def _return_large_blocks() -> None:
    """Left alone, glibc learns to keep freed blocks of up to 32 MiB, for each thread apart."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 512 * 1024)
        mallopt(_M_TRIM_THRESHOLD, 4 * 1024 * 1024)


async def _run(options: Options) -> int:
    metrics = Metrics()
    log = Log(metrics.dropped_log_lines.inc)
    logging.root.addHandler(LibraryLog(log))
    logging.captureWarnings(True)
    stop = asyncio.Event()
    # The loop's own handler would print an exception's text, which may quote a value.
    asyncio.get_running_loop().set_exception_handler(
        lambda _loop, context: log.bug("a callback failed", context.get("exception") or RuntimeError())
    )
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    try:
        async with connect(options.target, SILENCE) as client:
            return await _serve(client, options, log, metrics, stop)
    finally:
        log.finish()


async def _serve(client: Client, options: Options, log: Log, metrics: Metrics, stop: asyncio.Event) -> int:
    replica = re.sub(r"[^\w.-]", "-", socket.gethostname(), flags=re.ASCII) + "." + secrets.token_hex(2)
    tls = server_context(options.client_ca)
    telemetry = Telemetry(client, options.namespace, replica, log, metrics)
    reconciler = Reconciler(client, options, replica, tls, telemetry)
    facts = Facts(client, metrics.count_look_up)
    heartbeat = Heartbeat(client, options.namespace, replica, reconciler, telemetry)
    admission = AdmissionServer(Reviews(reconciler, facts, telemetry, client.clock).handle)

    probes = web.AppRunner(probe_app(reconciler, telemetry), access_log=None, shutdown_timeout=1)
    await probes.setup()
    await web.TCPSite(probes, options.host, options.http_port).start()
    listener = await asyncio.get_running_loop().create_server(
        admission, options.host, options.port, ssl=tls, backlog=1024, ssl_handshake_timeout=READ_SECONDS * 2
    )
    log.write("info", "listening", release=__version__, replica=replica, port=options.port, httpPort=options.http_port)

    chores = [telemetry.store_findings_forever(), heartbeat.send_forever(), telemetry.events.write_forever()]
    chores.append(admission.refuse_slow_headers_forever())
    tasks = [asyncio.create_task(work) for work in (*reconciler.tasks(), *chores)]
    for task in tasks:
        task.add_done_callback(lambda _: stop.set())
    await stop.wait()
    # None of them ends by itself. A replica that went on without one would serve a policy that never changes.
    crashes = [error for task in tasks if task.done() and (error := task.exception())]
    for error in crashes:
        log.bug("a background task failed", error)

    log.write("info", "shutting down")
    reconciler.is_stopping = admission.is_draining = True
    stop.clear()
    with suppress(TimeoutError):  # A second signal cuts the wait short.
        await asyncio.wait_for(stop.wait(), options.shutdown_delay.total_seconds())
    listener.close()
    await asyncio.sleep(LAST_CONNECTIONS_SECONDS)
    await admission.drain(TIMEOUT_SECONDS)
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    with suppress(ClusterError, TimeoutError):
        async with asyncio.timeout(LAST_WRITES_SECONDS):
            await telemetry.store_last_findings()
            await heartbeat.remove_entry()
    await probes.cleanup()
    return 1 if crashes else 0

"""Starting a replica, and stopping it without losing a call."""

import asyncio
import ctypes
import gc
import sys

from webhook import __version__
from webhook.lookups.resolver import Resolver
from webhook.registration.webhooks import TIMEOUT_SECONDS
from webhook.runtime import lifecycle
from webhook.runtime.heartbeat import Heartbeat
from webhook.runtime.lifecycle import Runtime
from webhook.runtime.log import Log
from webhook.server.metrics import Metrics
from webhook.server.options import Options
from webhook.server.reconciler import Reconciler
from webhook.server.reviews import Reviews
from webhook.server.telemetry import Telemetry
from webhook.server.tls import server_context
from webhook.server.transport import READ_SECONDS, AdmissionServer
from webhook.state.replicas import REPLICAS

LAST_CONNECTIONS_SECONDS = 0.3
"""For a connection accepted just before the listener closed to finish its handshake and send its request."""

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def run(options: Options) -> int:
    """Returns the exit code."""
    # A large review in its thread yields to the event loop this often.
    sys.setswitchinterval(0.001)
    # Garbage collection can be rare, as a review makes no reference cycles.
    gc.set_threshold(10_000, 20, 100)
    _return_large_blocks()
    metrics = Metrics()
    log = Log(metrics.dropped_log_lines.inc)
    return lifecycle.run(options.target, log, lambda runtime: _serve(runtime, options, metrics))


def _return_large_blocks() -> None:
    """Left alone, glibc learns to keep freed blocks of up to 32 MiB, for each thread apart."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 512 * 1024)
        mallopt(_M_TRIM_THRESHOLD, 4 * 1024 * 1024)


async def _serve(runtime: Runtime, options: Options, metrics: Metrics) -> int:
    client, log, replica, namespace = runtime.client, runtime.log, runtime.name, options.namespace
    tls = server_context(options.client_ca)
    telemetry = Telemetry(client, namespace, replica, log, metrics)
    reconciler = Reconciler(client, options, replica, tls, telemetry)
    resolver = Resolver(client, metrics.count_look_up)
    heartbeat = Heartbeat(client, namespace, REPLICAS, replica, reconciler.report, telemetry.failure_of("heartbeat"))
    admission = AdmissionServer(Reviews(reconciler, resolver, telemetry, client.clock).handle)

    await runtime.serve_probes(
        options.host, options.http_port, reconciler.problems, metrics.registry, telemetry.catch_up
    )
    listener = await asyncio.get_running_loop().create_server(
        admission, options.host, options.port, ssl=tls, backlog=1024, ssl_handshake_timeout=READ_SECONDS * 2
    )
    log.write("info", "listening", release=__version__, replica=replica, port=options.port, httpPort=options.http_port)
    await runtime.run_until_stopped(
        [
            *reconciler.tasks(),
            heartbeat.send_forever(),
            admission.refuse_slow_headers_forever(),
            telemetry.store_findings_forever(),
            telemetry.events.write_forever(),
        ]
    )

    reconciler.is_stopping = admission.is_draining = True
    await runtime.linger(options.shutdown_delay.total_seconds())
    listener.close()
    await asyncio.sleep(LAST_CONNECTIONS_SECONDS)
    await admission.drain(TIMEOUT_SECONDS)
    telemetry.catch_up()
    return await runtime.finish(telemetry.store_last_findings, heartbeat.remove_entry)

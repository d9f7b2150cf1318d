"""Starting a follower, giving it each new policy, and saying that it runs."""

import asyncio

from webhook import __version__
from webhook.admission.verdict import Settings
from webhook.follower.controller import Controller
from webhook.follower.telemetry import FollowerTelemetry
from webhook.kube import urls
from webhook.kube.credentials import Connection
from webhook.kube.watch import follow
from webhook.policy.load import load_policy
from webhook.registration.webhooks import NAME
from webhook.runtime import lifecycle
from webhook.runtime.heartbeat import Heartbeat
from webhook.runtime.lifecycle import Runtime
from webhook.runtime.log import Log
from webhook.state.followers import FOLLOWERS, FollowerReport
from webhook.state.objects import LAST_GOOD_POLICY
from webhook.state.policy_store import PolicyStore

TICK_SECONDS = 0.2
LONGEST_RETRY_AFTER = 300


def run(target: Connection, namespace: str, host: str | None, http_port: int) -> int:
    """Returns the exit code."""

    async def main(runtime: Runtime) -> int:
        runtime.client.longest_pause, runtime.client.has_lasting_watches = LONGEST_RETRY_AFTER, True
        return await _Follower(runtime, namespace).run(host, http_port)

    # Each watch holds a connection, so their number has no limit.
    return lifecycle.run(target, Log(lambda _count: None), main, connections=0)


class _Follower:
    def __init__(self, runtime: Runtime, namespace: str) -> None:
        client, log = runtime.client, runtime.log
        self._runtime = runtime
        self._namespace = namespace
        self._telemetry = FollowerTelemetry(client, namespace, runtime.name, log)
        self._policies = PolicyStore(client, namespace, lambda *_: log.write("warning", "the policy is not valid"))
        self._digest = ""
        """Of the policy in force. Empty until it has been read."""
        self._controller = Controller(client, Settings(load_policy("")), self._telemetry)
        metrics = self._telemetry.metrics
        metrics.backlog.set_function(lambda: sum(map(len, self._controller.queues)))
        metrics.oldest.set_function(lambda: max(queue.age for queue in self._controller.queues))

    async def run(self, host: str | None, http_port: int) -> int:
        runtime, client, telemetry = self._runtime, self._runtime.client, self._telemetry
        await runtime.serve_probes(host, http_port, self._problems, telemetry.metrics.registry)
        runtime.log.write("info", "listening", release=__version__, follower=runtime.name, httpPort=http_port)
        on_error = telemetry.failure_of("heartbeat")
        heartbeat = Heartbeat(client, self._namespace, FOLLOWERS, runtime.name, self._report, on_error)
        config_maps, on_error = urls.config_maps(self._namespace), telemetry.failure_of("watch")
        chores = [
            follow(client, config_maps, NAME, self._policies.on_config_map, on_error),
            follow(client, config_maps, LAST_GOOD_POLICY, self._policies.on_last_good, on_error),
            self._follow_each_policy(),
            heartbeat.send_forever(),
            telemetry.store_findings_forever(),
            telemetry.events.write_forever(),
        ]
        await runtime.run_until_stopped(chores)
        return await runtime.finish(heartbeat.remove_entry, telemetry.findings.flush)

    def _problems(self) -> list[str]:
        return [] if self._digest else ["no policy has been read"]

    def _report(self) -> FollowerReport | None:
        if not self._digest:
            return None
        closed, now = self._controller.closed_types, self._runtime.client.clock.datetime()
        return FollowerReport(release=__version__, policy=self._digest, closed_types=closed, time=now)

    async def _follow_each_policy(self) -> None:
        await self._next_policy()
        while True:
            settings = Settings(self._policies.policy, False, self._namespace)
            self._digest = settings.policy.digest
            self._controller = Controller(self._runtime.client, settings, self._telemetry)
            self._runtime.log.write("info", "policy adopted", digest=self._digest)
            async with asyncio.TaskGroup() as group:
                work = group.create_task(self._controller.run())
                await self._next_policy()
                work.cancel()

    async def _next_policy(self) -> None:
        while not self._policies.is_loaded or self._policies.policy.digest == self._digest:
            await asyncio.sleep(TICK_SECONDS)

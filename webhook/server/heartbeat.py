"""Keeps this replica's entry current, for `fieldguard status` and for the other replicas."""

import asyncio
import time

import msgspec

from webhook import __version__
from webhook.kube.client import ApiError, Client, ClusterError
from webhook.server.reconciler import Reconciler
from webhook.server.telemetry import Telemetry
from webhook.state.replicas import HEARTBEAT_SECONDS, ReplicaReport, publish

CHECK_SECONDS = 0.2
RETRY_SECONDS = 2


class Heartbeat:
    def __init__(
        self, client: Client, namespace: str, replica: str, reconciler: Reconciler, telemetry: Telemetry
    ) -> None:
        self._client = client
        self._namespace = namespace
        self._replica = replica
        self._reconciler = reconciler
        self._on_error = telemetry.failure_of("heartbeat")

    async def send_forever(self) -> None:
        """Write the entry when it changes, and at every heartbeat."""
        sent = None
        sent_at = time.monotonic()
        while True:
            report = self._report()
            is_news = sent is None or msgspec.structs.replace(sent, time=report.time) != report
            if is_news or time.monotonic() - sent_at > HEARTBEAT_SECONDS:
                try:
                    await publish(self._client, self._namespace, self._replica, report)
                    sent, sent_at = report, time.monotonic()
                except ClusterError as error:
                    if not (isinstance(error, ApiError) and error.code == 409):
                        self._on_error(error)
                        await asyncio.sleep(RETRY_SECONDS)
            await asyncio.sleep(CHECK_SECONDS)

    async def remove_entry(self) -> None:
        await publish(self._client, self._namespace, self._replica, None)

    def _report(self) -> ReplicaReport:
        reconciler = self._reconciler
        serving, generated = reconciler.rotation.serving, reconciler.registration.generated
        return ReplicaReport(
            release=__version__,
            policy=reconciler.settings.policy.digest if reconciler.settings else "",
            policy_error=str(reconciler.policies.error) if reconciler.policies.error else None,
            problems=tuple(reconciler.problems()),
            certificate_expiry=serving.leaf.not_valid_after_utc if serving else None,
            time=self._client.clock.datetime(),
            stopping=reconciler.is_stopping,
            paused=reconciler.registration.paused,
            webhooks=generated.digest if generated else None,
        )

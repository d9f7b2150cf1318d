"""Keeps this process's entry current, for `fieldguard status` and for its peers."""

import asyncio
import time
from collections.abc import Callable
from typing import Generic

import msgspec

from webhook.kube.backoff import Backoff
from webhook.kube.client import ApiError, Client, ClusterError
from webhook.state.heartbeats import HEARTBEAT_SECONDS, HeartbeatStore, R

CHECK_SECONDS = 0.2
RETRY = Backoff(1, 4)


class Heartbeat(Generic[R]):
    def __init__(
        self,
        client: Client,
        namespace: str,
        store: HeartbeatStore[R],
        name: str,
        report: Callable[[], R | None],
        on_error: Callable[[ClusterError], None],
    ) -> None:
        """`report` gives None while there is nothing to say yet."""
        self._client = client
        self._namespace = namespace
        self._store = store
        self._name = name
        self._report = report
        self._on_error = on_error

    async def send_forever(self) -> None:
        """Write the entry when more than its time changes, and at every heartbeat."""
        sent, sent_at, failures = None, 0.0, 0
        while True:
            report = self._report()
            news = report and msgspec.to_builtins(report) | {"time": None}
            if report and (news != sent or time.monotonic() - sent_at > HEARTBEAT_SECONDS):
                try:
                    await self._store.publish(self._client, self._namespace, self._name, report)
                    sent, sent_at, failures = news, time.monotonic(), 0
                except ClusterError as error:
                    # A 409 only means that a peer wrote first.
                    if not (isinstance(error, ApiError) and error.code == 409):
                        self._on_error(error)
                        failures += 1
                        await asyncio.sleep(RETRY.seconds(failures, error))
            await asyncio.sleep(CHECK_SECONDS)

    async def remove_entry(self) -> None:
        await self._store.publish(self._client, self._namespace, self._name, None)

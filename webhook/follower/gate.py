"""Holds writes back while the webhook does not answer by our policy, as they would then change nothing."""

import asyncio
from collections.abc import Callable

from webhook.admission.verdict import Settings
from webhook.kube.backoff import Backoff
from webhook.kube.client import Client, ClusterError
from webhook.state.probe import send_probe

RETRY = Backoff(0.1, 3)


class Gate:
    def __init__(self, client: Client, settings: Settings, on_closed: Callable[[ClusterError], None]) -> None:
        self.is_in_doubt = True
        """The next write waits for a dry run to go through the webhook."""
        self._client = client
        self._settings = settings
        self._on_closed = on_closed
        self._probing = asyncio.Lock()

    async def wait(self) -> None:
        async with self._probing:
            failures = 0
            while self.is_in_doubt:
                try:
                    await self._probe()
                    self.is_in_doubt = False
                except ClusterError as error:
                    self._on_closed(error)
                    failures += 1
                    await asyncio.sleep(RETRY.seconds(failures, error))

    async def _probe(self) -> None:
        answer, digest = await send_probe(self._client, self._settings.own_namespace), self._settings.policy.digest
        if not answer.get("serving") == answer.get("registered") == digest:
            raise ClusterError(f"the webhook does not answer by policy {digest}, so children wait")

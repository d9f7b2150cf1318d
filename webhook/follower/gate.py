"""Holds writes back while the webhook does not answer by our policy, as they would then change nothing."""

import asyncio
from collections.abc import Callable

from webhook.admission.verdict import Settings
from webhook.follower.backlog import retry_after
from webhook.kube import urls
from webhook.kube.client import Client, ClusterError
from webhook.registration.webhooks import PROBE_NAME

FIRST_PAUSE, LONGEST_PAUSE = 0.1, 3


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
            pause = FIRST_PAUSE
            while self.is_in_doubt:
                try:
                    await self._probe()
                    self.is_in_doubt = False
                except ClusterError as error:
                    self._on_closed(error)
                    await asyncio.sleep(max(pause, retry_after(error)))
                    pause = min(pause * 2, LONGEST_PAUSE)

    async def _probe(self) -> None:
        collection, digest = urls.config_maps(self._settings.own_namespace), self._settings.policy.digest
        reply = await self._client.send(
            "POST", collection, {"metadata": {"name": PROBE_NAME}}, params={"dryRun": "All"}
        )
        answer = reply.get("data") or {}
        if not answer.get("serving") == answer.get("registered") == digest:
            raise ClusterError(f"the webhook does not answer by policy {digest}, so children wait")

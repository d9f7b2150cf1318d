"""Replaces the secret in the webhooks' paths after an outage, in which the API server's errors show it to writers.

It waits until the API server can call us again, or the new secret would be shown too. It does not simply rotate often,
because after each change of the registration every API server compiles all of its conditions again.
"""

import asyncio
import itertools
import time
from collections.abc import Callable

from webhook.kube.client import ApiError, Client, ClusterError
from webhook.server.telemetry import Telemetry
from webhook.state.probe import send_probe
from webhook.state.registration import Registration

PROBE_SECONDS = 5
STEP_SECONDS = 1
STALL_SECONDS = 4
"""If a step takes this long, this process or the API server has stalled, and calls may have timed out."""
SETTLE_SECONDS = 4
"""After one API server has reached us, the others get this long to learn of the Service's endpoints."""
MIN_AGE_SECONDS = 30
"""A lost call replaces no secret that is younger, so that an overload is not made worse by constant rotation."""
MAX_AGE_SECONDS = 15 * 60
"""For an outage that left no trace here, such as one that only another API server had."""


class SecretRotation:
    def __init__(
        self,
        client: Client,
        namespace: str,
        registration: Registration,
        is_ready: Callable[[], bool],
        telemetry: Telemetry,
    ) -> None:
        self.has_lost_call = False
        """The API server has given up waiting for an answer."""
        self.probe_connection: asyncio.BaseTransport | None = None
        """The one on which the last probe arrived. Probes keep it open, so its end shows even a short outage."""
        self._client = client
        self._namespace = namespace
        self._registration = registration
        self._is_ready = is_ready
        self._telemetry = telemetry
        self._on_error = telemetry.failure_of("registration")

    async def rotate_forever(self) -> None:
        while not self._is_ready():
            await asyncio.sleep(STEP_SECONDS)
        # A replica that starts cannot know what happened before it, so it assumes an outage.
        if not (self._registration.was_filled_at_start or self._registration.fails_closed):
            await self._wait_for_outage()
        while True:
            await self._wait_for_recovery()
            while not await self._rotate():
                await asyncio.sleep(STEP_SECONDS)
            self.has_lost_call, self.probe_connection = False, None
            await self._wait_for_outage()

    async def _wait_for_outage(self) -> None:
        for step in itertools.count():
            began = time.monotonic()
            await asyncio.sleep(STEP_SECONDS)
            # Under `Ignore` a writer sees no error, and so no path.
            if not self._registration.fails_closed:
                continue
            if self.probe_connection is not None and self.probe_connection.is_closing():
                return
            if step % (PROBE_SECONDS // STEP_SECONDS) == 0 and not await self._is_reachable():
                return
            if time.monotonic() - began > STALL_SECONDS:
                return
            if self._age() > (MIN_AGE_SECONDS if self.has_lost_call else MAX_AGE_SECONDS):
                return

    async def _wait_for_recovery(self) -> None:
        deadline = time.monotonic() + MAX_AGE_SECONDS
        while not await self._is_reachable() and time.monotonic() < deadline:
            await asyncio.sleep(STEP_SECONDS)
        await asyncio.sleep(SETTLE_SECONDS)

    async def _is_reachable(self) -> bool:
        try:
            return self._is_ready() and bool(await send_probe(self._client, self._namespace))
        except ClusterError as error:
            # A quota or another webhook may refuse every probe, which must not put rotation off.
            return isinstance(error, ApiError) and error.code in (400, 403, 422)

    def _age(self) -> float:
        keyring = self._registration.keyring
        return self._client.clock.now() - keyring.issued if keyring else 0

    async def _rotate(self) -> bool:
        try:
            if not (self._is_ready() and await self._registration.rotate_secret()):
                return False
        except ClusterError as error:
            if not (isinstance(error, ApiError) and error.code == 409):
                self._on_error(error)
            return False
        self._telemetry.log.write("info", "path secret replaced")
        return True

"""Tells the API server from other callers, by the secret in the path that it calls."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from webhook.kube import urls
from webhook.kube.client import Client, ClusterError, Object
from webhook.registration.keyring import GRACE_SECONDS, Keyring
from webhook.registration.paths import secrets_in
from webhook.registration.stamp import keyring_in
from webhook.registration.webhooks import NAME

READ_PAUSE_SECONDS = 0.25
"""However many strangers call, they cause one read of the registration in this time."""
READ_SECONDS = 2


class Callers:
    def __init__(self, client: Client, on_error: Callable[[ClusterError], None]) -> None:
        self._client = client
        self._on_error = on_error
        self._registered: set[str] = set()
        self._keyring: Keyring | None = None
        self._valid_until: dict[str, float] = {}
        self._reading = asyncio.Lock()
        self._next_read = 0.0
        self._read_began = 0.0

    def on_configuration(self, configuration: Object | None) -> None:
        self._grant_grace(self._registered, configuration)
        self._registered = secrets_in(configuration)
        self._keyring = keyring_in(configuration)

    def knows(self, secret: str) -> bool:
        return (
            secret in self._registered
            or self._valid_until.get(secret, 0) > self._client.clock.now()
            or (self._keyring is not None and self._keyring.is_later_secret(secret))
        )

    async def knows_after_reading(self, secret: str) -> bool:
        """The API server may be ahead of our watch, with a new key or with the paths that an older release wrote."""
        arrived = time.monotonic()
        with suppress(TimeoutError):
            async with asyncio.timeout(READ_SECONDS), self._reading:
                if self._read_began < arrived:
                    await self._read()
        return self.knows(secret)

    async def _read(self) -> None:
        await asyncio.sleep(self._next_read - time.monotonic())
        began = time.monotonic()
        self._next_read = began + READ_PAUSE_SECONDS
        try:
            # Our role may list the registration by name, and may not get it.
            listing = await self._client.get(urls.WEBHOOK_CONFIGURATIONS, {"fieldSelector": f"metadata.name={NAME}"})
        except ClusterError as error:
            self._on_error(error)
        else:
            for configuration in listing.get("items") or ():
                self._grant_grace(secrets_in(configuration), configuration)
        self._read_began = began

    def _grant_grace(self, secrets: set[str], configuration: Object | None) -> None:
        """These secrets get the whole grace period. Those that the keyring has retired get what is left of it."""
        now, keyring = self._client.clock.now(), keyring_in(configuration)
        known = (keyring.retired if keyring else {}) | self._valid_until | dict.fromkeys(secrets, now + GRACE_SECONDS)
        self._valid_until = {secret: until for secret, until in known.items() if until > now}

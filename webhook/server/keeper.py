"""Keeps a replica's policy, certificate and registration current, and knows whether it is ready."""

import asyncio
import ssl
import time
from collections.abc import Awaitable, Coroutine
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from webhook.admission.verdict import Settings
from webhook.cluster import urls
from webhook.cluster.authority_store import AuthorityStore
from webhook.cluster.client import ApiError, Client, ClusterError, Object
from webhook.cluster.policy_store import PolicyStore
from webhook.cluster.registration import Registration
from webhook.cluster.state import CA_SECRET, LAST_GOOD_POLICY
from webhook.cluster.watch import OnChange, follow
from webhook.pki.rotation import Rotation
from webhook.policy.problems import PolicyError
from webhook.registration.webhooks import NAME
from webhook.server.options import Options
from webhook.server.records import Records
from webhook.server.tls import TlsDirectory, serve_identity

TICK_SECONDS = 0.5
CALL_SECONDS = 5
WRITE_BURST = 20
"""Past this many registration writes they slow to one a tick, in case another controller keeps undoing them."""


class Keeper:
    def __init__(self, client: Client, options: Options, tls: ssl.SSLContext, records: Records) -> None:
        self.settings: Settings | None = None
        self.is_stopping = False
        self.rotation = Rotation()
        self.policies = PolicyStore(client, options.namespace, self._on_refusal)
        self._registration = Registration(client)
        self._client = client
        self._namespace = options.namespace
        self._tls = tls
        self._records = records
        self._changed = asyncio.Event()
        self._writes_spent_until = 0.0
        log = records.log
        self._certificates: TlsDirectory | AuthorityStore
        if options.tls_dir is not None:
            self._certificates = TlsDirectory(
                options.tls_dir, lambda why: log.write("warning", "TLS files ignored", error=why)
            )
        else:
            lifetimes = (options.ca_lifetime, options.certificate_lifetime)
            self._certificates = AuthorityStore(
                client, options.namespace, lifetimes, lambda why: log.write("info", "new CA made", reason=why)
            )
        records.metrics.ready.set_function(lambda: not self.problems())

    def problems(self) -> list[str]:
        """Why the replica is not ready. While the API server is away, what was last known holds."""
        checks = {
            "shutting down": self.is_stopping,
            "the policy has not been read yet": self.settings is None,
            "there is no serving certificate yet": self.rotation.serving is None,
            f"the MutatingWebhookConfiguration {NAME} was not found": self._registration.stored is None,
            "the registration is not in place": self._registration.stamp is None,
            "the registration does not trust our certificate": not self.rotation.is_trusted(datetime.now(UTC)),
        }
        return [problem for problem, holds in checks.items() if holds]

    def tasks(self) -> list[Coroutine[Any, Any, None]]:
        config_maps = urls.config_maps(self._namespace)
        watches: list[tuple[str, str, OnChange]] = [
            (config_maps, NAME, self.policies.on_config_map),
            (config_maps, LAST_GOOD_POLICY, self.policies.on_last_good),
            (urls.WEBHOOK_CONFIGURATIONS, NAME, self._registration.on_configuration),
        ]
        if isinstance(self._certificates, AuthorityStore):
            watches.append((self._certificates.collection, CA_SECRET, self._certificates.on_secret))
        return [*(self._follow(*watch) for watch in watches), self._keep_local(), self._keep_cluster()]

    async def _follow(self, collection: str, name: str, on_change: OnChange) -> None:
        async def changed(obj: Object | None, version: str) -> None:
            await on_change(obj, version)
            self._refresh()
            self._changed.set()

        await follow(self._client, collection, name, changed, self._records.failure_of("watch"))

    async def _keep_local(self) -> None:
        """Apart from the calls below, so that a certificate is renewed while the API server hangs."""
        while True:
            self._refresh()
            await asyncio.sleep(TICK_SECONDS)

    async def _keep_cluster(self) -> None:
        while True:
            self._changed.clear()
            if isinstance(self._certificates, AuthorityStore):
                await self._attempt("certificates", self._certificates.renew(datetime.now(UTC)))
            if self.policies.is_loaded:
                await self._attempt("registration", self._register())
                await self._attempt("last-good-policy", self.policies.save_last_good())
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), TICK_SECONDS)

    async def _attempt(self, task: str, work: Awaitable[None]) -> None:
        try:
            await asyncio.wait_for(work, CALL_SECONDS)
        except TimeoutError:
            self._records.failure_of(task)(ClusterError("the API server did not answer in time"))
        except ClusterError as error:
            # A 409 means that another replica was first. The watch brings its result.
            if not (isinstance(error, ApiError) and error.code == 409):
                self._records.failure_of(task)(error)

    async def _register(self) -> None:
        self._refresh()
        now = time.monotonic()
        if self.settings is None or self._writes_spent_until > now + WRITE_BURST * TICK_SECONDS:
            return
        if await self._registration.reconcile(self.settings, self.policies, self.rotation.bundle(datetime.now(UTC))):
            self._writes_spent_until = max(self._writes_spent_until, now) + TICK_SECONDS
            self._records.metrics.registration_writes.inc()
            self._records.log.write("info", "registration written", policy=self.settings.policy.digest)

    def _refresh(self) -> None:
        now, log, metrics = datetime.now(UTC), self._records.log, self._records.metrics
        self.rotation.observe(self._registration.published, now)
        if offered := self._certificates.identity(now):
            self.rotation.offer(offered)
        if identity := self.rotation.advance(now):
            serve_identity(self._tls, identity)
            metrics.certificate_expiry.set(identity.leaf.not_valid_after_utc.timestamp())
            log.write("info", "serving a new certificate", expires=identity.leaf.not_valid_after_utc)

        if not self.policies.is_loaded:
            return
        metrics.policy_valid.set(self.policies.error is None)
        settings = Settings(self.policies.policy, self._registration.paused, self._namespace)
        if settings != self.settings:
            self.settings = settings
            metrics.adopt(settings.policy)
            metrics.paused.set(settings.paused)
            rules = len(settings.policy.protect) + len(settings.policy.inherit)
            log.write("info", "policy in force", policy=settings.policy.digest, rules=rules, paused=settings.paused)

    def _on_refusal(self, config_map: Object, error: PolicyError) -> None:
        self._records.log.write("error", "policy refused; the last good one holds", error=str(error))
        involved = {"apiVersion": "v1", "kind": "ConfigMap", "namespace": self._namespace, "name": NAME}
        involved["uid"] = config_map.get("metadata", {}).get("uid", "")
        self._records.events.send(involved, "InvalidPolicy", f"the last good policy holds: {error}", is_warning=True)

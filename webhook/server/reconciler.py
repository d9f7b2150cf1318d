"""Keeps a replica's policy, certificate and registration current, and knows whether it is ready."""

import asyncio
import ssl
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any

from cryptography import x509

from webhook import __version__
from webhook.admission.verdict import Settings
from webhook.kube import urls
from webhook.kube.client import ApiError, Client, ClusterError, Object
from webhook.kube.watch import OnChange, follow
from webhook.pki.rotation import Rotation
from webhook.policy.problems import PolicyError
from webhook.registration.stamp import Term
from webhook.registration.webhooks import NAME
from webhook.server.callers import Callers
from webhook.server.options import Options
from webhook.server.secret_rotation import SecretRotation
from webhook.server.telemetry import Telemetry
from webhook.server.tls import TlsDirectory, serve_identity
from webhook.state.authority_store import AuthorityStore
from webhook.state.objects import CA_SECRET, LAST_GOOD_POLICY
from webhook.state.policy_store import PolicyStore
from webhook.state.registration import Registration
from webhook.state.replicas import ReplicaReport
from webhook.state.takeover import Takeover

TICK_SECONDS = 0.5
WRITE_BURST = 20
"""Past this many registration writes they slow to one a tick, in case another controller keeps undoing them."""


class Reconciler:
    def __init__(
        self, client: Client, options: Options, replica: str, tls: ssl.SSLContext, telemetry: Telemetry
    ) -> None:
        self.settings: Settings | None = None
        self.is_stopping = False
        self.rotation = Rotation()
        self.policies = PolicyStore(client, options.namespace, self._on_refusal)
        self.callers = Callers(client, telemetry.failure_of("registration"))
        takeover = Takeover(client, options.namespace, replica)
        self.registration = Registration(client, options.target, takeover, self.callers.on_configuration)
        self.secret_rotation = SecretRotation(
            client, options.namespace, self.registration, lambda: not self.problems(), telemetry
        )
        self._client = client
        self._namespace = options.namespace
        self._tls = tls
        self._telemetry = telemetry
        self._wake_ups: list[asyncio.Event] = []
        self._added_terms: list[Term] = []
        self._writes_spent_until = 0.0
        log = telemetry.log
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
        telemetry.metrics.ready.set_function(lambda: not self.problems())

    def problems(self) -> list[str]:
        """Why the replica is not ready. While the API server is unreachable, this goes by the last known state."""
        checks = {
            "shutting down": self.is_stopping,
            "it can read neither the policy nor a last good one": self.settings is None and not self.policies.is_usable,
            "the policy has not been read yet": self.settings is None and self.policies.is_usable,
            "there is no serving certificate yet": self.rotation.serving is None,
            f"the MutatingWebhookConfiguration {NAME} was not found": self.registration.stored is None,
            "the registration is not in place": not self.registration.is_in_place,
            "the registration does not trust our certificate": not self.rotation.is_trusted(
                self._client.clock.datetime()
            ),
        }
        return [problem for problem, holds in checks.items() if holds]

    def report(self) -> ReplicaReport:
        serving, generated = self.rotation.serving, self.registration.generated
        return ReplicaReport(
            release=__version__,
            policy=self.settings.policy.digest if self.settings else "",
            policy_error=str(self.policies.error) if self.policies.error else None,
            problems=tuple(self.problems()),
            certificate_expiry=serving.leaf.not_valid_after_utc if serving else None,
            time=self._client.clock.datetime(),
            stopping=self.is_stopping,
            paused=self.registration.paused,
            webhooks=generated.digest if generated else None,
        )

    def tasks(self) -> list[Coroutine[Any, Any, None]]:
        config_maps = urls.config_maps(self._namespace)
        watches: list[tuple[str, str, OnChange]] = [
            (config_maps, NAME, self.policies.on_config_map),
            (config_maps, LAST_GOOD_POLICY, self.policies.on_last_good),
            (urls.WEBHOOK_CONFIGURATIONS, NAME, self.registration.on_configuration),
        ]
        # Each job has its own loop, so that one slow call holds up no other.
        jobs: list[tuple[str, Callable[[], Awaitable[None]]]] = [
            ("registration", self._write_bundle),
            ("registration", self._write_webhooks),
            ("last-good-policy", self._save_last_good),
        ]
        if isinstance(store := self._certificates, AuthorityStore):
            watches.append((store.collection, CA_SECRET, store.on_secret))
            jobs.append(("certificates", lambda: store.renew(self._client.clock.datetime())))
        loops = [self._tick(), self.secret_rotation.rotate_forever()]
        return [*(self._follow(*watch) for watch in watches), *(self._repeat(*job) for job in jobs), *loops]

    async def _follow(self, collection: str, name: str, on_change: OnChange) -> None:
        async def changed(obj: Object | None, version: str) -> None:
            await on_change(obj, version)
            self._refresh()
            for wake_up in self._wake_ups:
                wake_up.set()

        await follow(self._client, collection, name, changed, self._telemetry.failure_of("watch"))

    async def _tick(self) -> None:
        """Makes no calls, so the serving certificate is renewed even while the API server hangs."""
        while True:
            self._refresh()
            await asyncio.sleep(TICK_SECONDS)

    async def _repeat(self, task: str, job: Callable[[], Awaitable[None]]) -> None:
        """Run `job` at every tick, and as soon as a watched object changes."""
        on_error, wake_up = self._telemetry.failure_of(task), asyncio.Event()
        self._wake_ups.append(wake_up)
        while True:
            wake_up.clear()
            try:
                await job()
            except ClusterError as error:
                # A 409 means that another write was first. The watch brings its result.
                if not (isinstance(error, ApiError) and error.code == 409):
                    on_error(error)
            with suppress(TimeoutError):
                async with asyncio.timeout(TICK_SECONDS):
                    await wake_up.wait()

    async def _save_last_good(self) -> None:
        if self.policies.is_loaded and await self.policies.save_last_good():
            self._telemetry.log.write("warning", "policy deleted; no rule is in force")
            self._warn_on_policy("", "PolicyDeleted", "the policy was deleted, so no rule is in force")

    async def _write_bundle(self) -> None:
        if self.settings is not None and self._may_write() and await self.registration.write_bundle(self._bundle()):
            self._count_write("CA bundle written")

    async def _write_webhooks(self) -> None:
        bundle, settings = self._bundle(), self.settings
        if settings is None or not self.policies.is_loaded or not self._may_write():
            return
        if await self.registration.write_webhooks(settings, self.policies, bundle):
            self._count_write("registration written", policy=settings.policy.digest)

    def _bundle(self) -> list[x509.Certificate]:
        self._refresh()
        # Until it has a certificate, a replica does not know which authorities are needed.
        return self.rotation.bundle(self._client.clock.datetime()) if self.rotation.serving else []

    def _may_write(self) -> bool:
        return self._writes_spent_until <= time.monotonic() + WRITE_BURST * TICK_SECONDS

    def _count_write(self, message: str, **details: str) -> None:
        self._writes_spent_until = max(self._writes_spent_until, time.monotonic()) + TICK_SECONDS
        self._telemetry.metrics.registration_writes.inc()
        self._telemetry.log.write("info", message, **details)

    def _refresh(self) -> None:
        self._refresh_certificate()
        self._log_added_terms()
        if self.policies.is_read:
            self._refresh_settings()
        self._telemetry.findings.note_state(is_ready=not self.problems(), settings=self.settings)

    def _refresh_certificate(self) -> None:
        now, log, metrics = self._client.clock.datetime(), self._telemetry.log, self._telemetry.metrics
        self.rotation.observe(self.registration.published, now)
        if offered := self._certificates.identity(now):
            self.rotation.offer(offered)
        if identity := self.rotation.advance(now):
            serve_identity(self._tls, identity)
            metrics.certificate_expiry.set(identity.leaf.not_valid_after_utc.timestamp())
            log.write("info", "serving a new certificate", expires=identity.leaf.not_valid_after_utc)

    def _log_added_terms(self) -> None:
        if self.registration.is_in_place and self.registration.added_terms != self._added_terms:
            self._added_terms = self.registration.added_terms
            self._telemetry.log.write(
                "warning" if self._added_terms else "info", "namespaces left out by others", terms=self._added_terms
            )

    def _refresh_settings(self) -> None:
        log, metrics = self._telemetry.log, self._telemetry.metrics
        metrics.policy_valid.set(self.policies.error is None)
        if not self.policies.is_usable:
            self.settings = None
            return
        settings = Settings(self.policies.policy, self.registration.paused, self._namespace)
        if settings != self.settings:
            self.settings = settings
            metrics.adopt(settings.policy)
            metrics.paused.set(settings.paused)
            rules = len(settings.policy.rules)
            log.write("info", "policy in force", policy=settings.policy.digest, rules=rules, paused=settings.paused)

    def _on_refusal(self, config_map: Object, error: PolicyError) -> None:
        if self.policies.policy.text:
            outcome = "the last good one holds"
        elif self.policies.is_usable:
            outcome = "there was none before it, so no rule is in force"
        else:
            outcome = "no last good one can be read, so this replica is not ready"
        self._telemetry.log.write("error", f"policy refused; {outcome}", error=str(error))
        uid = config_map.get("metadata", {}).get("uid", "")
        self._warn_on_policy(uid, "InvalidPolicy", f"policy refused; {outcome}: {error}")

    def _warn_on_policy(self, uid: str, reason: str, message: str) -> None:
        involved = {"apiVersion": "v1", "kind": "ConfigMap", "namespace": self._namespace, "name": NAME, "uid": uid}
        self._telemetry.events.send(involved, reason, message, is_warning=True)

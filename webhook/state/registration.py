"""Keeps our MutatingWebhookConfiguration in step with the policy and the certificates. It never creates it."""

import asyncio
import base64
from collections.abc import Callable
from dataclasses import dataclass, replace

from cryptography import x509

from webhook.admission.verdict import Settings
from webhook.kube import urls
from webhook.kube.client import MERGE_PATCH, Client, ClusterError, Object, connect
from webhook.kube.credentials import Connection, CredentialsError
from webhook.pki.identity import certificates_in, to_pem
from webhook.registration.keyring import Keyring, new_keyring
from webhook.registration.paths import NO_SECRET, Webhook, secrets_in, with_secret
from webhook.registration.stamp import (
    STAMP,
    Stamp,
    Term,
    added_terms,
    digest_of_webhooks,
    has_later_stamp,
    intact_stamp,
    is_paused,
    keyring_in,
    outranks,
    stamp_after_rotation,
    stamp_for,
)
from webhook.registration.webhooks import NAME, build_webhooks
from webhook.state.policy_store import PolicyStore
from webhook.state.takeover import Takeover

PATH = f"{urls.WEBHOOK_CONFIGURATIONS}/{NAME}"
COMPILE_SECONDS = 65
"""The API server is silent while it compiles new conditions. It ends any request within 60 s, so we outwait it."""


def published_in(configuration: Object | None) -> list[x509.Certificate]:
    """The authorities that every one of its webhooks trusts."""
    webhooks = (configuration or {}).get("webhooks") or []
    encoded = dict.fromkeys(webhook["clientConfig"].get("caBundle", "") for webhook in webhooks)
    bundles = [certificates_in(base64.b64decode(text)) for text in encoded] or [[]]
    return [anchor for anchor in bundles[0] if all(anchor in bundle for bundle in bundles)]


@dataclass(frozen=True)
class Generated:
    """What this replica would register."""

    settings: Settings
    secret: str
    webhooks: list[Webhook]
    digest: str


class Registration:
    """Each write names the resourceVersion that it was based on, so it cannot undo a change that we have not seen."""

    def __init__(
        self, client: Client, target: Connection, takeover: Takeover, on_change: Callable[[Object | None], None]
    ) -> None:
        self.stored: Object | None = None
        self.stamp: Stamp | None = None
        self.keyring: Keyring | None = None
        self.was_filled_at_start: bool | None = None
        self.published: list[x509.Certificate] = []
        self.added_terms: list[Term] = []
        self.paused = False
        self.generated: Generated | None = None
        self._is_later_format = False
        self._client = client
        self._target = target
        self._takeover = takeover
        self._on_change = on_change

    @property
    def is_in_place(self) -> bool:
        return self.stamp is not None or (self._is_later_format and bool(self.published))

    @property
    def fails_closed(self) -> bool:
        return any(hook.get("failurePolicy") == "Fail" for hook in (self.stored or {}).get("webhooks") or ())

    async def on_configuration(self, configuration: Object | None, _version: str) -> None:
        if self.was_filled_at_start is None:
            self.was_filled_at_start = bool(configuration and configuration.get("webhooks"))
        self.stored = configuration
        self.keyring = keyring_in(configuration)
        self.stamp = intact_stamp(configuration) if configuration else None
        self.added_terms = added_terms(configuration) if configuration and self.stamp else []
        self.paused = configuration is not None and is_paused(configuration)
        self.published = published_in(configuration)
        self._is_later_format = configuration is not None and has_later_stamp(configuration)
        self._on_change(configuration)

    async def write_bundle(self, bundle: list[x509.Certificate]) -> bool:
        """Returns whether it wrote. This is quick under any policy, as unchanged conditions are not compiled again."""
        stored = self.stored
        if stored is None or not stored.get("webhooks") or not bundle or set(bundle) == set(self.published):
            return False
        await self._patch(self._client, stored, stored["webhooks"], bundle, {})
        return True

    async def write_webhooks(self, settings: Settings, policies: PolicyStore, bundle: list[x509.Certificate]) -> bool:
        """Returns whether it wrote. For a large policy this can take many seconds."""
        stored, stamp, keyring = self.stored, self.stamp, self.keyring
        if stored is None or not bundle or self._is_later_format:
            return False
        settings = replace(settings, paused=self.paused)
        ours = await self._generate(settings, keyring.secret if keyring else NO_SECRET)
        replaced = None
        if outranks(settings, stamp, policies.preferred):
            if not outranks(settings, stamp, await policies.read_preferred()):
                return False
        elif stamp is not None and stamp.policy == settings.policy.digest and stamp.webhooks != ours.digest:
            if not await self._takeover.is_due(stamp.webhooks, ours.digest):
                return False
            replaced = stamp.webhooks
        else:
            return False
        if keyring is None or secrets_in(stored) - {keyring.secret}:
            keyring = new_keyring(secrets_in(stored), self._client.clock.now())
        webhooks = with_secret(ours.webhooks, keyring.secret)
        try:
            # A new connection, because the shared ones give up sooner, and an idle one may be dead.
            async with connect(self._target, COMPILE_SECONDS) as patient:
                await self._patch(patient, stored, webhooks, bundle, {STAMP: stamp_for(settings, webhooks, keyring)})
        except CredentialsError as error:
            raise ClusterError(str(error)) from None
        if replaced is not None:
            self._takeover.done(replaced)
        return True

    async def rotate_secret(self) -> bool:
        """Returns whether it wrote. It changes only the paths, so any replica may, whoever wrote the webhooks."""
        stored, stamp = self.stored, self.stamp
        if stored is None or stamp is None or stamp.keyring is None or not self.published:
            return False
        keyring = stamp.keyring.rotated(self._client.clock.now())
        annotations = {STAMP: stamp_after_rotation(stored, stamp, keyring)}
        webhooks = with_secret(stored["webhooks"], keyring.secret)
        await self._patch(self._client, stored, webhooks, self.published, annotations)
        return True

    async def _generate(self, settings: Settings, secret: str) -> Generated:
        known = self.generated
        if known is not None and (known.settings, known.secret) == (settings, secret):
            return known
        if known is not None and known.settings == settings:
            webhooks = with_secret(known.webhooks, secret)
        else:
            webhooks = with_secret(await asyncio.to_thread(build_webhooks, settings), secret)
        self.generated = Generated(settings, secret, webhooks, digest_of_webhooks(webhooks))
        return self.generated

    async def _patch(
        self,
        client: Client,
        stored: Object,
        webhooks: list[Webhook],
        bundle: list[x509.Certificate],
        annotations: dict[str, str],
    ) -> None:
        trust = {"caBundle": base64.b64encode(to_pem(bundle)).decode()}
        patch = {
            "metadata": {"resourceVersion": stored["metadata"]["resourceVersion"], "annotations": annotations},
            "webhooks": [hook | {"clientConfig": hook["clientConfig"] | trust} for hook in webhooks],
        }
        written = await client.send("PATCH", PATH, patch, content_type=MERGE_PATCH)
        if self.stored is stored:
            await self.on_configuration(written, "")

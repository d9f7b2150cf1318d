"""Keeps our MutatingWebhookConfiguration in step with the policy and the certificates. It never creates it."""

import asyncio
import base64
from dataclasses import replace

from cryptography import x509

from webhook.admission.verdict import Settings
from webhook.cluster import urls
from webhook.cluster.client import MERGE_PATCH, Client, Object
from webhook.cluster.policy_store import PolicyStore
from webhook.pki.identity import certificates_in, to_pem
from webhook.registration.stamp import STAMP, Stamp, intact_stamp, is_paused, outranks, stamp_for
from webhook.registration.webhooks import NAME, Webhook, build_webhooks

PATH = f"{urls.WEBHOOK_CONFIGURATIONS}/{NAME}"


def published_in(configuration: Object | None) -> list[x509.Certificate]:
    """The authorities that every one of its webhooks trusts."""
    webhooks = (configuration or {}).get("webhooks") or []
    encoded = dict.fromkeys(webhook["clientConfig"].get("caBundle", "") for webhook in webhooks)
    bundles = [certificates_in(base64.b64decode(text)) for text in encoded] or [[]]
    return [anchor for anchor in bundles[0] if all(anchor in bundle for bundle in bundles)]


class Registration:
    def __init__(self, client: Client) -> None:
        self.stored: Object | None = None
        self.stamp: Stamp | None = None
        self.published: list[x509.Certificate] = []
        self.paused = False
        self._client = client

    async def on_configuration(self, configuration: Object | None, _version: str) -> None:
        self.stored = configuration
        self.stamp = intact_stamp(configuration) if configuration else None
        self.paused = configuration is not None and is_paused(configuration)
        self.published = published_in(configuration)

    async def reconcile(self, settings: Settings, policies: PolicyStore, bundle: list[x509.Certificate]) -> bool:
        """Returns whether it wrote. All that it writes follows from the version that it replaces."""
        stored, stamp, published = self.stored, self.stamp, self.published
        if stored is None or not bundle:
            return False
        settings = replace(settings, paused=self.paused)
        metadata = {"resourceVersion": stored["metadata"]["resourceVersion"]}
        webhooks: list[Webhook]
        if outranks(settings, stamp, policies.preferred) and outranks(settings, stamp, await policies.read_preferred()):
            webhooks = await asyncio.to_thread(build_webhooks, settings)
            metadata["annotations"] = {STAMP: stamp_for(settings, webhooks)}
        elif set(bundle) != set(published):
            webhooks = stored["webhooks"]
        else:
            return False
        trust = {"caBundle": base64.b64encode(to_pem(bundle)).decode()}
        patch = {"metadata": metadata, "webhooks": [w | {"clientConfig": w["clientConfig"] | trust} for w in webhooks]}
        written = await self._client.send("PATCH", PATH, patch, content_type=MERGE_PATCH)
        if self.stored is stored:
            await self.on_configuration(written, "")
        return True

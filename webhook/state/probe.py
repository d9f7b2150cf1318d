"""A dry run that goes through the API server to the webhook, and so proves that the one can call the other."""

from webhook.kube import urls
from webhook.kube.client import Client
from webhook.registration.webhooks import PROBE_NAME


async def send_probe(client: Client, namespace: str) -> dict[str, str]:
    """The digests of the policies that are `serving` and `registered`. It is empty if no replica answered."""
    probe = {"metadata": {"name": PROBE_NAME}}
    reply = await client.send("POST", urls.config_maps(namespace), probe, params={"dryRun": "All"})
    return reply.get("data") or {}

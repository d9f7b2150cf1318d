"""Each replica says, in a shared ConfigMap, what it is serving. `fieldguard status` reads it."""

from datetime import datetime

import msgspec

from webhook.kube import urls
from webhook.kube.client import Client
from webhook.state.heartbeats import HeartbeatStore

FORMAT = 1


class ReplicaReport(msgspec.Struct, frozen=True, rename="camel", kw_only=True):
    version: int = FORMAT
    release: str
    policy: str
    policy_error: str | None
    problems: tuple[str, ...]
    certificate_expiry: datetime | None
    time: datetime
    stopping: bool = False
    paused: bool = False
    """The off switch, for commands that may not read the registration."""
    webhooks: str | None = None
    """The digest of the webhooks that this replica would register. See `takeover`."""


REPLICAS = HeartbeatStore("fieldguard-replicas", ReplicaReport, FORMAT)


async def read_running_replicas(client: Client, namespace: str) -> dict[str, ReplicaReport]:
    entries = await client.find(f"{urls.config_maps(namespace)}/{REPLICAS.name}")
    return REPLICAS.running(entries, client.clock.datetime())

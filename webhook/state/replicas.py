"""Each replica says, in a shared ConfigMap, what it is serving. `fieldguard status` reads it."""

from datetime import datetime

import msgspec

from webhook.kube import urls
from webhook.kube.client import MERGE_PATCH, ApiError, Client, Object
from webhook.state.objects import REPLICAS, data_of, format_of, save

FORMAT = 1
HEARTBEAT_SECONDS = 10
GONE_AFTER_SECONDS = 2.5 * HEARTBEAT_SECONDS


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


def later_replicas(config_map: Object | None) -> set[str]:
    """The names of the entries that a later release wrote in a later format."""
    return {name for name, text in data_of(config_map).items() if format_of(text) > FORMAT}


def running_replicas(config_map: Object | None, now: datetime) -> dict[str, ReplicaReport]:
    reports = {}
    for name, text in data_of(config_map).items():
        try:
            report = msgspec.json.decode(text, type=ReplicaReport)
        except msgspec.DecodeError:
            continue
        if now.timestamp() - report.time.timestamp() < GONE_AFTER_SECONDS:
            reports[name] = report
    return reports


async def publish(client: Client, namespace: str, name: str, report: ReplicaReport | None) -> None:
    """Write this replica's entry, or remove it if `report` is None. Also remove entries that have gone stale."""
    collection = urls.config_maps(namespace)
    path = f"{collection}/{REPLICAS}"
    text = msgspec.json.encode(report).decode() if report else None
    try:
        stored = await client.send("PATCH", path, {"data": {name: text}}, content_type=MERGE_PATCH)
    except ApiError as error:
        if error.code != 404:
            raise
        if text is not None:
            await save(client, collection, REPLICAS, None, {name: text})
        return
    kept = {name, *running_replicas(stored, client.clock.datetime()), *later_replicas(stored)}
    if report and (stale := data_of(stored).keys() - kept):
        # With the version, so that an entry that was refreshed a moment ago stays.
        metadata = {"resourceVersion": stored["metadata"]["resourceVersion"]}
        await client.send("PATCH", path, {"metadata": metadata, "data": dict.fromkeys(stale)}, content_type=MERGE_PATCH)

"""Each follower says, in a shared ConfigMap, what it follows and what it cannot. `fieldguard status` reads it."""

from datetime import datetime

import msgspec

from webhook.kube import urls
from webhook.kube.client import ApiError, Client, Object
from webhook.state.objects import data_of, format_of, save
from webhook.state.replicas import GONE_AFTER_SECONDS

FOLLOWERS = "fieldguard-followers"
ACCOUNT = "fieldguard-follower"
AGGREGATION_LABEL = "fieldguard.io/aggregate-to-follower"
FORMAT = 1


class FollowerReport(msgspec.Struct, frozen=True, rename="camel", kw_only=True):
    version: int = FORMAT
    release: str
    policy: str
    closed_types: dict[str, int]
    """Those that it cannot watch, read or patch, each with the API server's status code."""
    time: datetime


def running_followers(config_map: Object | None, now: datetime) -> dict[str, FollowerReport]:
    reports = {}
    for name, text in data_of(config_map).items():
        try:
            report = msgspec.json.decode(text, type=FollowerReport)
        except msgspec.DecodeError:
            continue
        if now.timestamp() - report.time.timestamp() < GONE_AFTER_SECONDS:
            reports[name] = report
    return reports


def later_followers(config_map: Object | None) -> set[str]:
    return {name for name, text in data_of(config_map).items() if format_of(text) > FORMAT}


async def publish(
    client: Client, namespace: str, name: str, report: FollowerReport | None, known: Object | None
) -> Object:
    """Write this follower's entry, or remove it, and drop stale ones. It fails with 409 if `known` is out of date."""
    collection = urls.config_maps(namespace)
    stored = known or await client.find(f"{collection}/{FOLLOWERS}")
    kept = {*running_followers(stored, client.clock.datetime()), *later_followers(stored)} - {name}
    data = {other: text for other, text in data_of(stored).items() if other in kept}
    entry = {name: msgspec.json.encode(report).decode()} if report else {}
    return await save(client, collection, FOLLOWERS, stored, data | entry)


async def withdraw(client: Client, namespace: str, name: str) -> None:
    """Remove this follower's entry, though another's heartbeat may come between the read and the write."""
    while True:
        try:
            await publish(client, namespace, name, None, None)
            return
        except ApiError as error:
            if error.code != 409:
                raise

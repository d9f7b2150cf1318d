"""A ConfigMap in which each running process keeps one entry current. Replicas have one, and so have followers."""

from dataclasses import dataclass
from datetime import datetime
from typing import Generic, Protocol, TypeVar

import msgspec

from webhook.kube import urls
from webhook.kube.client import MERGE_PATCH, ApiError, Client, Object
from webhook.state.objects import data_of, format_of, save

HEARTBEAT_SECONDS = 10
GONE_AFTER_SECONDS = 2.5 * HEARTBEAT_SECONDS


class Dated(Protocol):
    @property
    def time(self) -> datetime: ...


R = TypeVar("R", bound=Dated)


@dataclass(frozen=True)
class HeartbeatStore(Generic[R]):
    name: str
    report_type: type[R]
    format: int

    def running(self, config_map: Object | None, now: datetime) -> dict[str, R]:
        reports = {}
        for name, text in data_of(config_map).items():
            try:
                report = msgspec.json.decode(text, type=self.report_type)
            except msgspec.DecodeError:
                continue
            if now.timestamp() - report.time.timestamp() < GONE_AFTER_SECONDS:
                reports[name] = report
        return reports

    def later(self, config_map: Object | None) -> set[str]:
        """The names of the entries that a later release wrote in a later format."""
        return {name for name, text in data_of(config_map).items() if format_of(text) > self.format}

    async def publish(self, client: Client, namespace: str, name: str, report: R | None) -> None:
        """Write one entry, or remove it if `report` is None. Also remove entries that have gone stale."""
        collection = urls.config_maps(namespace)
        path = f"{collection}/{self.name}"
        text = msgspec.json.encode(report).decode() if report else None
        try:
            stored = await client.send("PATCH", path, {"data": {name: text}}, content_type=MERGE_PATCH)
        except ApiError as error:
            if error.code != 404:
                raise
            if text is not None:
                await save(client, collection, self.name, None, {name: text})
            return
        kept = {name, *self.running(stored, client.clock.datetime()), *self.later(stored)}
        if report and (stale := data_of(stored).keys() - kept):
            # With the version, so that an entry that was refreshed a moment ago stays.
            metadata = {"resourceVersion": stored["metadata"]["resourceVersion"]}
            patch = {"metadata": metadata, "data": dict.fromkeys(stale)}
            await client.send("PATCH", path, patch, content_type=MERGE_PATCH)

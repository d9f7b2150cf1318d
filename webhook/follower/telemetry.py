"""The follower's log lines, metrics, Events and findings. They name keys, and never values."""

import asyncio
from collections.abc import Callable

import msgspec

from webhook.admission.findings import Action, Finding
from webhook.admission.messages import listed
from webhook.admission.review import Review
from webhook.follower.metrics import Metrics
from webhook.follower.reading import Item
from webhook.kube.client import Client, ClusterError
from webhook.kube.discovery import ApiResource
from webhook.policy.inherit import InheritRule
from webhook.server.log import Log
from webhook.state.events import Events
from webhook.state.findings_buffer import FindingsBuffer
from webhook.state.followers import ACCOUNT

STORE_SECONDS = 2


class Telemetry:
    def __init__(self, client: Client, namespace: str, name: str, log: Log) -> None:
        self.log = log
        self.metrics = Metrics()
        self.events = Events(client, name, self.failure_of("events"))
        self._clock = client.clock
        self._user = f"system:serviceaccount:{namespace}:{ACCOUNT}"
        self._findings = FindingsBuffer(client, namespace)

    def failure_of(self, task: str) -> Callable[[ClusterError], None]:
        errors = self.metrics.errors.labels(task)

        def record(error: ClusterError) -> None:
            errors.inc()
            self.log.seldom("warning", f"{task} failed", error=str(error)[:900])

        return record

    def note_bug(self, error: Exception) -> None:
        self.metrics.errors.labels("bug").inc()
        self.log.bug("an object was skipped", error)

    def note_mended(self, resource: ApiResource, item: Item, fields: list[str]) -> None:
        self.metrics.writes.labels("mended").inc()
        self.log.write("info", "mended", object=_named(resource, item), fields=fields[:50])

    def note_fight(self, resource: ApiResource, item: Item, rule: InheritRule, fields: list[str], note: str) -> None:
        finding = Finding(rule.name, rule.mode, Action.WARN, "follower", fields, notes=[note], is_inheritance=True)
        self.metrics.backed_off.inc()
        self.log.write("warning", "backed off", rule=rule.name, object=_named(resource, item), fields=fields[:50])
        self._findings.add(self._as_review(resource, item), finding, self._clock.now())
        if self.events.admits(self._user, item.uid):
            involved = {"apiVersion": resource.api_version, "kind": resource.kind, "uid": item.uid}
            message = f'{listed(fields, 400)} (rule "{rule.name}"): {note}'
            self.events.send(involved | {"namespace": item.namespace, "name": item.name}, "BackedOff", message, True)

    async def store_findings_forever(self) -> None:
        on_error = self.failure_of("findings")
        while True:
            try:
                await self._findings.flush()
            except ClusterError as error:
                on_error(error)
            await asyncio.sleep(STORE_SECONDS)

    def _as_review(self, resource: ApiResource, item: Item) -> Review:
        """The report's rows are about writes. This is the one that the follower gave up."""
        request = {
            "uid": item.uid,
            "operation": "UPDATE",
            "resource": {"group": resource.group, "version": resource.version, "resource": resource.plural},
            "userInfo": {"username": self._user},
            "namespace": item.namespace,
            "name": item.name,
            "object": {"metadata": {}},
            "oldObject": {"metadata": {}},
        }
        envelope = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
        return Review(msgspec.json.encode(envelope))


def _named(resource: ApiResource, item: Item) -> dict[str, str]:
    return {"resource": resource.name, "namespace": item.namespace, "name": item.name}

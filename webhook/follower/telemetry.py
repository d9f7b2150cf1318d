"""The follower's log lines, metrics, Events and findings. They name keys, and never values."""

import msgspec
from cachetools import TTLCache

from webhook.admission.findings import Action, Finding
from webhook.admission.messages import listed
from webhook.admission.review import Review
from webhook.follower.metrics import FollowerMetrics
from webhook.follower.reading import ObjectMeta
from webhook.kube.client import Client
from webhook.kube.discovery import ApiResource
from webhook.policy.inherit import InheritRule
from webhook.runtime.log import Log
from webhook.runtime.telemetry import BaseTelemetry
from webhook.state.followers import ACCOUNT

REPEAT_SECONDS = 2 * 60 * 60
"""The same finding about the same child is recorded at most this often."""
MAX_REMEMBERED = 10_000


class FollowerTelemetry(BaseTelemetry):
    def __init__(self, client: Client, namespace: str, name: str, log: Log) -> None:
        self.metrics = FollowerMetrics()
        super().__init__(client, namespace, name, log, self.metrics.errors)
        self._clock = client.clock
        self._user = f"system:serviceaccount:{namespace}:{ACCOUNT}"
        self._said: TTLCache[int, None] = TTLCache(MAX_REMEMBERED, REPEAT_SECONDS)

    def note_bug(self, error: Exception) -> None:
        self.metrics.errors.labels("bug").inc()
        self.log.bug("an object was skipped", error)

    def note_mended(self, resource: ApiResource, meta: ObjectMeta, fields: list[str]) -> None:
        self.metrics.writes.labels("mended").inc()
        self.log.write("info", "mended", object=_named(resource, meta), fields=fields[:50])

    def note_backed_off(
        self, resource: ApiResource, meta: ObjectMeta, rule: InheritRule, fields: list[str], note: str
    ) -> None:
        if self._warn("BackedOff", resource, meta, rule, fields, note):
            self.metrics.backed_off.inc()
            details = {"rule": rule.name, "object": _named(resource, meta), "fields": fields[:50], "cause": note}
            self.log.write("warning", "backed off", **details)

    def _warn(
        self, reason: str, resource: ApiResource, meta: ObjectMeta, rule: InheritRule, fields: list[str], note: str
    ) -> bool:
        """Records a finding and an Event. False if it has done so lately."""
        if (topic := hash((meta.uid, rule.name, note, *fields))) in self._said:
            return False
        self._said[topic] = None
        finding = Finding(rule.name, rule.mode, Action.WARN, "follower", fields, notes=[note], is_inheritance=True)
        self.findings.add(self._as_review(resource, meta), finding, self._clock.now())
        if self.events.admits(self._user, topic):
            involved = {"apiVersion": resource.api_version, "kind": resource.kind, "uid": meta.uid}
            message = f'{listed(fields, 400)} (rule "{rule.name}"): {note}'
            self.events.send(involved | {"namespace": meta.namespace, "name": meta.name}, reason, message, True)
        return True

    def _as_review(self, resource: ApiResource, meta: ObjectMeta) -> Review:
        """The report's rows are about writes. This is the one that the follower gave up."""
        request = {
            "uid": meta.uid,
            "operation": "UPDATE",
            "resource": {"group": resource.group, "version": resource.version, "resource": resource.plural},
            "userInfo": {"username": self._user},
            "namespace": meta.namespace,
            "name": meta.name,
            "object": {"metadata": {}},
            "oldObject": {"metadata": {}},
        }
        envelope = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
        return Review(msgspec.json.encode(envelope))


def _named(resource: ApiResource, meta: ObjectMeta) -> dict[str, str]:
    return {"resource": resource.name, "namespace": meta.namespace, "name": meta.name}

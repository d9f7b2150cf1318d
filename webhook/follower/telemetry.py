"""The follower's log lines, metrics, Events and findings. They name keys, and never values."""

from collections.abc import Iterable

import msgspec
from cachetools import TTLCache

from webhook.admission.findings import Action, Finding
from webhook.admission.messages import listed
from webhook.admission.review import Review
from webhook.follower.metrics import FollowerMetrics
from webhook.follower.reading import ObjectMeta
from webhook.inherit.copying import LeftOut
from webhook.inherit.reporting import left_out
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

    def note_left_out(self, resource: ApiResource, meta: ObjectMeta, keys: Iterable[LeftOut]) -> None:
        """The webhook is never asked for these keys, so it cannot record them."""
        for finding in left_out(keys):
            self._record("left out", resource, meta, finding)

    def note_backed_off(
        self, resource: ApiResource, meta: ObjectMeta, rule: InheritRule, fields: list[str], note: str
    ) -> None:
        fields = fields or [".metadata.managedFields"]
        finding = Finding(rule.name, rule.mode, Action.WARN, "follower", fields, notes=[note], is_inheritance=True)
        if self._record("backed off", resource, meta, finding):
            self.metrics.backed_off.inc()

    def _record(self, what: str, resource: ApiResource, meta: ObjectMeta, finding: Finding) -> bool:
        """As a log line, a row of the report and an Event. False if that was done lately."""
        rule, fields, cause = finding.rule, finding.fields[:50], finding.detail
        if (topic := hash((meta.uid, rule, cause, *fields))) in self._said:
            return False
        self._said[topic] = None
        self.log.write("warning", what, rule=rule, object=_named(resource, meta), fields=fields, cause=cause)
        self.findings.add(self._as_review(resource, meta), finding, self._clock.now())
        if self.events.admits(self._user, topic):
            involved = {"apiVersion": resource.api_version, "kind": resource.kind, "uid": meta.uid}
            involved |= {"namespace": meta.namespace, "name": meta.name}
            message = f'{listed(fields, 400)} (rule "{rule}"): {cause}'
            self.events.send(involved, what.title().replace(" ", ""), message, is_warning=True)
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

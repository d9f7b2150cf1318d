"""The follower's Prometheus metrics. Their names are its own, so that no alert about the webhook sees them."""

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector
from prometheus_client.metrics import disable_created_metrics

_PREFIX = "fieldguard_follower"


class FollowerMetrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        ProcessCollector(namespace=_PREFIX, registry=self.registry)
        self.backlog = self._gauge("backlog", "Children to check, and namespaces and types to list.")
        self.oldest = self._gauge("oldest_item_age_seconds", "How long the oldest of those has waited.")
        self.writes = self._counter("writes", "Patches of children.", "result")
        for result in ("mended", "ineffective", "failed"):
            self.writes.labels(result)
        self.backed_off = self._counter("backoffs", "Times that it backed off from a child.")
        self.errors = self._counter("errors", "Failures, each of which is tried again.", "task")
        self._look_ups = self._counter("lookups", "Reads of ancestors.", "result")

    def count_look_up(self, result: str) -> None:
        self._look_ups.labels(result).inc()

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"{_PREFIX}_{name}", meaning, labels, registry=self.registry)

    def _gauge(self, name: str, meaning: str) -> Gauge:
        return Gauge(f"{_PREFIX}_{name}", meaning, registry=self.registry)

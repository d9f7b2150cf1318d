"""Prometheus metrics. No label takes its values from a request: only rule names and fixed words."""

from functools import cache
from typing import Literal, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.metrics import disable_created_metrics

from webhook import __version__
from webhook.policy.rules import Policy

ShedReason = Literal["no-room", "too-late", "caller-gone"]

_RESULTS = ("allowed", "patched", "denied", "malformed", "forbidden", "error")
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 5)


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        ProcessCollector(namespace="fieldguard", registry=self.registry)
        reviews = self._counter("reviews", "Admission reviews answered.", "result")
        self.reviews = {result: reviews.labels(result) for result in _RESULTS}
        self.review_seconds = Histogram(
            "fieldguard_review_duration_seconds", "Time to answer a review.", buckets=_SECONDS, registry=self.registry
        )
        shed = self._counter("reviews_shed", "Reviews given up, which the failure policy decides.", "reason")
        self.shed = {reason: shed.labels(reason) for reason in get_args(ShedReason)}
        self.dropped_log_lines = self._counter("log_lines_dropped", "Lines that standard output did not take.")
        self._look_ups = cache(self._counter("lookups", "Reads made to decide a review.", "result").labels)
        self.cluster_errors = self._counter("cluster_errors", "Failed background calls to the API server.", "task")
        self.registration_writes = self._counter("registration_writes", "Writes of the webhooks or of their CA bundle.")
        self.ready = self._gauge("ready", "1 while this replica is ready.")
        self.paused = self._gauge("paused", "1 while the off switch is on.")
        self.policy_valid = self._gauge("policy_valid", "0 while the ConfigMap holds a policy that is not valid.")
        self.certificate_expiry = self._gauge("certificate_expiry_timestamp_seconds", "When the served one expires.")
        self.fights = self._gauge("fights", "Fields that programs have lately been overwriting in turn.")
        self._gauge("build_info", "The running release.", "version").labels(__version__).set(1)
        self._policy = self._gauge("policy_info", "The digest of the policy in force.", "digest")
        self._findings = self._counter("findings", "What the rules caught.", "rule", "mode", "outcome", "dry_run")
        self._finding_series: dict[tuple[str, str, str, bool], Counter] = {}

    def count_look_up(self, result: str) -> None:
        self._look_ups(result).inc()

    def count_finding(self, rule: str, mode: str, outcome: str, dry_run: bool) -> None:
        key = (rule, mode, outcome, dry_run)
        if key not in self._finding_series:
            self._finding_series[key] = self._findings.labels(rule, mode, outcome, str(dry_run).lower())
        self._finding_series[key].inc()

    def adopt(self, policy: Policy) -> None:
        """Series of rules that are gone go too."""
        self._policy.clear()
        self._policy.labels(policy.digest).set(1)
        names = {rule.name for rule in policy.rules}
        for key in [key for key in self._finding_series if key[0] not in names]:
            del self._finding_series[key]
            self._findings.remove(*key[:3], str(key[3]).lower())

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"fieldguard_{name}", meaning, labels, registry=self.registry)

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"fieldguard_{name}", meaning, labels, registry=self.registry)

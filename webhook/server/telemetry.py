"""Records each finding as a log line, a metric, an Event and a row of the report, with paths and never values."""

import asyncio
import time
from collections.abc import Hashable

from webhook.admission.findings import ROUTINE_OUTCOMES, Finding, Outcome
from webhook.admission.messages import short_path
from webhook.admission.review import Review, followed_owners
from webhook.admission.verdict import Verdict
from webhook.decision import wording
from webhook.kube.client import Client
from webhook.runtime.log import Log
from webhook.runtime.telemetry import BaseTelemetry
from webhook.server.metrics import Metrics, ShedReason

MAX_LOGGED_FIELDS = 50
CATCH_UP_SECONDS = 0.05
MAX_WAITING = 16
FIGHT_SECONDS = 30 * 60
"""A fight counts as going on while each side has written within this time."""
OBSERVED_LINES_A_MINUTE = 60

Answered = tuple[str, float, tuple[Review, Verdict] | None]
"""The result, the seconds that it took, and the decision if there was one."""


class _OncePerMinute:
    """Admits each topic once in a minute, and only so many topics."""

    def __init__(self) -> None:
        self._topics: set[int] = set()
        self._until = 0.0

    def admits(self, topic: Hashable) -> bool:
        if (now := time.monotonic()) >= self._until:
            self._topics, self._until = set(), now + 60
        if hash(topic) in self._topics or len(self._topics) >= OBSERVED_LINES_A_MINUTE:
            return False
        self._topics.add(hash(topic))
        return True


class Telemetry(BaseTelemetry):
    def __init__(self, client: Client, namespace: str, replica: str, log: Log, metrics: Metrics) -> None:
        super().__init__(client, namespace, replica, log, metrics.cluster_errors)
        self.metrics = metrics
        self._clock = client.clock
        self._answered: list[tuple[Answered, float]] = []
        # Observed writes may come without end. Each outcome has its own limit, so that a fight hides no hand edit.
        self._log_limits = {Outcome.UNDONE: _OncePerMinute(), Outcome.OVERWRITTEN: _OncePerMinute()}
        metrics.fights.set_function(
            lambda: sum(last > self._clock.now() - FIGHT_SECONDS for last in self.findings.fights)
        )

    def note_shed(self, reason: ShedReason) -> None:
        self.metrics.shed[reason].inc()
        self.findings.note_unanswered()
        self.log.seldom("warning", f"reviews shed: {reason}")

    def note(self, answered: Answered) -> None:
        """Records are made a few at a time, after the responses have gone."""
        self._answered.append((answered, self._clock.now()))
        if len(self._answered) == 1:
            asyncio.get_running_loop().call_later(CATCH_UP_SECONDS, self.catch_up)
        elif len(self._answered) == MAX_WAITING:
            asyncio.get_running_loop().call_soon(self.catch_up)

    def catch_up(self) -> None:
        answered, self._answered = self._answered, []
        for (result, seconds, decided), now in answered:
            self.metrics.reviews[result].inc()
            self.metrics.review_seconds.observe(seconds)
            if decided is not None:
                self._record(*decided, now)

    def _record(self, review: Review, verdict: Verdict, now: float) -> None:
        for finding in verdict.findings:
            limit = self._log_limits.get(finding.outcome)
            if limit is None or limit.admits((review.user, review.old.uid, finding.owner, *finding.fields)):
                self._log(review, finding)
            self.metrics.count_finding(finding.rule, finding.mode, finding.outcome, review.dry_run)
            if not review.dry_run:
                self.findings.add(review, finding, now)
            if not review.dry_run and not finding.is_routine:
                self._send_event(review, verdict, finding)

    def _log(self, review: Review, finding: Finding) -> None:
        self.log.write(
            "info",
            "finding",
            rule=finding.rule,
            check=finding.check,
            mode=finding.mode,
            outcome=finding.outcome,
            user=review.user,
            object={"resource": review.resource, "namespace": review.namespace, "name": review.name},
            subresource=review.subresource,
            owner=finding.owner,
            fields=[short_path(path, 500) for path in finding.fields[:MAX_LOGGED_FIELDS]],
            fieldCount=len(finding.fields),
            detail=finding.detail,
            dryRun=review.dry_run,
            uid=review.uid,
        )

    def _send_event(self, review: Review, verdict: Verdict, finding: Finding) -> None:
        # A child that is being created has no UID to hang an Event on, and may never exist: its owner gets it.
        owner = next(iter(followed_owners(review.new)), None) if review.operation == "CREATE" else None
        # Each edit that was undone is news to someone.
        edit = hash((finding.owner, *finding.fields)) if finding.observed else None
        kind, uid = verdict.subject or (review.kind, "")
        uid = uid or review.old.uid
        topic = (owner.uid if owner else uid, finding.rule, finding.outcome, edit)
        if not self.events.admits(review.user, topic):
            return
        if owner is not None:
            involved = {"apiVersion": owner.api_version, "kind": owner.kind, "name": owner.name, "uid": owner.uid}
        else:
            involved = {"apiVersion": review.api_version, "kind": kind, "name": review.name, "uid": uid}
        reason = finding.outcome.title().replace("-", "")
        involved["namespace"] = review.namespace
        self.events.send(involved, reason, wording.event(review, finding), finding.outcome not in ROUTINE_OUTCOMES)

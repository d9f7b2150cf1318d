"""Records each finding as a log line, a metric, an Event and a row of the report, with paths and never values."""

import asyncio
from collections.abc import Callable

from webhook.admission.findings import ROUTINE_OUTCOMES, Finding
from webhook.admission.messages import listed, short_path
from webhook.admission.review import Review, followed_owners
from webhook.admission.verdict import Verdict
from webhook.kube.client import Client, ClusterError
from webhook.server.log import Log
from webhook.server.metrics import Metrics, ShedReason
from webhook.state.events import Events
from webhook.state.findings_buffer import FindingsBuffer

MAX_LOGGED_FIELDS = 50
CATCH_UP_SECONDS = 0.05
MAX_WAITING = 16
STORE_SECONDS = 2

Answered = tuple[str, float, tuple[Review, Verdict] | None]
"""The result, the seconds that it took, and the decision if there was one."""


class Telemetry:
    def __init__(self, client: Client, namespace: str, replica: str, log: Log, metrics: Metrics) -> None:
        self.log = log
        self.metrics = metrics
        self.events = Events(client, replica, self.failure_of("events"))
        self._clock = client.clock
        self._findings = FindingsBuffer(client, namespace)
        self._answered: list[Answered] = []

    def failure_of(self, task: str) -> Callable[[ClusterError], None]:
        errors = self.metrics.cluster_errors.labels(task)

        def record(error: ClusterError) -> None:
            errors.inc()
            # The API server quotes a bad condition whole, and gives the cause after it.
            text = str(error)
            self.log.seldom(
                "warning", f"{task} failed", error=text if len(text) <= 900 else f"{text[:300]} ... {text[-600:]}"
            )

        return record

    async def store_findings_forever(self) -> None:
        on_error = self.failure_of("findings")
        while True:
            try:
                await self._findings.flush()
            except ClusterError as error:
                on_error(error)
            await asyncio.sleep(STORE_SECONDS)

    async def store_last_findings(self) -> None:
        self.catch_up()
        # Twice: a batch may have been under way, with newer findings behind it.
        await self._findings.flush()
        await self._findings.flush()

    def note_shed(self, reason: ShedReason) -> None:
        self.metrics.shed[reason].inc()
        self.log.seldom("warning", f"reviews shed: {reason}")

    def note(self, answered: Answered) -> None:
        """Records are made a few at a time, after the responses have gone."""
        self._answered.append(answered)
        if len(self._answered) == 1:
            asyncio.get_running_loop().call_later(CATCH_UP_SECONDS, self.catch_up)
        elif len(self._answered) == MAX_WAITING:
            asyncio.get_running_loop().call_soon(self.catch_up)

    def catch_up(self) -> None:
        answered, self._answered = self._answered, []
        now = self._clock.now()
        for result, seconds, decided in answered:
            self.metrics.reviews[result].inc()
            self.metrics.review_seconds.observe(seconds)
            if decided is not None:
                self._record(*decided, now)

    def _record(self, review: Review, verdict: Verdict, now: float) -> None:
        for finding in verdict.findings:
            self._log(review, finding)
            self.metrics.count_finding(finding.rule, finding.mode, finding.outcome, review.dry_run)
            if not review.dry_run:
                self._findings.add(review, finding, now)
            if not review.dry_run and not finding.is_routine:
                self._send_event(review, verdict, finding)

    def _log(self, review: Review, finding: Finding) -> None:
        self.log.write(
            "info",
            "finding",
            rule=finding.rule,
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
        if not self.events.admits(review.user, (owner.uid if owner else review.old.uid, finding.rule, finding.outcome)):
            return
        if owner is not None:
            involved = {"apiVersion": owner.api_version, "kind": owner.kind, "name": owner.name, "uid": owner.uid}
        else:
            kind, uid = verdict.subject or (review.kind, "")
            involved = {
                "apiVersion": review.api_version,
                "kind": kind,
                "name": review.name,
                "uid": uid or review.old.uid,
            }
        message = (
            f'{finding.outcome}: {listed(finding.fields, 400)} of {review.resource}/{review.name} by "{review.user}" '
            f'(owner "{finding.owner}", rule "{finding.rule}", mode {finding.mode}) {finding.detail}'
        )
        reason = finding.outcome.title().replace("-", "")
        involved["namespace"] = review.namespace
        self.events.send(involved, reason, message.strip(), finding.outcome not in ROUTINE_OUTCOMES)

"""Where a process tells what happened: its log, Events, the findings store, and a count of failed calls."""

import asyncio
from collections.abc import Callable

from prometheus_client import Counter

from webhook.kube.client import Client, ClusterError
from webhook.runtime.log import Log
from webhook.state.events import Events
from webhook.state.findings_buffer import FindingsBuffer

STORE_SECONDS = 2


class BaseTelemetry:
    def __init__(self, client: Client, namespace: str, name: str, log: Log, errors: Counter) -> None:
        """`errors` has one label, for the task that failed."""
        self.log = log
        self._errors = errors
        self.events = Events(client, name, self.failure_of("events"))
        self.findings = FindingsBuffer(client, namespace, name)

    def failure_of(self, task: str) -> Callable[[ClusterError], None]:
        errors = self._errors.labels(task)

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
                if not self.findings.can_wait:
                    await self.findings.flush()
            except ClusterError as error:
                on_error(error)
            await asyncio.sleep(STORE_SECONDS)

    async def store_last_findings(self) -> None:
        await self.findings.flush_last()

"""One replica's findings, summed in memory until they are added to the stored ones."""

import secrets
import time
from typing import NamedTuple

from webhook.admission.findings import Action, Finding, GiveBack, Outcome
from webhook.admission.messages import short_path
from webhook.admission.review import Review
from webhook.admission.verdict import Settings
from webhook.fields.paths import render
from webhook.fields.values import ABSENT
from webhook.kube import urls
from webhook.kube.client import ApiError, Client
from webhook.state import findings_uptime
from webhook.state.fights import find_fights
from webhook.state.findings import (
    DAMAGED_KEY,
    FORMAT,
    KEY,
    LATE_SECONDS,
    MAX_EXAMPLES,
    MAX_NAME,
    MAX_ROWS,
    MAX_USER,
    REMOVALS,
    DamagedFindings,
    Example,
    Row,
    RowKey,
    StoredFindings,
    add_rows,
    encode_findings,
    few,
    fitting,
    object_key,
    read_findings,
    with_rounds,
)
from webhook.state.findings_uptime import REFRESH_SECONDS, State, UptimeLog, with_periods
from webhook.state.objects import FINDINGS, data_of, save

MAX_FIELDS_PER_FINDING = 50
SPARE_ROWS = 500
"""The buffer grows this far past what the store holds, so that it need not rank its rows for each new one."""
CLOCK_ERROR_SECONDS = 5
"""Two readings of the API server's clock differ by less than this."""
OFTEN = 20
REPEATS_WAIT_SECONDS = 30
"""Once an `overwritten` row has been stored with a count of `OFTEN`, more of the same are stored only this often."""


class _Batch(NamedTuple):
    id: str
    rows: list[Row]
    dropped: int
    began: float
    """When its collection began, by the monotonic clock."""


def _removed_fields(review: Review, finding: Finding) -> set[str]:
    """Nobody holds a removed field, so this warning is the only trace from which `--suggest` can learn."""
    is_warning = finding.parent and finding.action is Action.WARN and finding.guard == "changes"
    if not (is_warning and review.shows_the_object and isinstance(finding.edit, GiveBack)):
        return set()
    paths = (conflict.value_path for conflict in finding.edit.conflicts[:MAX_FIELDS_PER_FINDING])
    return {render(path) for path in paths if path and review.values(path)[1] is ABSENT}


class FindingsBuffer:
    def __init__(self, client: Client, namespace: str, replica: str = "") -> None:
        self._client = client
        self._collection = urls.config_maps(namespace)
        self._rows: dict[RowKey, Row] = {}
        self._dropped = 0
        self._well_known: set[RowKey] = set()
        self._began = self._stored_at = time.monotonic()
        self._uptime = UptimeLog(replica)
        self._stored_changes = 0
        self.fights: list[float] = []
        """The time of each fight's last round, as of this replica's last write."""
        # The first batch is empty. Writing it creates the ConfigMap, which starts the report's window.
        self._batch: _Batch | None = _Batch(secrets.token_hex(6), [], 0, self._began)

    def note_state(self, is_ready: bool, settings: Settings | None) -> None:
        """The server calls this about once a second. A longer silence counts as an outage."""
        if settings is None or not is_ready:
            state = State.NOT_READY
        else:
            state = State.PAUSED if settings.paused else State.READY if settings.policy.rules else State.NO_RULES
        self._uptime.note_state(state, self._client.clock.now())

    def note_unanswered(self) -> None:
        self._uptime.note_unanswered(self._client.clock.now())

    def add(self, review: Review, finding: Finding, now: float) -> None:
        self._dropped += max(0, len(finding.fields) - MAX_FIELDS_PER_FINDING)
        # An ancestor's name differs with every ReplicaSet and Job, so rows are grouped by its kind.
        owner = (finding.owner.partition("/")[0] if finding.is_inheritance else finding.owner)[:MAX_NAME]
        user, namespace, name = review.user[:MAX_USER], review.namespace, review.name[:253]
        removed = _removed_fields(review, finding)
        for field in finding.fields[:MAX_FIELDS_PER_FINDING]:
            what = (review.resource, short_path(field, 300), owner, namespace)
            key = (finding.rule, finding.mode, finding.outcome, user, *what)
            if (row := self._rows.get(key)) is not None:
                row.count += 1
                row.last = now
                if name != row.name:
                    others = [each for each in row.objects if each.name != name]
                    row.more_objects |= len(others) >= MAX_EXAMPLES
                    row.examples = (Example(namespace, name), *others)[:MAX_EXAMPLES]
                    row.name, row.detail, row.forbidden = name, finding.detail[:300], finding.forbidden
            else:
                row = Row(*key, 1, now, now, name, finding.detail[:300], finding.is_inheritance, {}, finding.forbidden)
                row.examples, row.deletes = (Example(namespace, name),), finding.guard == "deletes"
                self._rows[key] = row
            row.borrowed_name |= finding.borrowed_name
            if seen := finding.observed:
                is_late = finding.outcome is Outcome.UNDONE and (seen.age or 0) >= LATE_SECONDS
                row.late = is_late and (row.late or row.count == 1)
                row.manager = seen.manager[:MAX_NAME] or row.manager
                row.parents, row.makers = few(*seen.parents, *row.parents), few(*seen.makers, *row.makers)
                row.guards = few(*row.guards, "additions" if field in seen.added else "changes")
            elif finding.parent:
                row.guards = few(*row.guards, finding.guard, *([REMOVALS] if field in removed else []))
            if finding.outcome is Outcome.OVERWRITTEN:
                row.rounds = with_rounds(row.rounds, {object_key(name): 1})
        if len(self._rows) > MAX_ROWS + SPARE_ROWS:
            kept, dropped = fitting(self._rows.values())
            self._rows, self._dropped = {row.key: row for row in kept}, self._dropped + dropped

    @property
    def can_wait(self) -> bool:
        """It holds nothing but further rounds of known fights, which must not rewrite the ConfigMap all day."""
        if self._batch or self._has_uptime_to_store or time.monotonic() - self._stored_at >= REPEATS_WAIT_SECONDS:
            return False
        return bool(self._rows) and self._rows.keys() <= self._well_known

    @property
    def _has_uptime_to_store(self) -> bool:
        is_stale = time.monotonic() - self._stored_at >= REFRESH_SECONDS
        return self._uptime.changes != self._stored_changes or (is_stale and self._uptime.changes > 0)

    async def flush(self) -> None:
        """A batch that cannot be written is kept for the next call."""
        for _ in range(5):
            if self._batch is None:
                if not (self._rows or self._dropped or self._has_uptime_to_store):
                    return
                self._batch = _Batch(secrets.token_hex(6), list(self._rows.values()), self._dropped, self._began)
                self._rows, self._dropped, self._began = {}, 0, time.monotonic()
            try:
                await self._write(self._batch)
            except ApiError as error:
                if error.code != 409:
                    raise
            else:
                self._batch = None
                return

    async def flush_last(self) -> None:
        """Stores all that is left, and only then records that this replica ended with nothing lost."""
        while self._batch or self._rows or self._dropped:
            await self.flush()
        self._uptime.close()
        while self._has_uptime_to_store:
            await self.flush()

    async def _write(self, batch: _Batch) -> None:
        stored = await self._client.find(f"{self._collection}/{FINDINGS}")
        data = dict(data_of(stored))
        try:
            findings = read_findings(stored)
        except DamagedFindings:
            findings, data[DAMAGED_KEY] = None, data[KEY].encode()[:350_000].decode(errors="ignore")
        has_news = batch.rows or batch.dropped or self._has_uptime_to_store
        if findings is not None and (batch.id in findings.batches or not has_news):
            return
        now, changes = self._client.clock.now(), self._uptime.changes
        earliest = min([now - (time.monotonic() - batch.began), *(row.first for row in batch.rows)])
        is_new_store = findings is None
        findings = findings or StoredFindings(FORMAT, earliest)
        if findings.since > now + CLOCK_ERROR_SECONDS:
            findings.since = earliest  # The report was reset by a clock that was fast.
        add_rows(findings, batch.rows)
        findings.dropped += batch.dropped
        findings.batches = [*findings.batches[-31:], batch.id]
        data[KEY] = encode_findings(findings)
        uptime = data.get(findings_uptime.KEY)
        data[findings_uptime.KEY] = with_periods(uptime, self._uptime.periods, findings.since, is_new_store)
        await save(self._client, self._collection, FINDINGS, stored, data)
        self._stored_at, self._stored_changes = time.monotonic(), changes
        overwritten = [row for row in findings.rows if row.outcome == Outcome.OVERWRITTEN]
        self._well_known = {row.key for row in overwritten if row.count >= OFTEN}
        self.fights = [fight.last_round for fight in find_fights(overwritten)]

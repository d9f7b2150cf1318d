"""One replica's findings, summed in memory until they are added to the stored ones."""

import secrets
import time

from webhook.admission.findings import Finding, Outcome
from webhook.admission.messages import short_path
from webhook.admission.review import Review
from webhook.kube import urls
from webhook.kube.client import ApiError, Client
from webhook.state.fights import find_fights
from webhook.state.findings import (
    DAMAGED_KEY,
    FORMAT,
    KEY,
    MAX_EXAMPLES,
    MAX_NAME,
    MAX_ROWS,
    DamagedFindings,
    Example,
    Key,
    Row,
    StoredFindings,
    add_rows,
    encode_findings,
    few,
    read_findings,
)
from webhook.state.objects import FINDINGS, data_of, save

MAX_FIELDS_PER_FINDING = 50
CLOCK_ERROR_SECONDS = 5
"""Two readings of the API server's clock differ by less than this."""
OFTEN = 20
REPEATS_WAIT_SECONDS = 30
"""Once an `overwritten` row has been stored with a count of `OFTEN`, more of the same are stored only this often."""


class FindingsBuffer:
    def __init__(self, client: Client, namespace: str) -> None:
        self._client = client
        self._collection = urls.config_maps(namespace)
        self._started = time.monotonic()
        self._rows_by_user: dict[str, dict[Key, Row]] = {}
        self._size = 0
        self._dropped = 0
        self._well_known: set[Key] = set()
        self._stored_at = self._started
        self.fights: list[float] = []
        """The time of each fight's last round, as of this replica's last write."""
        # The first batch is empty. Writing it creates the ConfigMap, which starts the report's window.
        self._batch: tuple[str, list[Row], int] | None = (secrets.token_hex(6), [], 0)

    def add(self, review: Review, finding: Finding, now: float) -> None:
        self._dropped += max(0, len(finding.fields) - MAX_FIELDS_PER_FINDING)
        # An ancestor's name differs with every ReplicaSet and Job, so rows are grouped by its kind.
        owner = (finding.owner.partition("/")[0] if finding.is_inheritance else finding.owner)[:MAX_NAME]
        user, namespace, name = review.user[:256], review.namespace, review.name[:253]
        for field in finding.fields[:MAX_FIELDS_PER_FINDING]:
            what = (review.resource, short_path(field, 300), owner, namespace)
            key = (finding.rule, finding.mode, finding.outcome, user, *what)
            rows = self._rows_by_user.get(user, {})
            if (row := rows.get(key)) is not None:
                row.count += 1
                row.last = now
                if name != row.name:
                    others = [each for each in row.objects if each.name != name]
                    row.more_objects |= len(others) >= MAX_EXAMPLES
                    row.examples = (Example(namespace, name), *others)[:MAX_EXAMPLES]
                    row.name, row.detail, row.forbidden = name, finding.detail[:300], finding.forbidden
            elif self._make_room(len(rows)):
                row = Row(*key, 1, now, now, name, finding.detail[:300], finding.is_inheritance, {}, finding.forbidden)
                row.examples, row.deletes = (Example(namespace, name),), finding.guard == "deletes"
                self._rows_by_user.setdefault(user, rows)[key] = row
            else:
                self._dropped += 1
                continue
            row.borrowed_name |= finding.borrowed_name
            if seen := finding.observed:
                row.manager = seen.manager[:MAX_NAME] or row.manager
                row.parents, row.makers = few(*seen.parents, *row.parents), few(*seen.makers, *row.makers)

    @property
    def can_wait(self) -> bool:
        """It holds nothing but further rounds of known fights, which must not rewrite the ConfigMap all day."""
        if self._batch or not self._size or time.monotonic() - self._stored_at >= REPEATS_WAIT_SECONDS:
            return False
        return all(rows.keys() <= self._well_known for rows in self._rows_by_user.values())

    def _make_room(self, rows_of_user: int) -> bool:
        """When the buffer is full, the user with the most rows gives one up."""
        if self._size < MAX_ROWS:
            self._size += 1
            return True
        largest = max(self._rows_by_user.values(), key=len)
        if len(largest) <= rows_of_user + 1:
            return False
        self._dropped += largest.popitem()[1].count
        return True

    async def flush(self) -> None:
        """A batch that cannot be written is kept for the next call."""
        for _ in range(5):
            if self._batch is None:
                if not self._size and not self._dropped:
                    return
                rows = [row for rows in self._rows_by_user.values() for row in rows.values()]
                self._batch = (secrets.token_hex(6), rows, self._dropped)
                self._rows_by_user, self._size, self._dropped = {}, 0, 0
            try:
                await self._write(*self._batch)
            except ApiError as error:
                if error.code != 409:
                    raise
            else:
                self._batch = None
                return

    async def _write(self, batch: str, rows: list[Row], dropped: int) -> None:
        stored = await self._client.find(f"{self._collection}/{FINDINGS}")
        data = dict(data_of(stored))
        try:
            findings = read_findings(stored)
        except DamagedFindings:
            findings, data[DAMAGED_KEY] = None, data[KEY].encode()[:400_000].decode(errors="ignore")
        if findings is not None and (batch in findings.batches or not (rows or dropped)):
            return
        now = self._client.clock.now()
        earliest = min((row.first for row in rows), default=now - (time.monotonic() - self._started))
        findings = findings or StoredFindings(FORMAT, earliest)
        if findings.since > now + CLOCK_ERROR_SECONDS:
            findings.since = earliest  # The report was reset by a clock that was fast.
        add_rows(findings, rows)
        findings.dropped += dropped
        findings.batches = [*findings.batches[-31:], batch]
        await save(self._client, self._collection, FINDINGS, stored, data | {KEY: encode_findings(findings)})
        self._stored_at = time.monotonic()
        overwritten = [row for row in findings.rows if row.outcome == Outcome.OVERWRITTEN]
        self._well_known = {row.key for row in overwritten if row.count >= OFTEN}
        self.fights = [fight.last_round for fight in find_fights(overwritten)]

"""What the rules caught, summed over all replicas in one bounded ConfigMap. `fieldguard report` reads it."""

import secrets
import time

import msgspec

from webhook.admission.findings import ROUTINE_OUTCOMES, Finding
from webhook.admission.messages import short_path
from webhook.admission.review import Review
from webhook.cluster import urls
from webhook.cluster.client import ApiError, Client, ClusterError, Object
from webhook.cluster.state import FINDINGS, data_of, save

FORMAT = 1
KEY = "findings.json"
DAMAGED_KEY = "findings.damaged"
MAX_ROWS = 2000
MAX_BYTES = 600_000
"""A ConfigMap holds 1 MiB, and a damaged ledger may be kept beside this one."""
MAX_FIELDS_PER_FINDING = 50
HOURS_KEPT = 48
"""Counts are kept by the hour for this long, and by the day before that, for `report --since`."""
DAYS_KEPT = 30
HOUR, DAY = 3600, 86400

Key = tuple[str, str, str, str, str, str, str, str]


class Row(msgspec.Struct):
    rule: str
    mode: str
    outcome: str
    user: str
    resource: str
    field: str
    owner: str
    namespace: str
    count: int
    first: float
    last: float
    name: str
    """Of one of the objects, as an example."""
    detail: str
    inheritance: bool
    periods: dict[int, int]
    """The count for each hour or day, by the time at which that begins."""

    @property
    def key(self) -> Key:
        return (self.rule, self.mode, self.outcome, self.user, self.resource, self.field, self.owner, self.namespace)


class Ledger(msgspec.Struct):
    version: int
    since: float
    rows: list[Row] = []
    dropped: int = 0
    """Findings that did not fit."""
    batches: list[str] = []
    """The latest batches added, so that one whose write seemed to fail is not counted twice."""


class UnreadableLedger(ClusterError):
    pass


class _Versioned(msgspec.Struct):
    version: int


def read_ledger(config_map: Object | None) -> Ledger | None:
    text = data_of(config_map).get(KEY)
    if text is None:
        return None
    try:
        if (version := msgspec.json.decode(text, type=_Versioned).version) > FORMAT:
            raise ClusterError(f"the ConfigMap {FINDINGS} has format {version}, from a newer fieldguard")
        return msgspec.json.decode(text, type=Ledger)
    except msgspec.DecodeError:
        raise UnreadableLedger(f"the ConfigMap {FINDINGS} is damaged") from None


def empty_ledger() -> Ledger:
    return Ledger(FORMAT, time.time())


def encode_ledger(ledger: Ledger) -> str:
    """Drops rows until it fits: routine ones first, then those last seen longest ago."""
    ledger.rows.sort(key=lambda row: (row.outcome in ROUTINE_OUTCOMES, -row.last))
    size = 0
    for index, row in enumerate(ledger.rows):
        size += len(msgspec.json.encode(row)) + 1
        if index >= MAX_ROWS or size > MAX_BYTES:
            ledger.dropped += sum(row.count for row in ledger.rows[index:])
            del ledger.rows[index:]
            break
    return msgspec.json.encode(ledger).decode()


def add_rows(ledger: Ledger, rows: list[Row]) -> None:
    known = {row.key: row for row in ledger.rows}
    for row in rows:
        if row.last < ledger.since:
            continue  # Caught before a reset.
        earlier = known.get(row.key)
        periods = dict(earlier.periods) if earlier else {}
        hour = int(row.last // HOUR * HOUR)
        periods[hour] = periods.get(hour, 0) + row.count
        known[row.key] = msgspec.structs.replace(
            row if earlier is None or row.last >= earlier.last else earlier,
            count=row.count + (earlier.count if earlier else 0),
            first=min(row.first, earlier.first) if earlier else row.first,
            periods=_thinned(periods, row.last),
        )
    ledger.rows = list(known.values())


def count_since(row: Row, start: float) -> int:
    """Counts the whole of the hour, or day, in which `start` falls."""
    if start <= row.first:
        return row.count
    length = HOUR if start > row.last - (HOURS_KEPT - 1) * HOUR else DAY
    return sum(count for begins, count in row.periods.items() if begins >= start // length * length)


def _thinned(periods: dict[int, int], now: float) -> dict[int, int]:
    thinned: dict[int, int] = {}
    for start, count in periods.items():
        if start > now - DAYS_KEPT * DAY:
            start = start if start > now - HOURS_KEPT * HOUR else start // DAY * DAY
            thinned[start] = thinned.get(start, 0) + count
    return thinned


class Tally:
    """One replica's findings on their way to the ledger."""

    def __init__(self, client: Client, namespace: str) -> None:
        self._client = client
        self._collection = urls.config_maps(namespace)
        self._started = time.time()
        self._rows: dict[Key, Row] = {}
        self._dropped = 0
        # The first batch is empty: it creates the ledger, whose window starts then.
        self._batch: tuple[str, list[Row], int] | None = (secrets.token_hex(6), [], 0)

    def count(self, review: Review, finding: Finding, now: float) -> None:
        self._dropped += max(0, len(finding.fields) - MAX_FIELDS_PER_FINDING)
        # An ancestor's name differs with every ReplicaSet and Job; its kind groups them.
        owner = finding.owner.partition("/")[0] if finding.is_inheritance else finding.owner[:128]
        for field in finding.fields[:MAX_FIELDS_PER_FINDING]:
            who_and_what = (review.user[:256], review.resource, short_path(field, 300), owner, review.namespace)
            key = (finding.rule, finding.mode, finding.outcome, *who_and_what)
            row = self._rows.get(key)
            if row is not None:
                row.count += 1
                row.last = now
            elif len(self._rows) < MAX_ROWS:
                example = (review.name[:253], finding.detail[:300])
                self._rows[key] = Row(*key, 1, now, now, *example, finding.is_inheritance, {})
            else:
                self._dropped += 1

    async def flush(self) -> None:
        """What fails to be written is kept for the next call."""
        for _ in range(5):
            if self._batch is None:
                if not self._rows and not self._dropped:
                    return
                self._batch = (secrets.token_hex(6), list(self._rows.values()), self._dropped)
                self._rows, self._dropped = {}, 0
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
            ledger = read_ledger(stored)
        except UnreadableLedger:
            ledger, data[DAMAGED_KEY] = None, data[KEY].encode()[:400_000].decode(errors="ignore")
        if ledger is not None and (batch in ledger.batches or not (rows or dropped)):
            return
        ledger = ledger or Ledger(FORMAT, min([time.time(), *(row.first for row in rows)]) if rows else self._started)
        add_rows(ledger, rows)
        ledger.dropped += dropped
        ledger.batches = [*ledger.batches[-31:], batch]
        await save(self._client, self._collection, FINDINGS, stored, data | {KEY: encode_ledger(ledger)})

"""What the rules caught, summed over all replicas in one bounded ConfigMap. `fieldguard report` reads it."""

import zlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping

import msgspec

from webhook.admission.findings import ROUTINE_OUTCOMES, Outcome
from webhook.kube.client import ClusterError, Object
from webhook.state.objects import FINDINGS, data_of, format_of

FORMAT = 1
KEY = "findings.json"
DAMAGED_KEY = "findings.damaged"
MAX_ROWS = 2000
MAX_BYTES = 600_000
"""A ConfigMap holds 1 MiB, and a damaged copy may be kept beside the findings."""
MAX_EXAMPLES = 5
MAX_COUNTED_OBJECTS = 8
MAX_NAME = 128
MAX_USER = 256
HOURS_KEPT = 48
"""Counts are kept by the hour for this long, and by the day before that, for `report --since`."""
DAYS_KEPT = 30
REMOVALS = "removals"
"""Among a row's guards, it says that a change removed the field."""
HOUR, DAY = 3600, 86400
LATE_SECONDS = 30 * 60
"""An operator that minds a field puts it back sooner than this, even if it only polls."""

RowKey = tuple[str, str, str, str, str, str, str, str]


class Example(msgspec.Struct, frozen=True):
    namespace: str
    name: str


class Row(msgspec.Struct, omit_defaults=True):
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
    """The name of one of the objects."""
    detail: str
    inheritance: bool
    periods: dict[int, int]
    """The count for each hour or day, by the time at which that begins."""
    forbidden: str = ""
    """The resource of an owner that RBAC kept fieldguard from reading."""
    examples: tuple[Example, ...] = ()
    """Some of the objects, recent ones first. An older replica may drop this key and `forbidden`."""
    more_objects: bool = False
    """There were more objects than examples."""
    deletes: bool = False
    borrowed_name: bool = False
    """At least one of the writes was made under a protected manager's name."""
    manager: str = ""
    """Only an observe rule sets this and the next two: see `Observation`."""
    parents: tuple[str, ...] = ()
    makers: tuple[str, ...] = ()
    guards: tuple[str, ...] = ()
    """Whether the field was changed or added. Only for what was observed, and for children."""
    late: bool = False
    """For `undone`: each of the edits had stood for `LATE_SECONDS`."""
    rounds: dict[str, int] = {}
    """For `overwritten`: the count for some of the objects, by `object_key`. See `with_rounds`."""

    @property
    def rounds_by_object(self) -> Mapping[str, int]:
        """For a row that was stored without them, the count is shared out."""
        if self.rounds:
            return self.rounds
        share = self.count // (len(self.objects) + self.more_objects)
        return {object_key(each.name): share for each in self.objects}

    @property
    def names_every_object(self) -> bool:
        return not self.more_objects and (bool(self.examples) or self.count == 1)

    @property
    def objects(self) -> tuple[Example, ...]:
        """The examples, also for a row that was stored without them."""
        return self.examples or (Example(self.namespace, self.name),)

    @property
    def key(self) -> RowKey:
        return (self.rule, self.mode, self.outcome, self.user, self.resource, self.field, self.owner, self.namespace)


def object_key(name: str) -> str:
    return f"{zlib.crc32(name.encode()):08x}"


def with_rounds(earlier: Mapping[str, int], later: Mapping[str, int]) -> dict[str, int]:
    """Keeps the latest objects, and those with the highest counts.

    A tie goes by the key. So both sides of a fight over a thousand objects count the same few.
    """
    rounds = {key: count for key, count in earlier.items() if key not in later}
    rounds |= {key: count + earlier.get(key, 0) for key, count in later.items()}
    highest = sorted(rounds, key=lambda key: (-rounds[key], key))[:MAX_COUNTED_OBJECTS]
    kept = {*highest, *list(rounds)[-MAX_EXAMPLES:]}
    return {key: count for key, count in rounds.items() if key in kept}


def few(*names: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name[:MAX_NAME] for name in names))[:MAX_EXAMPLES]


class StoredFindings(msgspec.Struct):
    version: int
    since: float
    rows: list[Row] = []
    dropped: int = 0
    """Findings that did not fit."""
    batches: list[str] = []
    """The latest batches added, so that one whose write seemed to fail is not counted twice."""


class DamagedFindings(ClusterError):
    pass


def read_findings(config_map: Object | None) -> StoredFindings | None:
    text = data_of(config_map).get(KEY)
    if text is None:
        return None
    if (version := format_of(text)) > FORMAT:
        raise ClusterError(f"the ConfigMap {FINDINGS} has format {version}, from a newer fieldguard")
    try:
        return msgspec.json.decode(text, type=StoredFindings)
    except msgspec.DecodeError:
        raise DamagedFindings(f"the ConfigMap {FINDINGS} is damaged") from None


def encode_findings(findings: StoredFindings) -> str:
    """Drops the rows that do not fit, and counts their findings as dropped."""
    findings.rows, dropped = fitting(findings.rows)
    findings.dropped += dropped
    return msgspec.json.encode(findings).decode()


def fitting(rows: Iterable[Row]) -> tuple[list[Row], int]:
    """The rows that fit in the store, and the number of findings in the others.

    Routine rows are dropped first, and then `overwritten` ones. After that the namespace that takes the most room
    loses rows: those of its user who takes the most room, starting with the one that was last seen longest ago.
    A tenant can make any number of accounts, so it is the namespace that gets a fair share.
    """
    sized = [(row, len(msgspec.json.encode(row)) + 1) for row in sorted(rows, key=lambda row: -row.last)]
    sized = _in_turns(sized, lambda row: (row.namespace, row.user))
    sized = _in_turns(sized, lambda row: row.namespace)
    kept: list[Row] = []
    total = dropped = 0
    for row, size in sized:
        total += size
        if len(kept) < MAX_ROWS and total <= MAX_BYTES:
            kept.append(row)
        else:
            dropped += row.count
    return kept, dropped


def _in_turns(sized: list[tuple[Row, int]], group_of: Callable[[Row], Hashable]) -> list[tuple[Row, int]]:
    """Orders rows by how little they matter, and then by the room that the earlier rows of their group take."""
    taken: Counter[Hashable] = Counter()
    ranked = []
    for row, size in sized:
        tier = 2 if row.outcome in ROUTINE_OUTCOMES else 1 if row.outcome == Outcome.OVERWRITTEN else 0
        group = (tier, group_of(row))
        ranked.append(((tier, taken[group]), row, size))
        taken[group] += size
    return [(row, size) for _, row, size in sorted(ranked, key=lambda each: each[0])]


def add_rows(findings: StoredFindings, rows: list[Row]) -> None:
    known = {row.key: row for row in findings.rows}
    for row in rows:
        if row.last < findings.since:
            continue  # Caught before a reset.
        earlier = known.get(row.key)
        periods = dict(earlier.periods) if earlier else {}
        hour = int(row.last // HOUR * HOUR)
        periods[hour] = periods.get(hour, 0) + row.count
        latest_first = sorted(filter(None, (row, earlier)), key=lambda each: -each.last)
        examples = dict.fromkeys(example for each in latest_first for example in each.objects)
        known[row.key] = msgspec.structs.replace(
            latest_first[0],
            count=sum(each.count for each in latest_first),
            first=min(each.first for each in latest_first),
            periods=_thinned(periods, row.last),
            examples=tuple(examples)[:MAX_EXAMPLES],
            more_objects=len(examples) > MAX_EXAMPLES or not all(each.names_every_object for each in latest_first),
            borrowed_name=any(each.borrowed_name for each in latest_first),
            manager=next((each.manager for each in latest_first if each.manager), ""),
            parents=few(*(kind for each in latest_first for kind in each.parents)),
            makers=few(*(name for each in latest_first for name in each.makers)),
            guards=few(*(guard for each in latest_first for guard in each.guards)),
            late=all(each.late for each in latest_first),
            rounds=with_rounds(earlier.rounds_by_object if earlier and row.rounds else {}, row.rounds),
        )
    findings.rows = list(known.values())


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

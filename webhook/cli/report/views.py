"""The report's three views of the same rows: one that fits the terminal, a wide table, and JSON."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby

from webhook.admission.findings import ROUTINE_OUTCOMES, Outcome
from webhook.cli import terminal
from webhook.cli.clusters import cluster_key
from webhook.cli.report.allowances import STOPPED
from webhook.state.findings import MAX_EXAMPLES, Example, Row, count_since
from webhook.state.objects import timestamp

PIPED_WIDTH = 120

_STYLES = {"denied": "red", "would-deny": "red", "reverted": "yellow", "would-revert": "yellow", "undone": "yellow"}
_ORDER: list[str] = list(
    dict.fromkeys([*STOPPED, Outcome.UNDONE, *(each for each in Outcome if each not in ROUTINE_OUTCOMES), *Outcome])
)


@dataclass
class Group:
    """Rows that differ only in their namespace."""

    latest: Row
    count: int
    first: float
    cluster: str = ""
    objects: list[Example] = field(default_factory=list)
    has_more: bool = False

    @property
    def examples(self) -> list[Example]:
        return self.objects[:MAX_EXAMPLES]


def grouped(rows: list[Row], start: float, cluster: str = "") -> list[Group]:
    groups: dict[tuple[str, ...], Group] = {}
    for row in sorted(rows, key=lambda row: -row.last):
        key = (row.rule, row.user, row.resource, row.field, row.outcome, row.mode, row.owner)
        group = groups.setdefault(key, Group(row, 0, row.first, cluster))
        group.count += count_since(row, start)
        group.first = min(group.first, row.first)
        group.objects += row.objects
        group.has_more |= row.more_objects or len(group.objects) > MAX_EXAMPLES
    return [groups[key] for key in sorted(groups)]


def as_json(group: Group) -> dict[str, object]:
    row = group.latest
    return (
        cluster_key(group.cluster)
        | {name: getattr(row, name) for name in ("rule", "mode", "outcome", "user", "resource", "field", "owner")}
        | {
            "count": group.count,
            "first": timestamp(group.first),
            "last": timestamp(row.last),
            "example": {"namespace": row.namespace, "name": row.name},
            "examples": [{"namespace": each.namespace, "name": each.name} for each in group.examples],
            "detail": row.detail,
        }
        | ({"manager": row.manager} if row.manager else {})
    )


def print_wide(groups: list[Group]) -> None:
    rows: list[tuple[terminal.Span, ...]] = [
        (
            *([group.cluster] if group.cluster else []),
            *(row.rule, row.user, row.resource, row.field, (row.outcome, _STYLES.get(row.outcome, ""))),
            *(str(group.count), _when(group.first), _when(row.last), object_name(Example(row.namespace, row.name))),
        )
        for group in groups
        for row in [group.latest]
    ]
    headings = ("RULE", "USER", "RESOURCE", "FIELD", "OUTCOME", "COUNT", "FIRST", "LAST", "EXAMPLE")
    terminal.print_table(("CLUSTER", *headings) if groups[0].cluster else headings, rows)
    for rule, detail in dict.fromkeys((each.latest.rule, each.latest.detail) for each in groups if each.latest.detail):
        terminal.say((f"{rule}: {detail}", "dim"))


def print_fitting(groups: list[Group], fold_routine: bool) -> None:
    """What would be stopped comes first, and within that, whoever was caught most often."""
    limit = PIPED_WIDTH if terminal.width() == terminal.UNLIMITED else terminal.width()
    routine: Counter[str] = Counter()
    blocks: dict[tuple[str, str, str], list[Group]] = {}
    for group in groups:
        row = group.latest
        if fold_routine and row.outcome in ROUTINE_OUTCOMES:
            routine[row.outcome] += group.count
        else:
            blocks.setdefault((row.outcome, row.user, row.rule), []).append(group)

    def rank(key: tuple[str, str, str]) -> tuple[int, int]:
        return (_ORDER.index(key[0]) if key[0] in _ORDER else len(_ORDER), -sum(each.count for each in blocks[key]))

    for outcome, user, rule in sorted(blocks, key=rank):
        terminal.say()
        heading = ((outcome, f"bold {_STYLES.get(outcome, '')}"), "  ", (user, "bold"), f'  (rule "{rule}")')
        terminal.say_wrapped(*heading, limit=limit)
        _print_block(blocks[outcome, user, rule], limit)
    if routine:
        terminal.say()
        counts = ", ".join(f"{count} {outcome}" for outcome, count in routine.most_common())
        terminal.say_wrapped((f"Routine: {counts}. -o wide lists them.", "dim"), limit=limit)


def _print_block(groups: list[Group], limit: int) -> None:
    """Fields that were caught on the same objects share the line that names them."""

    def context(group: Group) -> tuple[str, str, str]:
        names = ", ".join(map(object_name, group.examples)) + (" and more" if group.has_more else "")
        return (group.cluster and f"{group.cluster}: ") + group.latest.resource, names, group.latest.detail

    digits = max(len(str(group.count)) for group in groups)
    for (resource, names, detail), alike in groupby(sorted(groups, key=context), context):
        members = list(alike)
        last = max(group.latest.last for group in members)
        terminal.say_wrapped(f"{resource} {names}", (f" (last {_when(last)})", "dim"), indent=2, limit=limit)
        for group in members:
            what = "the object's deletion" if group.latest.deletes else group.latest.field
            if group.latest.outcome in (Outcome.UNDONE, Outcome.OVERWRITTEN):
                what += f' (set by "{group.latest.owner}")'
            terminal.say_wrapped(
                f"{group.count}x {what}", indent=4 + digits - len(str(group.count)), hang=4, limit=limit
            )
        if detail:
            terminal.say_wrapped((detail, "dim"), indent=4, hang=0, limit=limit)


def _when(seconds: float) -> str:
    return timestamp(seconds)[5:16].replace("T", " ")


def object_name(example: Example) -> str:
    return f"{example.namespace}/{example.name}".removeprefix("/")

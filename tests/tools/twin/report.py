"""The twin test's result: a table, and the wrong cases in groups."""

from collections import Counter, defaultdict

from tests.tools.twin.limits import limit_of
from tests.tools.twin.oracle import STOPPED

_COLUMNS = ("cases", "undone", "lasted", "denied", "warned", "silent", "at a limit", "wrong")


def is_wrong(case):
    return not case.is_right and limit_of(case) is None


def table(cases):
    rows = defaultdict(Counter)
    for case in cases:
        marks = ["cases", "undone" if case.fate in STOPPED else "lasted", case.answer]
        if not case.is_right:
            marks.append("wrong" if is_wrong(case) else "at a limit")
        rows[case.setup].update(marks)
    rows["all"] = sum(rows.values(), Counter())
    lines = [f"{'':18}" + "".join(f"{column:>11}" for column in _COLUMNS)]
    lines += [f"{setup:18}" + "".join(f"{row[column]:11}" for column in _COLUMNS) for setup, row in rows.items()]
    return "\n".join(lines)


def mistakes(cases):
    groups = defaultdict(list)
    for case in cases:
        if not case.is_right:
            heading = "WRONG" if is_wrong(case) else f"LIMIT ({limit_of(case)})"
            groups[f"{heading} {case.setup}: {case.answer}, but it {_in_words(case.fate)}"].append(case)
    lines = []
    for heading, members in sorted(groups.items()):
        lines.append(f"{heading}: {len(members)}")
        lines += sorted(f"    {_short(case)}" for case in members)
    return "\n".join(lines)


def _in_words(fate):
    return f"was {fate}" if fate.startswith("undone") else fate


def _short(case):
    return str(case.edit).replace(".spec.template.spec", " POD")[:140] + (f"  [{case.trouble}]" if case.trouble else "")

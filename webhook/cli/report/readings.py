"""What was read from one cluster or several, and the three things that `report` prints of it."""

from dataclasses import dataclass
from enum import StrEnum

from webhook.cli import terminal
from webhook.cli.clusters import Answers, cluster_key
from webhook.cli.report import fights, views
from webhook.cli.report.gaps import Gap
from webhook.cli.report.suggestions import Suggestions
from webhook.policy.protect import Protect
from webhook.state.fights import Fight, find_fights
from webhook.state.findings import Row
from webhook.state.objects import timestamp

MAX_GAPS_SHOWN = 10


class ReportFormat(StrEnum):
    TEXT = "text"
    WIDE = "wide"
    JSON = "json"


@dataclass(frozen=True)
class Reading:
    """One cluster's findings, from `start` to `now`."""

    start: float
    now: float
    dropped: int
    gaps: list[Gap]
    rows: list[Row]
    shown: list[Row]
    """Those that --rule, --outcome and --user leave."""
    parents: dict[str, str]
    """For --suggest: the resource of each parent's `Kind.group`."""
    installed: list[Protect]
    """For --suggest: the policy's protect rules, if this user may read them."""

    def fights(self) -> list[Fight]:
        """A filter picks whole fights, by either side."""
        picked = {row.key for row in self.shown}
        return [fight for fight in find_fights(self.rows, self.start) if any(row.key in picked for row in fight.rows)]


def print_findings(readings: Answers[Reading], output: ReportFormat, fold_routine: bool, nothing: str) -> None:
    """`nothing` is what to say if there are none."""
    groups = [group for name, each in readings.found.items() for group in views.grouped(each.shown, each.start, name)]
    if output is ReportFormat.JSON:
        totals = _totals(readings.found)
        if readings.names_clusters:
            totals["clusters"] = [cluster_key(name) | _totals({"": each}) for name, each in readings.found.items()]
        terminal.print_json(totals | {"findings": list(map(views.as_json, groups))} | readings.errors_as_json())
        return
    _print_windows(readings)
    if groups and output is ReportFormat.WIDE:
        views.print_wide(groups)
    elif groups:
        views.print_fitting(groups, fold_routine)
    elif any(each.rows for each in readings.found.values()):
        terminal.say("No findings match, though there are others.")
    elif readings.found:
        terminal.say_wrapped(nothing)


def print_fights(readings: Answers[Reading], output: ReportFormat) -> None:
    found = [(fight, each.start, name) for name, each in readings.found.items() for fight in each.fights()]
    if output is ReportFormat.JSON:
        _warn_of_gaps(readings)
        rows = [cluster_key(name) | fights.as_json(fight, start) for fight, start, name in found]
        terminal.print_json({"fights": rows} | readings.errors_as_json())
        return
    _print_windows(readings)
    for fight, start, name in found:
        fights.print_fight(fight, start, name)
    if readings.found and not found:
        terminal.say_wrapped("No fights. They are seen only where an `observe` rule reaches.")


def print_suggestions(readings: Answers[Reading], output: ReportFormat) -> None:
    """One set for all clusters, as they are taken to share a policy."""
    found = readings.found.values()
    parents = {kind: resource for each in found for kind, resource in each.parents.items()}
    shown, installed = [row for each in found for row in each.shown], [r for each in found for r in each.installed]
    suggestions = Suggestions(shown, [each.rows for each in found], parents, installed)
    _warn_of_gaps(readings)
    if output is ReportFormat.JSON:
        terminal.print_json(suggestions.as_json() | readings.errors_as_json())
    elif found:
        print(*suggestions.as_yaml(), sep="\n")


def _totals(readings: dict[str, Reading]) -> dict[str, object]:
    starts, ends = [each.start for each in readings.values()], [each.now for each in readings.values()]
    return {
        "window": {"from": timestamp(min(starts)), "to": timestamp(max(ends))} if readings else None,
        "dropped": sum(each.dropped for each in readings.values()),
        "gaps": [cluster_key(name) | gap.as_json() for name, each in readings.items() for gap in each.gaps],
    }


def _shortfall(reading: Reading) -> str:
    """Empty if the report is complete, as far as anything shows."""
    dropped = [f"{terminal.counted(reading.dropped, 'finding')} did not fit"] if reading.dropped else []
    gaps = [f"the record has {terminal.counted(len(reading.gaps), 'gap')}"] if reading.gaps else []
    return " and ".join(dropped + gaps)


def _warn_of_gaps(readings: Answers[Reading]) -> None:
    for name, each in readings.found.items():
        if shortfall := _shortfall(each):
            with terminal.about(name):
                terminal.warn(f"{shortfall}, so this may be incomplete: see `fieldguard report`")


def _print_windows(readings: Answers[Reading]) -> None:
    for name, each in readings.found.items():
        shortfall = _shortfall(each)
        verdict = f"this is incomplete, as {shortfall}" if shortfall else "nothing was dropped"
        line = f"From {timestamp(each.start)} to {timestamp(each.now)}; {verdict}."
        terminal.say_wrapped(name and f"{name}: ", (line, "yellow" if shortfall else "dim"))
        if earlier := each.gaps[:-MAX_GAPS_SHOWN]:
            terminal.say_wrapped(
                (f"-o json also lists {terminal.counted(len(earlier), 'earlier gap')}.", "dim"), indent=2
            )
        for gap in each.gaps[-MAX_GAPS_SHOWN:]:
            terminal.say_wrapped((str(gap), "yellow"), indent=2)
    if readings.errors:
        terminal.say_wrapped((f"Not read: {', '.join(readings.errors)}.", "red"))

"""What was read from one cluster or several, and the three things that `report` prints of it."""

from dataclasses import dataclass
from enum import StrEnum

from webhook.admission.review import metadata_of
from webhook.cli import terminal
from webhook.cli.clusters import Answers, cluster_key
from webhook.cli.report import fights, merging, views
from webhook.cli.report.evidence import Evidence
from webhook.cli.report.gaps import Gap
from webhook.cli.report.suggestions import Suggestions
from webhook.kube.client import Object
from webhook.policy.people import People
from webhook.policy.rules import Policy
from webhook.state.fights import Fight, find_fights
from webhook.state.findings import Row
from webhook.state.objects import timestamp
from webhook.tools.registry import deploy_source_of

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
    policy: Policy
    """For --suggest: the installed one, if this user may read it."""
    evidence: list[Evidence]
    config_map: Object | None
    """For --merge."""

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


def print_suggestions(readings: Answers[Reading], output: ReportFormat, is_filtered: bool) -> None:
    """One set for all clusters, as they are taken to share a policy."""
    found = readings.found.values()
    parents = {kind: resource for each in found for kind, resource in each.parents.items()}
    shown = [row for each in found for row in each.shown]
    installed = list({rule.name: rule for each in found for rule in each.policy.document.protect}.values())
    people = People(name for each in found for name in each.policy.document.people)
    evidence = [edit for each in found for edit in each.evidence]
    suggestions = Suggestions(shown, [each.rows for each in found], parents, installed, people, evidence, is_filtered)
    _warn_of_gaps(readings)
    if config_map := next((each.config_map for each in found), None):
        _print_merged(config_map, suggestions, output)
    elif output is ReportFormat.JSON:
        terminal.print_json(suggestions.as_json() | readings.errors_as_json())
    elif found:
        print(*suggestions.as_yaml(), sep="\n")


def _print_merged(config_map: Object, suggestions: Suggestions, output: ReportFormat) -> None:
    merged = merging.merged_config_map(config_map, suggestions)
    if doubtful := suggestions.as_json().get("doubtful"):
        terminal.warn(f"left out {terminal.counted(len(doubtful), 'doubtful suggestion')}, shown without --merge")
    if merged["data"] == config_map["data"]:
        terminal.warn("there is nothing to add, so this is the installed policy")
    elif source := deploy_source_of(metadata_of(config_map)):
        terminal.warn(f"{source.tool} deploys this ConfigMap and would undo an apply, so put it in {source.place}")
    if output is ReportFormat.JSON:
        terminal.print_json(merged)
    else:
        print(merging.as_yaml(merged), end="")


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

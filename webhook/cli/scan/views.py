"""The scans of one cluster or several, as text and as JSON."""

from collections import Counter
from itertools import groupby

from webhook.admission.messages import listed
from webhook.cli import terminal
from webhook.cli.clusters import Answers, cluster_key
from webhook.cli.scan.problems import ABOUT_RELEASE
from webhook.cli.scan.sweep import Scan
from webhook.cli.session import describe, identify

MAX_FIELDS_LENGTH = 400


def print_json(scans: Answers[Scan]) -> None:
    rules = [
        cluster_key(cluster) | {"name": rule.name, "objects": scan.covered[rule.name]}
        for cluster, scan in scans.found.items()
        for rule in scan.rules
    ]
    objects = [
        cluster_key(cluster) | identify(resource, obj) | {"problems": [problem.as_json() for problem in problems]}
        for cluster, scan in scans.found.items()
        for resource, obj, problems in scan.in_order()
    ]
    everywhere = scans.found.items()
    more = {
        "handEdits": [cluster_key(cluster) | each.as_json() for cluster, scan in everywhere for each in scan.edits],
        "differingValues": [
            cluster_key(cluster) | each.as_json() for cluster, scan in everywhere for each in scan.differences
        ],
    }
    more = {key: items for key, items in more.items() if items}
    terminal.print_json({"rules": rules, "objects": objects} | more | scans.errors_as_json())


def print_text(scans: Answers[Scan]) -> None:
    counts: Counter[tuple[str, str]] = Counter()
    for cluster, scan in scans.found.items():
        prefix = cluster and f"{cluster}: "
        for resource, obj, problems in scan.in_order():
            counts.update((cluster, problem.rule) for problem in problems)
            if unfolded := [problem for problem in problems if not problem.top]:
                terminal.say_wrapped(prefix, (describe(resource, obj), "bold"))
                for problem in unfolded:
                    problem.print()
                terminal.say()
        _print_folded(prefix, scan)
        _print_differences(prefix, scan)
        _print_edits(prefix, scan)
    found = (problem for scan in scans.found.values() for *_, problems in scan.objects.values() for problem in problems)
    if any(problem.type == "held" for problem in found):
        terminal.say_wrapped(f"Held fields are unguarded. {ABOUT_RELEASE}", hang=0)
        terminal.say()
    rows = [
        (cluster, rule.name, rule.mode, str(scan.covered[rule.name]), str(counts[cluster, rule.name]))
        for cluster, scan in scans.found.items()
        for rule in scan.rules
    ]
    if rows:
        first = 0 if scans.names_clusters else 1
        headings = ("CLUSTER", "RULE", "MODE", "OBJECTS", "PROBLEMS")
        terminal.print_fitting_table(headings[first:], [row[first:] for row in rows])
        terminal.say()
    objects = sum(len(scan.objects) for scan in scans.found.values())
    if counts:
        terminal.say(
            (f"{terminal.counted(counts.total(), 'problem')} on {terminal.counted(objects, 'object')}.", "yellow")
        )
    elif not scans.errors:
        terminal.say(("No problems.", "green"))
    if scans.errors:
        terminal.say_wrapped((f"Not scanned: {', '.join(scans.errors)}.", "red"))


def _print_folded(prefix: str, scan: Scan) -> None:
    by_top: dict[str, tuple[set[object], set[str]]] = {}
    for key, (*_, problems) in scan.objects.items():
        for problem in (problem for problem in problems if problem.top):
            objects, fields = by_top.setdefault(problem.top, (set(), set()))
            objects.add(key)
            fields.update(problem.fields)
    if by_top:
        terminal.say_wrapped(prefix, ("unlabelled", "yellow"), ", as no ancestor has the key. By top ancestor:")
        for top, (objects, fields) in sorted(by_top.items()):
            lacking = f"{terminal.counted(len(objects), 'object')} without {listed(sorted(fields), MAX_FIELDS_LENGTH)}"
            terminal.say_wrapped((top, "bold"), f": {lacking}", indent=2)
        terminal.say()


def _print_differences(prefix: str, scan: Scan) -> None:
    if scan.differences:
        heading = "Nearer values that differ from the top ancestor's, and win below. An operator's copy may be stale:"
        terminal.say_wrapped(prefix, heading)
        for difference in scan.differences:
            difference.print()
        terminal.say()


def _print_edits(prefix: str, scan: Scan) -> None:
    if scan.edits:
        terminal.say_wrapped(prefix, "Hand edits that are live on operators' children:")
        for (title, parent), edits in groupby(scan.edits, lambda edit: (edit.title, edit.parent)):
            terminal.say_wrapped((title, "bold"), f", of {parent}", indent=2)
            for edit in edits:
                edit.print()
        terminal.say()

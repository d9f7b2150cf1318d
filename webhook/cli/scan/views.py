"""The scans of one cluster or several, as text and as JSON."""

from collections import Counter

from webhook.cli import terminal
from webhook.cli.clusters import Answers, cluster_key
from webhook.cli.scan.problems import ABOUT_RELEASE
from webhook.cli.scan.sweep import Scan
from webhook.cli.session import describe, identify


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
    terminal.print_json({"rules": rules, "objects": objects} | scans.errors_as_json())


def print_text(scans: Answers[Scan]) -> None:
    counts: Counter[tuple[str, str]] = Counter()
    for cluster, scan in scans.found.items():
        for resource, obj, problems in scan.in_order():
            terminal.say_wrapped(cluster and f"{cluster}: ", (describe(resource, obj), "bold"))
            for problem in problems:
                counts[cluster, problem.rule] += 1
                problem.print()
            terminal.say()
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

"""A scan as reports, for Policy Reporter and the like. It does no I/O."""

import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from webhook.admission.messages import listed, plain
from webhook.cli.scan.problems import ScanProblem
from webhook.cli.scan.report_types import MANAGED_BY, SOURCE, ReportApi
from webhook.cli.scan.sweep import Scan
from webhook.cli.session import identify
from webhook.kube.client import Object
from webhook.kube.discovery import ApiResource
from webhook.policy.inherit import InheritRule
from webhook.policy.scope import Rule

MAX_BYTES = 200_000
"""Of one report's results. A client-side apply repeats the object in an annotation, which may hold 256 KiB."""
MAX_TEXT = 1000
NOT_SCANNED = "fieldguard.io/not-scanned"
MAX_NOT_SCANNED = 30_000
DRAFT_NAME = f"{SOURCE}-draft"
"""For a scan of some rules or objects, or by a policy file. Applying its reports must not replace the live ones."""
INCOMPLETE = "incomplete"
"""A property of a result that was found although a look-up for its object failed."""

_CHOSEN_PROBLEMS = ("override", "opted-out")
"""Someone chose these on purpose, so they are warnings and not failures."""
_SEVERITIES = {"harmful": "high", "held": "medium"}
_MAX_PARTS = 2**16


class _Measured(NamedTuple):
    result: Object
    size: int
    hash: int


def results_of(scan: Scan, now: float) -> list[Object]:
    rules = {rule.name: rule for rule in scan.rules}
    return [
        _result(resource, obj, problem, rules[problem.rule], obj["metadata"]["uid"] in scan.unsure)
        | {"timestamp": {"seconds": int(now), "nanos": 0}}
        for resource, obj, problems in scan.in_order()
        for problem in problems
    ]


def _result(resource: ApiResource, obj: Object, problem: ScanProblem, rule: Rule, is_incomplete: bool) -> Object:
    fields = listed(problem.fields, MAX_TEXT // 2) if problem.fields else ""
    summary = f"held {problem.summary}" if problem.type == "held" else problem.without_values or problem.summary
    # A command that was cut short would do something else.
    fix = problem.command if len(problem.command) <= MAX_TEXT else ""
    properties = {"mode": rule.mode, "manager": problem.manager, "fields": fields, "fix": fix}
    properties[INCOMPLETE] = "true" if is_incomplete else ""
    reference = identify(resource, obj) | {"uid": obj["metadata"]["uid"]}
    return {
        "source": SOURCE,
        "category": "Inherit" if isinstance(rule, InheritRule) else "Protect",
        "policy": rule.name,
        "rule": problem.type,
        "result": "warn" if problem.type in _CHOSEN_PROBLEMS else "fail",
        "severity": _SEVERITIES.get(problem.type, "low"),
        "scored": True,
        "message": plain(": ".join(filter(None, (fields, summary))), MAX_TEXT),
        "resources": [{key: value for key, value in reference.items() if value}],
        "properties": {key: value for key, value in properties.items() if value},
    }


def reports_of(
    api: ReportApi,
    results: Sequence[Object],
    passed: Mapping[str, int],
    not_scanned: Sequence[str] = (),
    name: str = SOURCE,
) -> list[Object]:
    """Those of each namespace, and of the cluster scope, which also names the types in `not_scanned`."""
    by_namespace: dict[str, list[Object]] = {namespace: [] for namespace, count in passed.items() if count}
    by_namespace |= {"": []} if not_scanned else {}
    for result in sorted(results, key=identity_of):
        by_namespace.setdefault(result["resources"][0].get("namespace", ""), []).append(result)
    reports = [
        _report(api, namespace, name + suffix, part, passes)
        for namespace in sorted(by_namespace)
        for suffix, part, passes in _parts(by_namespace[namespace], passed.get(namespace, 0))
    ]
    if not_scanned:
        reports[0]["metadata"]["annotations"] = {NOT_SCANNED: listed(sorted(not_scanned), MAX_NOT_SCANNED)}
    return reports


def identity_of(result: Object) -> tuple[str, ...]:
    [about] = result["resources"]
    return (
        about["kind"],
        about["name"],
        about.get("uid", ""),
        *(result[key] for key in ("policy", "rule", "message")),
    )


def _parts(results: list[Object], passes: int) -> Iterator[tuple[str, list[Object], int]]:
    """For each report of a namespace: the end of its name, its results and its count of passes."""
    for number, part in sorted(_split([_Measured(each, _size_of(each), _hash_of(each)) for each in results])):
        if number:
            yield f"-{number}", part, 0
        elif passes and passes == len(part):
            # Policy Reporter's e-mail takes a report with as many passes as results to hold nothing but passes.
            yield "", part, 0
            yield "-passed", [], passes
        else:
            yield "", part, passes


def _split(results: list[_Measured], number: int = 0, parts: int = 1) -> Iterator[tuple[int, list[Object]]]:
    """Halves by a hash, so that a new result seldom moves others. A reader announces a result that moves as new."""
    if sum(each.size for each in results) <= MAX_BYTES or parts == _MAX_PARTS:
        if results or not number:
            yield number, [each.result for each in results]
        return
    for half in (number, number + parts):
        yield from _split([each for each in results if each.hash % (2 * parts) == half], half, 2 * parts)


def _hash_of(result: Object) -> int:
    return zlib.crc32(json.dumps(identity_of(result)).encode())


def _size_of(result: Object) -> int:
    text = json.dumps(result)
    return len(text) + 5 * sum(map(text.count, "<>&"))  # Go writes each of these as six bytes.


def _report(api: ReportApi, namespace: str, name: str, results: list[Object], passes: int) -> Object:
    counts = {word: sum(each["result"] == word for each in results) for word in ("fail", "warn", "error", "skip")}
    return {
        "apiVersion": f"{api.group}/{api.version}",
        "kind": api.kind_in(namespace),
        "metadata": {"name": name, **({"namespace": namespace} if namespace else {}), "labels": {MANAGED_BY: SOURCE}},
        **({"source": SOURCE} if api.names_source else {}),
        "summary": {"pass": passes, **counts},
        "results": results,
    }

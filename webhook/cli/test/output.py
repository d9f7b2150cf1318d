"""Results as text, JSON and JUnit XML."""

import shlex
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from webhook.admission.messages import plain
from webhook.cli import terminal
from webhook.cli.test.arguments import Arguments
from webhook.cli.test.judge import spelled
from webhook.cli.test.model import Expect
from webhook.cli.test.runner import Result

_STYLES = {"ok": "green", "failed": "red", "error": "red"}


def unexercised(results: Sequence[Result]) -> dict[str, list[str]]:
    """For each policy, the rules that found nothing in any case's command. Test files that share a policy add up."""
    idle: dict[Path, tuple[str, list[str]]] = {}
    for result in results:
        suite = result.suite
        _, rules = idle.setdefault(suite.policy_path.resolve(), (str(suite.policy_path), suite.rules))
        used = {each.rule for each in result.happened.findings} if result.happened else set()
        rules[:] = [rule for rule in rules if rule not in used]
    return {name: rules for name, rules in idle.values() if rules}


def _expectation(expect: Expect) -> str:
    parts = [expect.outcome, expect.rule and f"rule {expect.rule}"]
    if expect.fields is not None:
        parts.append(f"fields {', '.join(expect.fields) or '(none)'}")
    parts.append(expect.object and f"object {expect.object}")
    for noun, wanted in (("label", expect.labels), ("annotation", expect.annotations)):
        parts += [f"{noun} {key} {spelled(value)}" for key, value in wanted.items()]
    return "; ".join(filter(None, parts))


def _account(result: Result) -> list[str]:
    """Why a case did not hold, what was expected, what happened, and what the person would see."""
    lines = [*result.error.splitlines(), *result.differences, f"expected: {_expectation(result.case.expect)}"]
    if result.happened:
        lines.append(f"happened: {result.happened.outcome}")
        for each in result.happened.findings:
            detail = f" ({each.detail})" if each.detail else ""
            lines.append(
                f"  rule {each.rule}, mode {each.mode}: {each.outcome} {', '.join(each.fields)}".rstrip() + detail
            )
    if result.happened or result.message:
        when = result.case.when
        lines.append(f"{when.user}$ kubectl {shlex.join(Arguments(when.kubectl).words)}")
        lines += [f"  {line}" for line in result.message.splitlines()]
    return lines


def print_suite(results: Sequence[Result]) -> None:
    terminal.say((str(results[0].suite.path), "bold"))
    for result in results:
        where = "" if result.verdict == "ok" else f" (line {result.suite.line_of(result.index)})"
        terminal.say((f"  {result.verdict:8}", _STYLES[result.verdict]), result.case.name, (where, "dim"))
        for line in _account(result) if where else ():
            terminal.say(" " * 10, line)


def print_summary(results: Sequence[Result]) -> None:
    terminal.say()
    for line in _idle_lines(results):
        terminal.say_wrapped((line, "yellow"))
    counts = Counter(result.verdict for result in results)
    errors = terminal.counted(counts["error"], "error")
    terminal.say(f"{terminal.counted(len(results), 'case')}: {counts['ok']} ok, {counts['failed']} failed, {errors}")


def _idle_lines(results: Sequence[Result]) -> list[str]:
    return [
        f"No case exercised these rules of {name}: {', '.join(rules)}" for name, rules in unexercised(results).items()
    ]


def as_json(results: Sequence[Result]) -> dict[str, Any]:
    cases = [
        {
            "file": str(result.suite.path),
            "line": result.suite.line_of(result.index),
            "name": result.case.name,
            "result": result.verdict,
            "problems": [result.error] if result.error else result.differences,
            "expected": result.case.expect.model_dump(exclude_defaults=True),
            "outcome": result.happened and result.happened.outcome,
            "findings": list(map(asdict, result.happened.findings)) if result.happened else [],
            "message": result.message,
        }
        for result in results
    ]
    idle = [{"policy": name, "rules": rules} for name, rules in unexercised(results).items()]
    return {"ok": all(result.verdict == "ok" for result in results), "cases": cases, "unexercised": idle}


def as_junit(results: Sequence[Result]) -> str:
    root, idle = Element("testsuites", _totals(results), name="fieldguard"), _idle_lines(results)
    for path, grouped in groupby(results, lambda result: _xml(str(result.suite.path))):
        group = list(grouped)
        suite = SubElement(root, "testsuite", _totals(group), name=path)
        for result in group:
            where = {"file": path, "line": str(result.suite.line_of(result.index)), "time": f"{result.seconds:.3f}"}
            case = SubElement(suite, "testcase", where, name=_xml(result.case.name), classname=path)
            if result.verdict != "ok":
                lines = list(map(_xml, _account(result)))
                SubElement(case, "error" if result.error else "failure", message=lines[0]).text = "\n".join(lines)
    if idle:
        SubElement(root[-1], "system-out").text = "\n".join(map(_xml, idle))
    indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + str(tostring(root, encoding="us-ascii"), "ascii")


def _totals(results: Sequence[Result]) -> dict[str, str]:
    counts = Counter(result.verdict for result in results)
    seconds = f"{sum(result.seconds for result in results):.3f}"
    return {
        "tests": str(len(results)),
        "failures": str(counts["failed"]),
        "errors": str(counts["error"]),
        "time": seconds,
    }


def _xml(text: str) -> str:
    """XML has no way to hold a control character."""
    return plain(text, sys.maxsize - 1)

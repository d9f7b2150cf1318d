"""Finds the advice in the product's source: each string that holds a command, a flag to add, or policy text.

It reads every module and the presets, and goes by the text alone. So a message may move, and a new one is found.
"""

import ast
import json
import re
from typing import NamedTuple

import yaml

from tests.support.lab import ROOT
from webhook.cli.main import COMMANDS

PACKAGE = ROOT / "webhook"
HOLE = "{}"
"""Stands for whatever the product fills in."""
_SELF_DRIVING = {"demo", "sandbox"}
"""These packages run their commands themselves, on a cluster of their own."""

_KUBECTL_VERBS = (
    "annotate|api-resources|apply|auth|autoscale|certificate|config|cordon|create|debug|delete|describe|diff|drain|edit|"
    "exec|explain|expose|get|kustomize|label|logs|patch|proxy|replace|rollout|run|scale|set|taint|uncordon|version|wait"
)
COMMAND = re.compile(
    rf"\b(?:fieldguard (?:{'|'.join(COMMANDS)})\b|kubectl (?:-|{{}}|(?:{_KUBECTL_VERBS})\b)"
    r"|helm (?:get|history|install|rollback|status|uninstall|upgrade)\b|flux (?:diff|reconcile|resume|suspend)\b"
    r"|argocd (?:app|appset|proj)\b)"
)


def _policy_keys(node):
    if isinstance(node, dict):
        yield from node.get("properties", ())
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _policy_keys(child)


_KEYS = "|".join(sorted(set(_policy_keys(json.loads(next(PACKAGE.rglob("policy.schema.json")).read_text())))))
_SIGNS = re.compile(
    "|".join(
        (
            COMMAND.pattern,
            r"\b(?:[Rr]un|with|first:) `{}`",  # A command that is put together elsewhere.
            r"\b(?:add|use) --[a-z]",
            r"\bannotate \S+=",
            r"\bset (?:spec\.|\S+=)",
            rf"^\s*(?:#\s+)?(?:- )?(?:{_KEYS}):(?: \S+)?$",  # A line of a policy.
            rf"\b(?:{_KEYS}): (?:\[|{{[^}}])",  # A list or a map, within a sentence.
            rf"`(?:{_KEYS}):[^`]*`",
            r"\badd .*\bto .*\brule \"{}\"",
            r"\b(?:ClusterRole|Role) (?:labelled|in this)",
        )
    )
)
_POINTER = re.compile(r"\b[Ss]ee (`fieldguard (?:status|report)`)")
"""It only sends the reader to look, and promises nothing. So all such messages are one kind."""


class Advice(NamedTuple):
    text: str
    place: str

    def is_in(self, passage):
        parts = (r"\s*".join(map(re.escape, part.split())) for part in _uncommented(self.text).split(HOLE))
        return re.search(".*".join(parts), _uncommented(passage), re.DOTALL) is not None


def _uncommented(text):
    return text.replace("#", " ")


def advice_in_package():
    modules = [path for path in sorted(PACKAGE.rglob("*.py")) if _SELF_DRIVING.isdisjoint(path.relative_to(ROOT).parts)]
    found = [each for path in modules for each in advice_in(path.read_text(), path.relative_to(ROOT))]
    for path in sorted(PACKAGE.rglob("*.yaml")):
        found += [Advice(text, path.name) for text in _texts(yaml.safe_load(path.read_text())) if COMMAND.search(text)]
    return found


def _texts(node):
    if isinstance(node, str):
        yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _texts(child)


def advice_in(source, file_name):
    for node, text in _strings(ast.parse(source)):
        for line in re.sub(r"{\w+}", HOLE, text).splitlines():
            if _SIGNS.search(line):
                pointer = _POINTER.search(line) if len(_SIGNS.findall(line)) == 1 else None
                yield Advice(pointer[1] if pointer else line.strip(), f"{file_name}:{node.lineno}")


def _strings(node):
    """Less docstrings and the help of flags, which describe and do not advise."""
    match node:
        case ast.Expr(value=ast.Constant()) | ast.keyword(arg="help"):
            return
        case ast.Constant(value=str(text)):
            yield node, text
        case ast.JoinedStr(values=parts):
            yield node, "".join(part.value if isinstance(part, ast.Constant) else HOLE for part in parts)
            yield from (found for part in parts if not isinstance(part, ast.Constant) for found in _strings(part))
            return
        case ast.Call(func=ast.Attribute(attr="command"), args=[ast.Constant(value=str(name)), *rest]):
            # Session.command takes the words of a command one by one.
            words = (each.value if isinstance(each, ast.Constant) else HOLE for each in rest)
            yield node, " ".join(["fieldguard", name, *words])
    for child in ast.iter_child_nodes(node):
        yield from _strings(child)

"""Paths to fields, as tuples of FieldsV1 steps: `f:name`, `k:{"name":"app"}`, `v:"member"`, `i:0`."""

import json
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

Path = tuple[str, ...]

REPLICAS: Path = ("f:spec", "f:replicas")
LABELS: Path = ("f:metadata", "f:labels")
ANNOTATIONS: Path = ("f:metadata", "f:annotations")
LAST_APPLIED: Path = (*ANNOTATIONS, "f:kubectl.kubernetes.io/last-applied-configuration")

PLAIN_NAME = re.compile(r"[A-Za-z0-9_$-]+")
_FEW_PATHS = 8


class MalformedFields(ValueError):
    """A FieldsV1 set that no API server would send."""


def step_value(step: str) -> Any:
    """The key fields, set member or index that a list step names."""
    try:
        value = json.loads(step[2:])
    except (ValueError, RecursionError):
        raise MalformedFields(f"a {step[:2]!r} step does not hold JSON") from None
    if step[0] == "k" and not isinstance(value, dict):
        raise MalformedFields("a 'k:' step does not hold an object")
    if step[0] == "i" and type(value) is not int:
        raise MalformedFields("an 'i:' step does not hold a number")
    return value


def is_item(step: str) -> bool:
    return step[:2] in ("k:", "v:", "i:")


def render(path: Path) -> str:
    """Spell a path as policies do.

    A member of a set is a field value, so it shows as `[*]`. Finalizers are names, and show.
    """
    show_members = path[:2] == ("f:metadata", "f:finalizers")
    return "".join([(_short_step if len(step) < 100 else _render_step)(step, show_members) for step in path]) or "."


def render_all(paths: Iterable[Path]) -> list[str]:
    """Without repeats. Past the first few, a parent is spelled once for all the fields beneath it."""
    rendered: dict[str, None] = {}
    parent: Path | None = None
    spelled = ""
    for path in paths:
        if len(rendered) < _FEW_PATHS or len(path) < 2 or path[-1][:2] != "f:":
            rendered[render(path)] = None
            continue
        if path[:-1] != parent:
            parent = path[:-1]
            spelled = render(parent)
        rendered[spelled + _render_step(path[-1], False)] = None
    return list(rendered)


def _render_step(step: str, show_members: bool) -> str:
    kind = step[:2]
    if kind == "f:":
        name = step[2:]
        return f".{name}" if PLAIN_NAME.fullmatch(name) else f"[{json.dumps(name)}]"
    if kind == "k:":
        keys = step_value(step).items()
        return "[" + ",".join([f"{_key_name(name)}={json.dumps(value)}" for name, value in keys]) + "]"
    if kind == "v:" and show_members:
        return f"[={json.dumps(step_value(step))}]"
    return "[*]"


_short_step = lru_cache(maxsize=1024)(_render_step)


def _key_name(name: str) -> str:
    return name if PLAIN_NAME.fullmatch(name) else json.dumps(name)


def pointer_token(name: str) -> str:
    return name.replace("~", "~0").replace("/", "~1")

"""The fields that a tool was told to ignore, by JSON pointer or jq path."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import jsonpatch
import msgspec

from webhook.admission.target import Target
from webhook.fields.paths import Path
from webhook.fields.values import Locator, same

MAX_EXPRESSIONS = 50

# jq cannot be interrupted, and these expressions come from whoever may edit an Application. So it gets only what
# selects paths: nothing that loops, builds large values, or reads the environment.
_JQ_WORDS = "select|not|and|or|has|test|startswith|endswith|contains|any|length|type|null|true|false|ascii_downcase"
_JQ_TOKEN = re.compile(
    rf'"(?:[^"\\]|\\[^(])*+"|\.[A-Za-z_]\w*+|\b(?:{_JQ_WORDS})\b|[0-9]++|[=!<>]=|\.(?!\.)|[][()|,?<>\s]'
)
_MAX_JQ_COMMAS = 8


def can_run(expression: str) -> bool:
    return _program(expression) is not None


@lru_cache(maxsize=64)
def _program(expression: str) -> Any:
    if len(expression) > 500 or expression.count(",") > _MAX_JQ_COMMAS or _JQ_TOKEN.sub("", expression):
        return None
    import jq  # Most clusters have no jq paths, and are spared its memory.

    try:
        return jq.compile(f"del({expression})")
    except ValueError:
        return None


def ignorer(target: Target, pointers: Iterable[str], expressions: Iterable[str] = ()) -> Callable[[Path], bool]:
    """As the tools do it: a change is ignored if it is gone once those paths are cut out of both objects."""
    pointers, expressions = list(pointers), list(expressions)[:MAX_EXPRESSIONS]
    if not pointers and not expressions:
        return lambda _path: False
    old, new = (_without(obj, pointers, expressions) for obj in target.objects)
    locator = Locator()
    return lambda path: not same(*target.values(path)) and same(locator.value(old, path), locator.value(new, path))


def _without(obj: Any, pointers: list[str], expressions: list[str]) -> Any:
    if "" in pointers:
        return {}
    obj = msgspec.json.decode(msgspec.json.encode(obj))
    for pointer in pointers:
        # A path that this object lacks is no error to the tools.
        with suppress(jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError):
            jsonpatch.apply_patch(obj, [{"op": "remove", "path": pointer}], in_place=True)
    for program in filter(None, map(_program, expressions)):
        with suppress(ValueError, StopIteration):
            obj = program.input_value(obj).first()
    return obj

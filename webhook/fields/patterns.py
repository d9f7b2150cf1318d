"""Field paths as policies spell them: `.spec.containers[name="app"].image`, `[*]`, `["dotted.key"]`."""

import json
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from webhook.fields.paths import PLAIN_NAME, Path, is_item, step_value

_STRING = r'"(?:[^"\\]|\\.)*"|\'[^\']*\''
_SCALAR = rf"{_STRING}|[^\s,\]\[\"'=]+"
_PAIR = rf"\s*({_STRING}|{PLAIN_NAME.pattern})\s*=\s*({_SCALAR})\s*"
_NAME = re.compile(rf"\.({PLAIN_NAME.pattern})(?=$|[.\[])")
_QUOTED = re.compile(rf"\.?\[\s*({_STRING})\s*\]")
_ANY = re.compile(r"\[\s*\*\s*\]")
_MEMBER = re.compile(rf"\[\s*=\s*({_SCALAR})\s*\]")
_KEYS = re.compile(rf"\[{_PAIR}(?:,{_PAIR})*\]")
_DOTTED_KEY = re.compile(r"(.*\.(?:labels|annotations|matchLabels|nodeSelector))\.([^\[\]*]*[./][^\[\]*]*)")


class BadPattern(ValueError):
    pass


@dataclass(frozen=True, slots=True)
class Item:
    """List items with these key fields, or this set member, or (with neither) any item."""

    keys: tuple[tuple[str, Any], ...] = ()
    member: tuple[Any, ...] = ()

    def matches(self, step: str) -> bool:
        if self.keys:
            if not step.startswith("k:"):
                return False
            fields = step_value(step)
            return all(name in fields and fields[name] == value for name, value in self.keys)
        if self.member:
            return step.startswith("v:") and step_value(step) == self.member[0]
        return is_item(step)

    def picks(self, item: Any) -> bool:
        if self.keys:
            return isinstance(item, dict) and all(name in item and item[name] == value for name, value in self.keys)
        return not self.member or item == self.member[0]


@dataclass(frozen=True, slots=True)
class Pattern:
    text: str
    steps: tuple[str | Item, ...]

    def covers(self, path: Path) -> bool:
        """The path is this one or lies beneath it."""
        return len(path) >= len(self.steps) and self.overlaps(path)

    def overlaps(self, path: Path) -> bool:
        """One of the two lies beneath the other."""
        for wanted, step in zip(self.steps, path, strict=False):
            if not (wanted == step if isinstance(wanted, str) else wanted.matches(step)):
                return False
        return True

    def values_in(self, obj: Any) -> list[Any]:
        values = [obj]
        for step in self.steps:
            if isinstance(step, Item):
                values = [item for each in values if isinstance(each, list) for item in each if step.picks(item)]
            else:
                values = [each[step[2:]] for each in values if isinstance(each, dict) and step[2:] in each]
        return values

    @property
    def field_prefix(self) -> Path:
        """The steps before the first list item."""
        prefix: list[str] = []
        for step in self.steps:
            if isinstance(step, Item):
                break
            prefix.append(step)
        return tuple(prefix)


@lru_cache(maxsize=8192)  # Through an alias, hundreds of rules may share one list of paths.
def parse_pattern(text: str) -> Pattern:
    if text == ".":
        return Pattern(text, ())
    if not text.startswith((".", "[")):
        meant = text.replace("/", ".") if text.startswith("/") else "." + text.removeprefix("$.")
        raise BadPattern(f"a field path starts with a dot: write {meant!r}")
    if dotted := _DOTTED_KEY.fullmatch(text):
        raise BadPattern(f"a key with dots or slashes goes in brackets: write '{dotted[1]}[{json.dumps(dotted[2])}]'")
    steps: list[str | Item] = []
    position = 0
    while position < len(text):
        step, position = _parse_step(text, position)
        steps.append(step)
    return Pattern(text, tuple(steps))


def _parse_step(text: str, position: int) -> tuple[str | Item, int]:
    if found := _NAME.match(text, position):
        return f"f:{found[1]}", found.end()
    if found := _QUOTED.match(text, position):
        name = _scalar(found[1])
        if "*" in name:
            raise BadPattern(f"keys take no '*' in {text!r}: name each key, or their parent")
        return f"f:{name}", found.end()
    if found := _ANY.match(text, position):
        return Item(), found.end()
    if found := _MEMBER.match(text, position):
        return Item(member=(_scalar(found[1]),)), found.end()
    if found := _KEYS.match(text, position):
        pairs = re.findall(_PAIR, found[0])
        keys = tuple((name if PLAIN_NAME.fullmatch(name) else _scalar(name), _scalar(value)) for name, value in pairs)
        return Item(keys=keys), found.end()
    raise BadPattern(f"cannot read {text[position:]!r} in {text!r}: {_advice(text[position:])}")


def _advice(rest: str) -> str:
    if re.match(r"\[\d+\]", rest):
        return 'list items are owned by key, not by position; write [name="app"] or [*]'
    if rest.startswith(".*"):
        return "a path covers all beneath it, so leave the '.*' out"
    return 'a step is .name, ["dotted.key"], [name="app"] or [*]'


def _scalar(token: str) -> Any:
    if token.startswith("'"):
        return token[1:-1]
    try:
        value = json.loads(token)
    except (ValueError, RecursionError):
        if token.startswith('"'):
            raise BadPattern(f"{token} is not a valid quoted string") from None
        return token
    return token if isinstance(value, dict) else value

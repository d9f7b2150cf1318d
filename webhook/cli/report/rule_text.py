"""A suggested protect rule as YAML that can be pasted into a policy."""

import json
import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from webhook.admission.messages import plain
from webhook.fields.patterns import BadPattern, Pattern, parse_pattern

WIDTH = 80
WHOLE = parse_pattern(".")


@dataclass
class SuggestedRule:
    keys: dict[str, Any]
    comment: str
    remarks: dict[str, str] = field(default_factory=dict)
    """Comments that go above single keys."""
    doubt: str = ""
    """Why it is not safe to paste. With a doubt, the whole rule is printed as a comment."""

    def lines(self) -> Iterator[str]:
        yield from comment(f"{self.comment} {self.doubt}", 2)
        for key, value in self.keys.items():
            yield from comment(self.remarks.get(key, ""), 4)
            yield from commented_out(key_lines(key, value)) if self.doubt else key_lines(key, value)


@dataclass
class Amendment:
    """An `allow` entry, `writers` or the description of an operator, for a rule that the policy already has."""

    rule: str
    key: Literal["allow", "writers", "entries"]
    value: dict[str, Any]
    doubt: str = ""
    goes_first: bool = False

    @property
    def keys(self) -> dict[str, Any]:
        return {self.key: self.value if self.key == "writers" else [self.value]}


def key_lines(key: str, value: Any, indent: int = 4, starts_item: bool = False) -> Iterator[str]:
    """One key of a rule, indented to stand under `protect:`."""
    lead = " " * (indent - 2) + ("- " if starts_item or key == "name" else "  ") + key
    if isinstance(value, str | bool):
        yield f"{lead}: {quoted(value) if isinstance(value, str) else json.dumps(value)}"
    elif isinstance(value, dict):
        yield f"{lead}:"
        yield from (line for name, values in value.items() for line in key_lines(name, values, indent + 2))
    elif value and isinstance(value[0], dict):
        yield f"{lead}:"
        for item in value:
            for index, (name, values) in enumerate(item.items()):
                yield from key_lines(name, values, indent + 4, starts_item=not index)
    else:
        yield from listing(lead, value, indent + 2)


def commented_out(lines: Iterable[str]) -> Iterator[str]:
    """The `#` stands in the first column, which tells YAML that can be switched on from the prose around it."""
    return (f"# {line}" for line in lines)


def rule_name(*words: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", "-".join(words).lower())[:60].strip("-")


def comment(text: str, indent: int = 0) -> list[str]:
    lead = " " * indent + "# "
    return textwrap.wrap(
        plain(text, 2000),
        WIDTH,
        initial_indent=lead,
        subsequent_indent=lead,
        break_on_hyphens=False,
        break_long_words=False,
    )


def listing(key: str, values: list[str], indent: int) -> list[str]:
    """On one line if that fits. `key` brings its own indent."""
    items = [quoted(value) for value in values]
    line = f"{key}: [{', '.join(items)}]"
    return [line] if len(f"# {line}") <= WIDTH else [f"{key}:", *(f"{' ' * indent}- {each}" for each in items)]


def quoted(text: str) -> str:
    return "'{}'".format(text.replace("'", "''")) if '"' in text and text.isprintable() else json.dumps(text)


def covering(path: str) -> Pattern:
    """The path, or its nearest parent that a policy can spell: a long one is recorded without its middle."""
    while path:
        try:
            if "..." not in path and path.isprintable():
                return parse_pattern(path)
        except BadPattern:
            pass
        path = path[: max(path.rfind("."), path.rfind("["), 0)]
    return WHOLE


def outermost(patterns: set[Pattern]) -> list[str]:
    steps = {pattern.steps for pattern in patterns}
    return sorted(p.text for p in patterns if not any(p.steps[:depth] in steps for depth in range(len(p.steps))))


def is_literal(name: str) -> bool:
    """Whether a policy can name just this user or manager. A star would let others in."""
    return "*" not in name and name.isprintable() and bool(name.strip())

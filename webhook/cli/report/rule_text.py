"""A suggested protect rule as YAML that can be pasted into a policy."""

import json
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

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

    def lines(self) -> Iterator[str]:
        yield from comment(self.comment, 2)
        for key, value in self.keys.items():
            yield from comment(self.remarks.get(key, ""), 4)
            if key == "writers":
                yield from ("    writers:", *listing("      users", value["users"], 8))
            elif isinstance(value, list):
                yield from listing(f"    {key}", value, 6)
            else:
                yield f"{'  - ' if key == 'name' else '    '}{key}: {quoted(value)}"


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
    return [line] if len(line) <= WIDTH else [f"{key}:", *(f"{' ' * indent}- {each}" for each in items)]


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

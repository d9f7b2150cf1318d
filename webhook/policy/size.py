"""Limits on a policy with its aliases expanded. They are counted on the parser's events, before anything is built."""

from collections.abc import Iterator
from dataclasses import dataclass

import yaml

from webhook.policy.problems import PolicyError, Problem

MAX_RULES = 1_000
MAX_VALUES = 50_000
MAX_CHARACTERS = 2_000_000
"""Twice what a ConfigMap holds, so only aliases reach it."""
MAX_DEPTH = 30

_RULE_LISTS = ("protect", "inherit")
# libyaml is ten times as fast. What it cannot read is left to PyYAML's own parser, which explains it better.
_LOADERS = (getattr(yaml, "CSafeLoader", yaml.SafeLoader), yaml.SafeLoader)


@dataclass
class _Size:
    """Of one node, with all that is in it. Keys count as characters, but not as values."""

    values: int = 1
    characters: int = 0
    items: int = 0
    """Of a list."""


class _TooDeep(Exception):
    pass


def require_modest_size(text: str, among_manifests: bool = False) -> None:
    """Among manifests, a document counts as a policy from its first list of rules on."""
    for loader in _LOADERS:
        try:
            events = yaml.parse(text, Loader=loader)
            for event in events:
                if isinstance(event, yaml.DocumentStartEvent):
                    _Document(events, is_policy=not among_manifests).measure(next(events), 0)
        except _TooDeep:
            pass
        except PolicyError:
            raise
        except (yaml.YAMLError, ValueError, OverflowError):
            continue
        return


class _Document:
    def __init__(self, events: Iterator[yaml.Event], is_policy: bool) -> None:
        self._events = events
        self._is_policy = is_policy
        self._anchored: dict[str | None, _Size] = {}
        self._values = self._characters = self._rules = 0

    def measure(self, event: yaml.Event, depth: int, is_key: bool = False) -> _Size:
        if depth > MAX_DEPTH + 1:
            raise _TooDeep  # The reader refuses it.
        values, characters, items = self._values, self._characters, 0
        if isinstance(event, yaml.AliasEvent):
            size = self._anchored.get(event.anchor, _Size())
        else:
            size = _Size(characters=len(event.value) if isinstance(event, yaml.ScalarEvent) else 0)
        self._values += size.values - is_key
        self._characters += size.characters
        self._require(event, self._values, MAX_VALUES, "values")
        self._require(event, self._characters, MAX_CHARACTERS, "characters")
        if isinstance(event, yaml.AliasEvent):
            return size
        if isinstance(event, yaml.CollectionStartEvent):
            is_map = isinstance(event, yaml.MappingStartEvent)
            while not isinstance(inner := next(self._events), yaml.CollectionEndEvent):
                self.measure(inner, depth + 1, is_map)
                if is_map:
                    self._measure_value(inner, depth + 1)
                else:
                    items += 1
            size = _Size(self._values - values, self._characters - characters, items)
        self._anchored[getattr(event, "anchor", None)] = size
        return size

    def _measure_value(self, key: yaml.Event, depth: int) -> None:
        holds_rules = depth == 1 and getattr(key, "value", None) in _RULE_LISTS
        self._is_policy |= holds_rules
        size = self.measure(next(self._events), depth)
        if holds_rules:
            self._rules += size.items
            self._require(key, self._rules, MAX_RULES, "rules")

    def _require(self, event: yaml.Event, count: int, most: int, what: str) -> None:
        if count > most and self._is_policy:
            when = "" if what == "rules" else " once its aliases are expanded"
            message = (
                f"the policy has more than {most:,} {what}{when}: merge rules, or use globs in place of long lists"
            )
            raise PolicyError(Problem(event.start_mark.line + 1 if event.start_mark else None, "", message))

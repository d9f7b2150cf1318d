"""Limits on a policy. What is written out has none but its depth, as a ConfigMap holds only 1 MiB."""

import yaml

from webhook.policy.problems import PolicyError, Problem

MAX_DEPTH = 30
MAX_ALIASED = 200_000
"""The values that aliases and merge keys may add. Released policies rely on this many, so it must never go down."""
MAX_ALIASED_CHARACTERS = 16_000_000
"""The characters that they may add, which is `MAX_ALIASED` names of 80 characters. This must never go down either."""
LONGEST_TEXT = 512
"""No valid name, path or message is longer. A text that is counts as several values."""

_PATH_LISTS = ("fields", "exceptFields")
"""A field path is parsed once however many rules share it, while a name is written into the CEL for each of them."""


class AliasBudget:
    """Counts what aliases add, over all the documents of one file."""

    def __init__(self) -> None:
        self._sizes: dict[yaml.Node, tuple[int, int]] = {}
        self._values = self._characters = 0
        self._last_alias: yaml.Node | None = None
        """The latest one, or the one that took the characters past their limit."""

    def spend(self, root: yaml.Node) -> None:
        self._count(root)
        _require(self._last_alias or root, self._characters, MAX_ALIASED_CHARACTERS, "characters")

    def _count(self, node: yaml.Node, is_key: bool = False, is_path: bool = False) -> tuple[int, int]:
        """Returns the node's values and characters. An alias is the same node again, so nothing is expanded here."""
        is_alias = node in self._sizes
        if not is_alias:
            self._sizes[node] = (2 * MAX_ALIASED, 0)  # An alias inside its own anchor has no end.
            self._sizes[node] = self._measure(node)
        values, characters = self._sizes[node]
        values, characters = values - is_key, 0 if is_path else characters
        if is_alias:
            self._last_alias = node if self._characters <= MAX_ALIASED_CHARACTERS else self._last_alias
            self._values += values
            self._characters += characters
            _require(node, self._values, MAX_ALIASED, "values")
        return values, characters

    def _measure(self, node: yaml.Node) -> tuple[int, int]:
        if isinstance(node, yaml.ScalarNode):
            return 1 + len(node.value) // (LONGEST_TEXT + 1), len(node.value)
        if isinstance(node, yaml.SequenceNode):
            parts = [self._count(item) for item in node.value]
        else:
            parts = []
            for key, value in node.value:
                parts += [self._count(key, is_key=True), self._count(value, is_path=key.value in _PATH_LISTS)]
        return 1 + sum(values for values, _ in parts), sum(characters for _, characters in parts)


def require_modest_aliases(root: yaml.Node) -> None:
    AliasBudget().spend(root)


def _require(node: yaml.Node, added: int, most: int, unit: str) -> None:
    if added > most:
        message = f"aliases of this add more than {most:,} {unit}: merge rules, or use globs"
        raise PolicyError(Problem(node.start_mark.line + 1, "", message))

"""Limits on a policy. What is written out has none but its depth, as a ConfigMap holds only 1 MiB."""

import yaml

from webhook.policy.problems import PolicyError, Problem

MAX_DEPTH = 30
MAX_ALIASED = 200_000
"""The values that aliases and merge keys may add. Released policies rely on this many, so it must never go down."""
LONGEST_TEXT = 512
"""No valid name, path or message is longer. A text that is counts as several values."""


def require_modest_aliases(root: yaml.Node) -> None:
    """An alias is the same node again, so this takes time only for what is written out."""
    sizes: dict[yaml.Node, int] = {}
    added = 0

    def size_of(node: yaml.Node, is_key: bool = False) -> int:
        nonlocal added
        if node in sizes:
            added += sizes[node] - is_key
            if added > MAX_ALIASED:
                message = f"aliases of this add more than {MAX_ALIASED:,} values: merge rules, or use globs"
                raise PolicyError(Problem(node.start_mark.line + 1, "", message))
            return sizes[node] - is_key
        sizes[node] = 2 * MAX_ALIASED  # An alias inside its own anchor has no end.
        if isinstance(node, yaml.MappingNode):
            inside = sum(size_of(key, is_key=True) + size_of(value) for key, value in node.value)
        elif isinstance(node, yaml.SequenceNode):
            inside = sum(map(size_of, node.value))
        else:
            inside = len(node.value) // (LONGEST_TEXT + 1)
        sizes[node] = 1 + inside
        return sizes[node] - is_key

    size_of(root)

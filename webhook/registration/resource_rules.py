"""The `rules` of a webhook: which operations on which resources the API server tests its condition for."""

from collections.abc import Sequence
from typing import Any

from webhook.decision.checks import Duties
from webhook.policy.globs import Globs
from webhook.policy.resources import BUILT_IN_GROUPS
from webhook.policy.scope import Rule

Watch = tuple[str, Rule, Globs, str]
"""An operation that a rule needs to see, on some resources, with a subresource or the empty string."""


def watches_of(duties: Duties) -> list[Watch]:
    return [
        (check.operation, rule, *each)
        for check, rules in duties.items()
        for rule in rules
        for each in check.watches(rule)
    ]


def resource_rules(watched: Sequence[Watch]) -> list[dict[str, Any]]:
    plurals: dict[tuple[str, str, str, str], set[str]] = {}
    for operation, rule, resources, subresource in watched:
        for group, plural in map(_group_and_plural, resources.patterns):
            # These two hold namespaced objects, so they matter also to a rule that names namespaces.
            is_container = plural in ("namespaces", "customresourcedefinitions")
            scope = "Namespaced" if rule.skips_cluster_scope and not is_container else "*"
            plurals.setdefault((operation, group, subresource and f"/{subresource}", scope), set()).add(plural)
    return [
        resource_rule(
            [operation], group, [name + subresource for name in (["*"] if "*" in names else sorted(names))], scope
        )
        for (operation, group, subresource, scope), names in sorted(plurals.items())
    ]


def _group_and_plural(pattern: str) -> tuple[str, str]:
    """A rule takes a whole name or `*`. The condition narrows what a glob makes too wide."""
    plural, _, group = pattern.partition(".")
    if "*" in plural:
        # The star crosses dots, so the group may be longer than it looks; but no custom group ends in `.apps`.
        return (group if group and "." not in group and group in BUILT_IN_GROUPS else "*"), "*"
    return ("*" if "*" in group else group), plural


def resource_rule(operations: list[str], group: str, resources: list[str], scope: str) -> dict[str, Any]:
    return {
        "operations": operations,
        "apiGroups": [group],
        "apiVersions": ["*"],
        "resources": resources,
        "scope": scope,
    }

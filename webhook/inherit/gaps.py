"""The keys that a stored child lacks, and whether `backfill` would mend that."""

from collections.abc import Iterator, Set
from typing import NamedTuple

from webhook.admission.questions import Asking
from webhook.admission.target import selects_namespace
from webhook.admission.verdict import Settings
from webhook.fields.paths import render
from webhook.inherit.ancestry import Ancestry
from webhook.inherit.copying import Inheritance, inheritances
from webhook.inherit.maps import MAPS, MetadataMap
from webhook.inherit.parents import NAMESPACE, OWNERS, Child, rules_for
from webhook.policy.inherit import InheritRule


class Gap(NamedTuple):
    rule: InheritRule
    fields: list[str]
    obstacle: str
    """Why `backfill` would not mend it. Empty if it would, once the rule enforces."""


def covering(child: Child, settings: Settings) -> Asking[list[InheritRule]]:
    """The rules under which the object is a child."""
    rules = []
    for rule in [] if child.metadata.deletion_timestamp else rules_for(child, settings):
        if (yield from selects_namespace(rule, child.namespace)) and (yield from _has_parent(rule, child)):
            rules.append(rule)
    return rules


def may_lack(rule: InheritRule, child: Child) -> bool:
    return any(rule.keys[target.name].wanted.wildcards or _named_and_absent(rule, target, child) for target in MAPS)


def gaps(child: Child, settings: Settings) -> Asking[list[Gap]]:
    rules = yield from covering(child, settings)
    found: list[Gap] = []
    for target in MAPS:
        current = target.of(child.metadata)
        by_rule = yield from inheritances(rules, target, child, current, current.keys())
        # A key that one rule supplies is no gap of another's.
        supplied = {key for each in by_rule for key in (*each.values, *each.left_out)}
        found += [gap for each in by_rule for gap in _gaps(each, target, child, supplied) if gap.fields]
    return found


def _has_parent(rule: InheritRule, child: Child) -> Asking[bool]:
    if OWNERS.applies(rule, child) or NAMESPACE.applies(rule, child):
        return True
    ancestry = Ancestry(rule, child)
    return bool((yield from ancestry.next()) or ancestry.failures)


def _named_and_absent(rule: InheritRule, target: MetadataMap, child: Child) -> list[str]:
    keys = rule.keys[target.name]
    return [key for key in keys.wanted.exact if key in keys and key not in target.of(child.metadata)]


def _gaps(inheritance: Inheritance, target: MetadataMap, child: Child, supplied: Set[str]) -> Iterator[Gap]:
    def gap(keys: list[str], obstacle: str) -> Gap:
        return Gap(inheritance.rule, [render(target.path_of(key)) for key in sorted(keys)], obstacle)

    unsupplied = [key for key in _named_and_absent(inheritance.rule, target, child) if key not in supplied]
    if inheritance.failures:
        yield gap([*inheritance.values, *unsupplied], f"{next(iter(inheritance.failures))} cannot be read")
    else:
        yield gap(list(inheritance.values), "")
        yield gap(unsupplied, "no ancestor has it")
    yield gap(inheritance.left_out, "it would pass the API server's size limit")

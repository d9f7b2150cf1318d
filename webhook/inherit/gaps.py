"""The keys that a stored child lacks, and whether `backfill` would mend that."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from webhook.admission.questions import Asking
from webhook.admission.target import selects_namespace
from webhook.admission.verdict import Settings
from webhook.fields.paths import render
from webhook.inherit.ancestry import Ancestry
from webhook.inherit.copying import Inheritance
from webhook.inherit.parents import NAMESPACE, OWNERS, Child, rules_for
from webhook.inherit.standing import Standing, standings, why_unread
from webhook.policy.rules import InheritRule


class Gap(NamedTuple):
    fields: list[str]
    mendable: bool
    detail: str


def gaps(resource: str, obj: dict[str, Any], settings: Settings) -> Asking[dict[str, list[Gap]]]:
    """By the name of each rule that covers the object."""
    child = Child.of(resource, obj)
    found: dict[str, list[Gap]] = {}
    for rule in [] if child.metadata.deletion_timestamp else rules_for(child, settings):
        if (yield from _covers(rule, child)):
            found[rule.name] = []
    for standing in (yield from standings(child, settings)) if found else ():
        for each in standing.by_rule:
            if each.rule.name in found:
                found[each.rule.name] += _gaps(standing, each)
    return found


def _covers(rule: InheritRule, child: Child) -> Asking[bool]:
    if not (yield from selects_namespace(rule, child.namespace)):
        return False
    if OWNERS.applies(rule, child) or NAMESPACE.applies(rule, child):
        return True
    ancestry = Ancestry(rule, child)
    return bool((yield from ancestry.next()) or ancestry.failures)


def _gaps(standing: Standing, inheritance: Inheritance) -> Iterator[Gap]:
    rule, target = inheritance.rule, standing.target

    def gap(keys: Iterable[str], mendable: bool, detail: str) -> Iterator[Gap]:
        if lacking := [render(target.path_of(key)) for key in keys if key not in standing.current]:
            yield Gap(lacking, mendable, detail)

    # A key that some other rule supplies is that rule's gap.
    elsewhere = {key for each in standing.by_rule for key in (*each.values, *each.left_out)}
    keys = rule.keys[target.name]
    unsupplied = sorted(key for key in keys.wanted.exact - elsewhere if key in keys)
    for ancestor, failed in inheritance.failures.items():
        yield from gap(
            [*inheritance.values, *unsupplied], False, f"backfill would fail: {why_unread(ancestor, failed)}"
        )
        return
    for ancestor, values in inheritance.by_ancestor.items():
        if rule.mode == "enforce":
            yield from gap(values, True, f"backfill would copy it from {ancestor}")
        else:
            yield from gap(
                values, False, f"backfill would copy it from {ancestor}, but the rule is in {rule.mode} mode"
            )
    yield from gap(inheritance.left_out, False, "backfill cannot mend it: it would pass the API server's size limit")
    yield from gap(unsupplied, False, "backfill cannot mend it: no ancestor has it")

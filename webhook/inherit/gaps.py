"""Where a stored child differs from what it would inherit today, and whether `backfill` would mend that."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from webhook.admission.questions import Asking
from webhook.admission.target import selects_namespace
from webhook.admission.verdict import Settings
from webhook.fields.paths import render
from webhook.inherit import record
from webhook.inherit.ancestry import Ancestry
from webhook.inherit.maps import MAPS, MetadataMap
from webhook.inherit.mending import Mending, Wish, plan_for
from webhook.inherit.parents import NAMESPACE, OWNERS, Child, rules_for
from webhook.inherit.standing import Standing
from webhook.policy.inherit import InheritRule


class Gap(NamedTuple):
    kind: Literal["missing", "outdated", "unsupplied", "record"]
    rule: InheritRule
    fields: list[str]
    obstacle: str = ""
    """Why `backfill` would not mend it. Empty if it would, once the rule enforces."""


def covering(child: Child, settings: Settings) -> Asking[list[InheritRule]]:
    """The rules under which the object is a child."""
    rules = []
    for rule in [] if child.metadata.deletion_timestamp else rules_for(child, settings):
        if (yield from selects_namespace(rule, child.namespace)) and (yield from _has_parent(rule, child)):
            rules.append(rule)
    return rules


def may_differ(rules: Iterable[InheritRule], child: Child) -> bool:
    return record.has_record(child.metadata) or any(
        rule.keys[target.name].wanted.wildcards or _named_and_absent(rule, target, child)
        for rule in rules
        for target in MAPS
    )


def gaps(child: Child, api_version: str, settings: Settings) -> Asking[list[Gap]]:
    rules = yield from covering(child, settings)
    plan = yield from plan_for(child, api_version, settings, Wish.PRUNE)
    reaching = settings.policy.inheriting(child.resource, child.namespace)
    found = [gap for standing in plan.standings for gap in _missing(standing, rules, child)]
    found += [gap for mending in plan.mendings for gap in _stale(mending, reaching)]
    found += [Gap("record", rule, [".metadata.managedFields"]) for rule in reaching[:1] if plan.moves_record]
    return [gap for gap in found if gap.fields]


def _has_parent(rule: InheritRule, child: Child) -> Asking[bool]:
    if OWNERS.applies(rule, child) or NAMESPACE.applies(rule, child):
        return True
    ancestry = Ancestry(rule, child)
    return bool((yield from ancestry.next()) or ancestry.failures)


def _named_and_absent(rule: InheritRule, target: MetadataMap, child: Child) -> list[str]:
    keys = rule.keys[target.name]
    return [key for key in keys.wanted.exact if key in keys and key not in target.of(child.metadata)]


def _spelled(target: MetadataMap, keys: Iterable[str]) -> list[str]:
    return [render(target.path_of(key)) for key in sorted(keys)]


def _missing(standing: Standing, rules: Sequence[InheritRule], child: Child) -> Iterator[Gap]:
    target = standing.target
    # A key that one rule supplies is no gap of another's.
    supplied = {key for each in standing.by_rule for key in (*each.values, *each.left_out)}
    for each in (each for each in standing.by_rule if each.rule in rules):
        due = [key for key in each.values if key not in standing.current]
        unsupplied = [key for key in _named_and_absent(each.rule, target, child) if key not in supplied]
        if each.failures:
            by_obstacle = {f"{next(iter(each.failures))} cannot be read": due + unsupplied}
        else:
            by_obstacle = {"": due, "no ancestor has it": unsupplied}
        by_obstacle["it would pass the API server's size limit"] = each.left_out
        yield from (Gap("missing", each.rule, _spelled(target, keys), why) for why, keys in by_obstacle.items())


def _stale(mending: Mending, reaching: Sequence[InheritRule]) -> Iterator[Gap]:
    standing, removed = mending.standing, set(mending.removed)
    for each in standing.enforced:
        outdated = each.values.keys() & mending.values.keys() & standing.current.keys()
        yield Gap("outdated", each.rule, _spelled(standing.target, outdated))
    for rule in reaching:
        named = {key for key in removed if rule.mode == "enforce" and key in rule.keys[standing.target.name]}
        removed -= named
        yield Gap("unsupplied", rule, _spelled(standing.target, named))

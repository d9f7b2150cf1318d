"""Where a stored child differs from what it would inherit today, and whether `backfill` would mend that."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from webhook.admission.lookups import Lookups
from webhook.admission.target import selects_namespace
from webhook.admission.verdict import Settings
from webhook.inherit import record
from webhook.inherit.ancestry import Ancestry
from webhook.inherit.comparison import Comparison
from webhook.inherit.copying import TOO_LARGE
from webhook.inherit.maps import LABELS, MAPS, MetadataMap
from webhook.inherit.parents import NAMESPACE, OWNERS, Child, rules_for
from webhook.inherit.plan import MapPlan, SyncMode, SyncPlan, plan_for
from webhook.inherit.selection import obstacles
from webhook.policy.inherit import InheritRule

NO_ANCESTOR_HAS_IT = "no ancestor has it"


class Drift(NamedTuple):
    kind: Literal["missing", "outdated", "unsupplied", "record"]
    rule: InheritRule
    fields: list[str]
    obstacle: str = ""
    """Why `backfill` would not mend it. Empty if it would, once the rule enforces."""


def covering(child: Child, settings: Settings) -> Lookups[list[InheritRule]]:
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


def drift_of(child: Child, rules: Sequence[InheritRule], api_version: str, settings: Settings) -> Lookups[list[Drift]]:
    """`rules` cover the child. A value that has outlived its parent is no drift: the object is meant to keep it."""
    plan = yield from plan_for(child, api_version, settings, SyncMode.PRUNE)
    outlived = [field for each in plan.maps for field in _spelled(each.target, each.outlived)]
    reaching = settings.policy.inheriting(child.resource, child.namespace)
    found = []
    for comparison in plan.comparisons:
        found += yield from _missing(comparison, rules, child, plan)
    found += [drift for each in plan.maps for drift in _stale(each, reaching, outlived)]
    found += [Drift("record", rule, [".metadata.managedFields"]) for rule in reaching[:1] if plan.moves_record]
    return [drift for drift in found if drift.fields]


def _has_parent(rule: InheritRule, child: Child) -> Lookups[bool]:
    if OWNERS.applies(rule, child) or NAMESPACE.applies(rule, child):
        return True
    ancestry = Ancestry(rule, child)
    return bool((yield from ancestry.next_parent()) or ancestry.failures)


def _named_and_absent(rule: InheritRule, target: MetadataMap, child: Child) -> list[str]:
    keys = rule.keys[target.name]
    return [key for key in keys.wanted.exact if key in keys and key not in target.of(child.metadata)]


def _spelled(target: MetadataMap, keys: Iterable[str]) -> list[str]:
    return [target.spelled(key) for key in sorted(keys)]


def _missing(
    comparison: Comparison, rules: Sequence[InheritRule], child: Child, plan: SyncPlan
) -> Lookups[list[Drift]]:
    target, found = comparison.target, list[Drift]()
    # A key that one rule supplies is not missing under another.
    supplied = {key for each in comparison.by_rule for key in (*each.supplied, *each.left_out)}
    for each in (each for each in comparison.by_rule if each.rule in rules):
        due = {key: value for key, value in each.values.items() if key not in comparison.current}
        unsupplied = [key for key in _named_and_absent(each.rule, target, child) if key not in supplied]
        if each.failures:
            reasons = dict.fromkeys((*due, *unsupplied), f"{next(iter(each.failures))} cannot be read")
        else:
            reasons = dict.fromkeys(due, "") | dict.fromkeys(unsupplied, NO_ANCESTOR_HAS_IT)
            reasons |= {left.key: left.reason for left in plan.left_out if left.target is target and left.key in due}
        if target is LABELS and not (each.is_enforced or each.failures):
            blocked = yield from obstacles(child, comparison.current, due, due.keys() if each.rule.reselects else set())
            reasons |= {key: obstacle.reason for key, obstacle in blocked.items()}
        reasons |= {key: left.reason for key, left in each.left_out.items()}
        for reason in dict.fromkeys(reasons.values()):
            keys = (key for key in reasons if reasons[key] == reason)
            found.append(Drift("missing", each.rule, _spelled(target, keys), reason))
    return found


def _stale(plan: MapPlan, reaching: Sequence[InheritRule], outlived: Sequence[str]) -> Iterator[Drift]:
    comparison, target, removed = plan.comparison, plan.target, set(plan.removed) - set(plan.outlived)
    present = comparison.current.keys() - plan.outlived
    for each in comparison.enforced:
        yield Drift("outdated", each.rule, _spelled(target, each.supplied.keys() & plan.values.keys() & present))
    obstacle = f"pruning would also clear {', '.join(outlived)}, whose parent is gone" if outlived else ""
    for rule in reaching:
        named = {key for key in removed if rule.mode == "enforce" and key in rule.keys[target.name]}
        removed -= named
        yield Drift("unsupplied", rule, _spelled(target, named), obstacle)
    for left in plan.left_out:
        if left.rule and left.key in present and left.reason != TOO_LARGE.reason:
            yield Drift("outdated" if left.ancestor else "unsupplied", left.rule, [left.field], left.reason)

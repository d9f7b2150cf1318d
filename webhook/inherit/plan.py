"""The plan for one stored object. It changes only what is missing, and what fieldguard itself set.

`backfill`, `scan` and the follower all go by it. So does the webhook, when one of them asks it to sync the object.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from webhook.admission.lookups import Failed, Lookups
from webhook.admission.target import selects_namespace
from webhook.admission.verdict import Settings
from webhook.inherit import record
from webhook.inherit.comparison import Comparison, compare
from webhook.inherit.copying import LeftOut, Supply
from webhook.inherit.maps import LABELS, MetadataMap
from webhook.inherit.origins import Origin
from webhook.inherit.outliving import has_outlived
from webhook.inherit.parents import Child, is_left_alone, rules_for
from webhook.inherit.selection import obstacles
from webhook.inherit.sources import ValueSource
from webhook.policy.inherit import InheritRule


class SyncMode(StrEnum):
    """How far a plan goes. An empty patch under one of these manager names asks the webhook to carry it out.

    What the webhook adds to a write has no owner, so that is all the writing that it takes. The names need no
    protection: whoever may patch the object could make the same changes by hand.
    """

    FILL = "fieldguard-mend"
    PRUNE = "fieldguard-mend-prune"
    ADOPT = "fieldguard-mend-adopt"
    PRUNE_AND_ADOPT = "fieldguard-mend-prune-adopt"
    FOLLOW = "fieldguard-mend-follow"
    """Only the keys of the rules that follow. It removes those that an ancestor has dropped."""

    @staticmethod
    def of(prune: bool, adopt: bool) -> "SyncMode":
        return SyncMode(SyncMode.FILL + "-prune" * prune + "-adopt" * adopt)

    @property
    def prunes(self) -> bool:
        return self in (SyncMode.PRUNE, SyncMode.PRUNE_AND_ADOPT)

    @property
    def adopts(self) -> bool:
        return self in (SyncMode.ADOPT, SyncMode.PRUNE_AND_ADOPT)


@dataclass
class MapPlan:
    """For one of the object's maps."""

    comparison: Comparison
    values: dict[str, str] = field(default_factory=dict)
    """To add or to update."""
    removed: list[str] = field(default_factory=list)
    adopted: list[str] = field(default_factory=list)
    """Already right, and to be put on record."""
    doubtful: list[str] = field(default_factory=list)
    """Left as they are, though they would change if they were known to be ours."""
    outlived: list[str] = field(default_factory=list)
    """They differ from what is due, but the parent that gave them is gone. Only pruning changes them."""
    left_out: list[LeftOut] = field(default_factory=list)
    sources: dict[str, ValueSource | None] = field(default_factory=dict)
    """What to put on record."""

    @property
    def target(self) -> MetadataMap:
        return self.comparison.target

    @property
    def keys(self) -> list[str]:
        return [*self.values, *self.removed, *self.adopted]


@dataclass(frozen=True)
class SyncPlan:
    comparisons: Sequence[Comparison] = ()
    maps: Sequence[MapPlan] = ()
    """Empty if there are failures."""
    failures: Sequence[tuple[InheritRule, str, Failed]] = ()
    """The ancestors that could not be read."""
    moves_record: bool = False
    updates_sources: bool = False
    """The record must learn where a value comes from now, or the child could not keep it when that parent goes."""

    @property
    def is_needed(self) -> bool:
        return self.moves_record or self.updates_sources or any(each.keys for each in self.maps)

    @property
    def changes(self) -> dict[tuple[str, str], str | None]:
        """By the name of the map, and the key. None removes one."""
        edits = ((each.target.name, each.values | dict.fromkeys(each.removed)) for each in self.maps)
        return {(name, key): value for name, values in edits for key, value in values.items()}

    @property
    def fields(self) -> list[str]:
        return [each.target.spelled(key) for each in self.maps for key in each.keys]

    @property
    def left_out(self) -> list[LeftOut]:
        return [left for each in self.maps for left in each.left_out]

    @property
    def sources(self) -> record.Sources:
        return {each.target: each.sources for each in self.maps}


def plan_for(child: Child, api_version: str, settings: Settings, mode: SyncMode) -> Lookups[SyncPlan]:
    if child.metadata.deletion_timestamp:
        return SyncPlan()
    follows = mode is SyncMode.FOLLOW
    moves_record = not follows and record.is_misplaced(child.metadata, api_version)
    if is_left_alone(child, settings):
        return SyncPlan(moves_record=moves_record)
    rules = rules_for(child, settings)
    acting = yield from _acting(child, settings, mode)
    if follows:
        # Another rule matters only where it could supply the same key.
        rules = [rule for rule in rules if any(map(rule.may_overlap, acting))]
    comparisons = yield from compare(child, settings, rules)
    failures = [
        (each.rule, ancestor, failed)
        for comparison in comparisons
        for each in comparison.enforced
        for ancestor, failed in each.failures.items()
        if not follows or each.rule.depends_on(failed.forbidden)
    ]
    maps = []
    for comparison in () if failures else comparisons:
        maps.append((yield from _MapPlanner(child, comparison, mode, acting).plan()))
    return SyncPlan(comparisons, maps, failures, moves_record, follows and any(each.sources for each in maps))


def _acting(child: Child, settings: Settings, mode: SyncMode) -> Lookups[list[InheritRule]]:
    """The rules whose keys may change, whether or not the object still has a parent under them."""
    rules = []
    for rule in settings.policy.inheriting(child.resource, child.namespace):
        is_on = rule.is_followed if mode is SyncMode.FOLLOW else rule.mode == "enforce"
        if is_on and (yield from selects_namespace(rule, child.namespace)) is True:
            rules.append(rule)
    return rules


class _MapPlanner:
    def __init__(self, child: Child, comparison: Comparison, mode: SyncMode, acting: Sequence[InheritRule]) -> None:
        self._child = child
        self._comparison = comparison
        self._mode = mode
        self._acting = acting
        self._giving = [each for each in comparison.by_rule if each.rule in acting]
        self._due = {key: supply for each in self._giving for key, supply in each.supplied.items()}
        self._plan = MapPlan(comparison, left_out=[left for each in self._giving for left in each.left_out.values()])

    def plan(self) -> Lookups[MapPlan]:
        comparison = self._comparison
        for key, supply in self._due.items():
            if key not in comparison.current:
                self._set(key, supply)
        inherited = comparison.keys_of(Origin.INHERITED)
        recorded = record.sources_of(self._child.metadata, comparison.target, inherited)
        for key in inherited:
            yield from self._revise(key, recorded.get(key))
        for key in filter(comparison.is_named, comparison.keys_of(Origin.UNKNOWN)):
            yield from self._adopt(key)
        if comparison.target is LABELS:
            yield from self._move_nothing()
        return self._plan

    def _revise(self, key: str, recorded: ValueSource | None) -> Lookups[None]:
        supply, plan = self._due.get(key), self._plan
        is_stale = self._is_stale(key)
        if not is_stale and (supply is None or supply.source == recorded):
            return
        rules = self._rules_naming(key)
        # A child of a deleted owner is about to go too. Its operator may need the label to find it and clean it up.
        is_going = any(each.has_lost_owner for each in self._comparison.by_rule)
        if rules and (is_going or (yield from has_outlived(self._child, rules, recorded, supply))):
            plan.outlived += [key] if is_stale else []
            if not (self._mode.prunes and is_stale):
                return
        if supply is None:
            plan.removed += [key] if self._removes(key) else []
        elif is_stale:
            self._set(key, supply)
        else:
            plan.sources[key] = supply.source

    def _adopt(self, key: str) -> Lookups[None]:
        supply, plan = self._due.get(key), self._plan
        if not self._mode.adopts:
            plan.doubtful += [key] if self._is_stale(key) and (supply or self._removes(key)) else []
        elif self._is_stale(key):
            yield from self._revise(key, None)
        elif supply:
            plan.adopted.append(key)
            plan.sources[key] = supply.source

    def _set(self, key: str, supply: Supply) -> None:
        self._plan.values[key], self._plan.sources[key] = supply.value, supply.source

    def _is_stale(self, key: str) -> bool:
        if supply := self._due.get(key):
            return self._comparison.current[key] != supply.value
        return not self._comparison.is_supplied(key)

    def _removes(self, key: str) -> bool:
        return self._mode.prunes or (self._mode is SyncMode.FOLLOW and bool(self._rules_naming(key)))

    def _rules_naming(self, key: str) -> list[InheritRule]:
        return [rule for rule in self._acting if key in rule.keys_for(self._child.resource)[self._plan.target.name]]

    def _rule_of(self, key: str) -> InheritRule | None:
        giving = (each.rule for each in self._giving if key in each.supplied)
        return next(giving, None) or next(iter(self._rules_naming(key)), None)

    def _move_nothing(self) -> Lookups[None]:
        plan = self._plan
        changes = plan.values | dict.fromkeys(plan.removed)
        may_reselect = {key for key in changes if (rule := self._rule_of(key)) and rule.reselects}
        found = yield from obstacles(self._child, self._comparison.current, changes, may_reselect)
        for key, obstacle in found.items():
            ancestor = self._due[key].ancestor if key in self._due else ""
            plan.left_out.append(LeftOut(self._rule_of(key), LABELS, key, ancestor, *obstacle))
            plan.values.pop(key, None)
            plan.sources.pop(key, None)
        plan.removed = [key for key in plan.removed if key not in found]

"""The plan for one stored object. It changes only what is missing, and what fieldguard itself set.

`backfill`, `scan` and the follower all go by it. So does the webhook, when one of them asks it to mend the object.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from webhook.admission.questions import Asking, Failed
from webhook.admission.target import selects_namespace
from webhook.admission.verdict import Settings
from webhook.inherit import record
from webhook.inherit.origins import Origin
from webhook.inherit.parents import Child, is_left_alone, rules_for
from webhook.inherit.standing import Standing, standings
from webhook.policy.inherit import InheritRule


class Wish(StrEnum):
    """How far mending goes. An empty patch under one of these manager names asks the webhook for it.

    What the webhook adds to a write has no owner, so that is all the writing that it takes. The names need no
    protection: whoever may patch the object could make the same changes by hand.
    """

    FILL = "fieldguard-mend"
    PRUNE = "fieldguard-mend-prune"
    ADOPT = "fieldguard-mend-adopt"
    PRUNE_AND_ADOPT = "fieldguard-mend-prune-adopt"
    FOLLOW = "fieldguard-mend-follow"
    """Only the keys of the rules that follow, removals included."""

    @staticmethod
    def of(prune: bool, adopt: bool) -> "Wish":
        return Wish(Wish.FILL + "-prune" * prune + "-adopt" * adopt)

    @property
    def prunes(self) -> bool:
        return self in (Wish.PRUNE, Wish.PRUNE_AND_ADOPT, Wish.FOLLOW)

    @property
    def adopts(self) -> bool:
        return self in (Wish.ADOPT, Wish.PRUNE_AND_ADOPT)


@dataclass(frozen=True)
class Mending:
    """For one of the object's maps."""

    standing: Standing
    values: dict[str, str]
    """To add or to update."""
    removed: list[str]
    adopted: list[str]
    """Already right, and to be put on record."""
    doubtful: list[str]
    """Left as they are, though they would change if they were known to be ours."""

    @property
    def keys(self) -> list[str]:
        return [*self.values, *self.removed, *self.adopted]


@dataclass(frozen=True)
class Plan:
    standings: Sequence[Standing] = ()
    mendings: Sequence[Mending] = ()
    """Empty if there are failures."""
    failures: Sequence[tuple[InheritRule, str, Failed]] = ()
    """The ancestors that could not be read."""
    moves_record: bool = False

    @property
    def is_needed(self) -> bool:
        return self.moves_record or any(each.keys for each in self.mendings)


def plan_for(child: Child, api_version: str, settings: Settings, wish: Wish) -> Asking[Plan]:
    if child.metadata.deletion_timestamp:
        return Plan()
    moves_record = wish is not Wish.FOLLOW and record.is_misplaced(child.metadata, api_version)
    if is_left_alone(child, settings):
        return Plan(moves_record=moves_record)
    rules, following = rules_for(child, settings), None
    if wish is Wish.FOLLOW:
        following = yield from _following(child, settings)
        # Another rule matters only where it could supply the same key.
        rules = [rule for rule in rules if any(map(rule.may_overlap, following))]
    found = yield from standings(child, settings, rules)
    failures = [
        (each.rule, ancestor, failed)
        for standing in found
        for each in standing.enforced
        for ancestor, failed in each.failures.items()
        if following is None or each.rule.depends_on(failed.forbidden)
    ]
    mendings = [] if failures else [_mending(standing, wish, following) for standing in found]
    return Plan(found, mendings, failures, moves_record)


def _following(child: Child, settings: Settings) -> Asking[list[InheritRule]]:
    """Also for an object that has lost its last parent, as its keys must then go."""
    rules = []
    for rule in settings.policy.inheriting(child.resource, child.namespace):
        if rule.is_followed and (yield from selects_namespace(rule, child.namespace)) is True:
            rules.append(rule)
    return rules


def _mending(standing: Standing, wish: Wish, following: Sequence[InheritRule] | None) -> Mending:
    current = standing.current
    sources = (each for each in standing.enforced if following is None or each.rule in following)
    due = {key: value for each in sources for key, value in each.values.items()}
    unknown = [key for key in standing.keys_of(Origin.UNKNOWN) if standing.is_named(key)]

    # A child of a deleted owner is about to go too. Its operator may need the label to see it, and end its finalizer.
    is_going = following is not None and any(each.has_lost_owner for each in standing.by_rule)

    def is_stale(key: str) -> bool:
        if is_going:
            return False
        if key in due:
            return current[key] != due[key]
        is_in_scope = following is None or any(key in rule.keys[standing.target.name] for rule in following)
        return wish.prunes and is_in_scope and not standing.is_supplied(key)

    stale = list(filter(is_stale, standing.keys_of(Origin.INHERITED) + (unknown if wish.adopts else [])))
    return Mending(
        standing,
        {key: value for key, value in due.items() if key not in current or key in stale},
        [key for key in stale if key not in due],
        [key for key in unknown if wish.adopts and due.get(key) == current[key]],
        [] if wish.adopts else list(filter(is_stale, unknown)),
    )

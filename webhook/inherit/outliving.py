"""Whether a child has outlived the parent that gave it a value. It then keeps that value."""

from collections.abc import Sequence

from webhook.admission.lookups import Lookups
from webhook.admission.review import Metadata
from webhook.inherit.ancestry import Ancestor, Ancestry
from webhook.inherit.copying import Supply
from webhook.inherit.parents import STATEFUL_SET, Child
from webhook.inherit.sources import Relation, ValueSource
from webhook.policy.inherit import InheritRule

_SET_BY_A_CONTROLLER = frozenset(
    {
        "pod-template-hash",
        "controller-revision-hash",
        "controller.kubernetes.io/hash",
        "batch.kubernetes.io/cronjob-scheduled-timestamp",
    }
)


def has_outlived(
    child: Child, rules: Sequence[InheritRule], recorded: ValueSource | None, supply: Supply | None
) -> Lookups[bool]:
    """`recorded` is where the stored value came from, and `supply` what the ancestors offer today."""
    if recorded and recorded.relation is Relation.NAMESPACE:
        return False
    if supply and (source := supply.source):
        if recorded and source.uid_digest == recorded.uid_digest:
            return False
        # A parent that stands as close as the old one has taken its place.
        if not supply.is_past_gap and source.relation <= (recorded.relation if recorded else Relation.LINK):
            return False
    if recorded is None and all(rule.only_from_namespace for rule in rules):
        return False
    ancestors, has_gap = list[Ancestor](), False
    for rule in rules:
        ancestry = Ancestry(rule, child, skips_owners=False)
        while ancestor := (yield from ancestry.next_parent()):
            if recorded and ancestor.source.uid_digest == recorded.uid_digest:
                return False
            ancestors.append(ancestor)
        has_gap |= ancestry.has_gap or bool(ancestry.failures)
    return recorded is not None or has_gap or _looks_orphaned(child, rules, ancestors, supply)


def _looks_orphaned(
    child: Child, rules: Sequence[InheritRule], ancestors: Sequence[Ancestor], supply: Supply | None
) -> bool:
    """A record of version 1 does not say where a value came from, so this goes by what a parent leaves behind."""
    if not ancestors and (supply is None or any(STATEFUL_SET.applies(rule, child) for rule in rules)):
        return True
    return any(map(_was_made_by_a_controller, (child.metadata, *(each.metadata for each in ancestors))))


def _was_made_by_a_controller(metadata: Metadata) -> bool:
    keys = (*(metadata.labels or ()), *(metadata.annotations or ()))
    return not metadata.owner_references and bool(metadata.generate_name or _SET_BY_A_CONTROLLER.intersection(keys))

"""How a stored object's keys compare with what it would inherit today. `backfill` and `owners` go by this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from webhook.admission.lookups import Lookups
from webhook.admission.target import selects_namespace
from webhook.admission.verdict import Settings
from webhook.inherit.copying import Inheritance, inheritances
from webhook.inherit.maps import LABELS, MAPS, MetadataMap
from webhook.inherit.origins import Origin, origins
from webhook.inherit.parents import Child, rules_for
from webhook.policy.inherit import InheritRule
from webhook.policy.markers import FROM_THE_NODE, SET_BY_THE_API_SERVER


@dataclass(frozen=True)
class Comparison:
    """For one of the object's maps."""

    target: MetadataMap
    current: Mapping[str, str]
    origins: Mapping[str, Origin]
    by_rule: list[Inheritance]
    """For every key that is not the object's own, under rules in any mode."""

    @property
    def enforced(self) -> list[Inheritance]:
        return [each for each in self.by_rule if each.is_enforced]

    def keys_of(self, origin: Origin) -> list[str]:
        return [key for key in self.current if self.origins[key] is origin]

    def is_named(self, key: str) -> bool:
        return any(key in each.keys for each in self.by_rule)

    def is_supplied(self, key: str) -> bool:
        """Also by a rule that does not enforce: going back to audit must not make its keys fit to prune."""
        return any(
            key in each.supplied or key in each.left_out or (each.failures and key in each.keys)
            for each in self.by_rule
        )


def compare(child: Child, settings: Settings, rules: Sequence[InheritRule] | None = None) -> Lookups[list[Comparison]]:
    """By default under all the rules that reach the child."""
    selecting, found = [], []
    for rule in rules_for(child, settings) if rules is None else rules:
        if (yield from selects_namespace(rule, child.namespace)) is not False:
            selecting.append(rule)
    for target in MAPS:
        current, by_key = target.of(child.metadata), _origins(target, child)
        own = {key for key, origin in by_key.items() if origin is Origin.OWN}
        by_rule = yield from inheritances(selecting, target, child, current, own)
        found.append(Comparison(target, current, by_key, by_rule))
    return found


def _origins(target: MetadataMap, child: Child) -> dict[str, Origin]:
    """The labels that Kubernetes itself sets are never ours to adopt or to prune."""
    by_key = origins(target, child.metadata, target.of(child.metadata))
    for key, origin in by_key.items() if target is LABELS else ():
        is_from_node = child.resource == "pods" and key in FROM_THE_NODE
        if is_from_node or (origin is Origin.UNKNOWN and key in SET_BY_THE_API_SERVER):
            by_key[key] = Origin.OWN
    return by_key

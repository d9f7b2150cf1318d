"""How a stored object's keys compare with what it would inherit today. `backfill` and `owners` go by this."""

from collections.abc import Mapping
from dataclasses import dataclass

from webhook.admission.questions import Asking
from webhook.admission.verdict import Settings
from webhook.inherit.copying import Inheritance, inheritances
from webhook.inherit.maps import MAPS, MetadataMap
from webhook.inherit.parents import Child, rules_for
from webhook.inherit.record import Origin, origins


@dataclass(frozen=True)
class Standing:
    """For one of the object's maps."""

    target: MetadataMap
    current: Mapping[str, str]
    origins: Mapping[str, Origin]
    by_rule: list[Inheritance]
    """For every key that is not the object's own, under rules in any mode."""

    @property
    def enforced(self) -> list[Inheritance]:
        return [each for each in self.by_rule if each.rule.mode == "enforce"]

    @property
    def due(self) -> dict[str, str]:
        return {key: value for each in self.enforced for key, value in each.values.items()}

    def keys_of(self, origin: Origin) -> list[str]:
        return [key for key in self.current if self.origins[key] is origin]

    def is_named(self, key: str) -> bool:
        return any(key in each.rule.keys[self.target.name] for each in self.by_rule)

    def is_supplied(self, key: str) -> bool:
        """Also by a rule that does not enforce: going back to audit must not make its keys fit to prune."""
        return any(
            key in each.values or key in each.left_out or (each.failures and key in each.rule.keys[self.target.name])
            for each in self.by_rule
        )


def standings(child: Child, settings: Settings) -> Asking[list[Standing]]:
    rules, found = rules_for(child, settings), []
    for target in MAPS:
        current = target.of(child.metadata)
        by_key = origins(target, child.metadata, current)
        own = {key for key, origin in by_key.items() if origin is Origin.OWN}
        found.append(Standing(target, current, by_key, (yield from inheritances(rules, target, child, current, own))))
    return found

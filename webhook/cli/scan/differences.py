"""Where a nearer value hides the top ancestor's. It may be meant, or be an operator's copy that has gone stale."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from webhook.admission.messages import listed
from webhook.cli import terminal
from webhook.inherit.ancestry import Ancestor
from webhook.inherit.maps import MAPS
from webhook.inherit.origins import presumably_inherited
from webhook.policy.inherit import InheritRule

MAX_NAMES_LENGTH = 200


@dataclass
class Difference:
    rule: str
    namespace: str
    top: str
    """As `Kind/name`, like the holders."""
    path: str
    holders: set[str] = field(default_factory=set)
    managers: set[str] = field(default_factory=set)

    def as_json(self) -> dict[str, object]:
        return {
            "rule": self.rule,
            "namespace": self.namespace,
            "ancestor": self.top,
            "field": self.path,
            "objects": sorted(self.holders),
            "managers": sorted(self.managers),
        }

    def print(self) -> None:
        setters = ", ".join(f'"{name}"' for name in sorted(self.managers))
        terminal.say_wrapped(
            (place_of(self.top, self.namespace), "bold"),
            f": {self.path} differs on {listed(sorted(self.holders), MAX_NAMES_LENGTH)}",
            setters and f", set by {setters}",
            indent=2,
        )


def place_of(name: str, namespace: str) -> str:
    return f"{name} -n {namespace}" if namespace else name


class Differences:
    def __init__(self) -> None:
        self._found: dict[tuple[str, str, str], Difference] = {}

    def __iter__(self) -> Iterator[Difference]:
        return (self._found[key] for key in sorted(self._found))

    def add(self, rule: InheritRule, family: Sequence[Ancestor]) -> None:
        """`family` is a child, and then those of its ancestors whose keys count, nearest first."""
        for target in MAPS:
            keys = rule.keys_for(family[0].resource)[target.name]
            tops = {key: each for each in family[1:] for key in target.of(each.metadata) if key in keys}
            for key, top in tops.items():
                value = target.of(top.metadata)[key]
                for each in family:
                    differs = target.of(each.metadata).get(key, value) != value
                    # An inherited value that differs is either stale, which is a problem, or follows another holder's.
                    if differs and not any(presumably_inherited(target, one.metadata, [key]) for one in (each, top)):
                        path = target.spelled(key)
                        empty = Difference(rule.name, top.namespace, top.name, path)
                        difference = self._found.setdefault((top.namespace, top.name, path), empty)
                        difference.holders.add(each.name)
                        entries = each.metadata.managed_fields or ()
                        difference.managers.update(one.manager for one in entries if one.reaches(target.path_of(key)))

"""From what became of hand edits to `entries` that describe their operators."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from webhook.cli.report.edit_kinds import (
    RESTART,
    EditKind,
    exactly,
    has_keys_of_their_own,
    kind_of,
    looks_like_a_pause,
    path_of,
)
from webhook.cli.report.evidence import GUARDS, Evidence
from webhook.fields.paths import LAST_APPLIED, render
from webhook.fields.patterns import parse_pattern
from webhook.policy.operators import Descriptions, Edits, Fate
from webhook.policy.parents import as_parent
from webhook.state.findings import REMOVALS

KEYS_FOR_ALL = 3
"""In a map whose keys often have fates of their own, this many keys with one fate stand for all."""

_Fates = dict[tuple[str, EditKind], Fate]
"""By the child's resource and the kind of edit."""


class LearnedEntry(NamedTuple):
    keys: dict[str, Any]
    goes_first: bool
    """It corrects one of the known entries. Any other goes last, so that it hides none of them."""


def learned_entries(
    evidence: Sequence[Evidence], hidden: Sequence[Evidence], resources: Mapping[str, str], known: Descriptions
) -> list[LearnedEntry]:
    """What `known` lacks. `resources` has the resource of each `Kind.group`. `hidden` counts only as a conflict."""
    entries = []
    for parent in sorted({each.parent for each in evidence}):
        seen = [each for each in evidence if each.parent == parent]
        operator = _Learner(resources[parent], known, [*seen, *(each for each in hidden if each.parent == parent)])
        kind = parent.partition(".")[0]
        head = {
            "name": f"The {kind} operator",
            "parents": parents_for(parent, resources),
            "managers": sorted({name for each in seen for name in each.managers}),
        }
        for fates, goes_first in ((operator.corrections(seen), True), (operator.news(seen), False)):
            if fates:
                entries.append(LearnedEntry(head | {"edits": _edits(fates)}, goes_first))
    return sorted(entries, key=lambda entry: not entry.goes_first)


def parents_for(parent: str, resources: Mapping[str, str]) -> list[str]:
    """An irregular plural needs a second spelling, for when only the owner reference is at hand."""
    return list(dict.fromkeys([resources[parent], as_parent(resources[parent], parent.partition(".")[0])]))


class _Learner:
    """For the children of one parent resource."""

    def __init__(self, parent: str, known: Descriptions, everything: Sequence[Evidence]) -> None:
        self._parent = parent
        self._known = known
        self._alike: dict[tuple[str, EditKind], set[tuple[EditKind, Fate]]] = {}
        for each in everything:
            if not self._is_pause(each):
                alike = self._alike.setdefault((each.resource, kind_of(each.guard, each.path)), set())
                alike.add((exactly(each.guard, each.path), each.fate))

    def _verdict(self, evidence: Evidence) -> tuple[EditKind, Fate]:
        kind, exact = kind_of(evidence.guard, evidence.path), exactly(evidence.guard, evidence.path)
        alike = self._alike[evidence.resource, kind]
        fates = {fate for _, fate in alike}
        if evidence.resource == "secrets" and kind.path == ("f:data",):
            stands_for_all = fates == {Fate.LASTS}  # Whichever keys are undone, a generated password is not.
        else:
            stands_for_all = len(fates) == 1 and len(alike) >= KEYS_FOR_ALL
        if has_keys_of_their_own(evidence.resource, kind) and not stands_for_all:
            return exact, _agreed({fate for other, fate in alike if other == exact})
        return self._widest(evidence, _agreed(fates), is_first=False), _agreed(fates)

    def news(self, seen: Sequence[Evidence]) -> _Fates:
        fates: _Fates = {}
        for each in seen:
            if not self._is_pause(each) and self._described(each) is None:
                kind, fate = self._verdict(each)
                fates[each.resource, kind] = fate
        for each in seen:
            kind = kind_of(each.guard, each.path)
            if fates.get((each.resource, kind)) is Fate.UNDONE:
                for spared in self._spared(each, kind, seen):
                    fates.setdefault((each.resource, spared), Fate.UNSURE)
        return fates

    def corrections(self, seen: Sequence[Evidence]) -> _Fates:
        """Where evidence conflicts with an entry, the edit gets a warning. Only its author takes back `harmful`."""
        return {
            (each.resource, self._widest(each, Fate.UNSURE, is_first=True)): Fate.UNSURE
            for each in seen
            if each.is_guard_known
            and not self._is_pause(each)
            and {self._described(each), each.fate} == {Fate.UNDONE, Fate.LASTS}
        }

    def _known_edits(self, evidence: Evidence) -> Iterator[tuple[bool, Edits]]:
        """Each with whether it is the policy's own."""
        for operator in self._known.entries:
            is_own = operator in self._known.own
            if self._parent in operator.parents and operator.managers.any_of(evidence.managers):
                for edits in operator.edits:
                    if (
                        edits.is_about(operator, self._parent, evidence.resource)
                        and evidence.rule_guard in edits.guards
                    ):
                        yield is_own, edits

    def _described(self, evidence: Evidence) -> Fate | None:
        for is_own, edits in self._known_edits(evidence):
            fits = edits.covers(evidence.rule_guard, evidence.path, edits.operation or "", evidence.guard == REMOVALS)
            if fits and not _is_untried(is_own, edits):
                is_conditional = edits.operation or edits.same_annotation or edits.when_parent or edits.when_labels
                return Fate.UNSURE if is_conditional else edits.fate
        return None

    def _widest(self, evidence: Evidence, fate: Fate, is_first: bool) -> EditKind:
        """Its whole kind, unless that would hide what a later entry says of some fields within it."""
        kind = kind_of(evidence.guard, evidence.path)
        hides = any(
            pattern.overlaps(kind.path) and len(pattern.steps) > len(kind.path) and pattern.steps != LAST_APPLIED
            for is_own, edits in self._known_edits(evidence)
            if (is_first or not is_own) and edits.fate is not fate and not kind.whole_items
            for pattern in map(parse_pattern, edits.fields or ())
        )
        return kind if evidence.is_typical and not hides else exactly(evidence.guard, evidence.path)

    def _is_pause(self, evidence: Evidence) -> bool:
        marks = self._known.pause_marks(evidence.resource)
        is_known = any(parse_pattern(mark.field).overlaps(evidence.path) for mark in marks)
        return is_known or looks_like_a_pause(render(evidence.path))

    def _spared(self, evidence: Evidence, kind: EditKind, seen: Sequence[Evidence]) -> Iterator[EditKind]:
        """The fields within a kind that must not be denied with it: a restart, and the child's own pause marks."""
        marks = [
            path_of(mark.field)
            for mark in self._known.pause_marks(evidence.resource)
            if not mark.is_general or any(mark.operator.lower() in name for name in evidence.managers)
        ]
        pauses = [each.path for each in seen if each.resource == evidence.resource and self._is_pause(each)]
        for path in filter(None, (RESTART, *marks, *pauses)):
            if path[:-1] == kind.path:
                yield exactly(kind.guard, path)


def _agreed(fates: set[Fate]) -> Fate:
    return next(iter(fates)) if len(fates) == 1 else Fate.UNSURE


def _is_untried(is_own: bool, edits: Edits) -> bool:
    """A shipped entry ends with such a guess for the children that were not run, and evidence is better."""
    return not is_own and edits.fate is Fate.UNSURE and not edits.resources


def _edits(fates: _Fates) -> list[dict[str, Any]]:
    """The first that fits decides. So removals come before changes, and a field before the map that holds it."""
    guards: dict[tuple[bool, int, str, str, bool, str], list[str]] = {}
    for (resource, kind), fate in fates.items():
        outer = {other.path for name, other in fates if name == resource and not other.whole_items}
        depth = sum(path != kind.path and parse_pattern(render(path)).covers(kind.path) for path in outer)
        key = (kind.guard != REMOVALS, -depth, resource, fate.value, kind.whole_items, kind.field)
        guards.setdefault(key, []).append(kind.guard)
    edits: dict[object, dict[str, Any]] = {}
    for key, named in sorted(guards.items()):
        _, _, resource, fate_name, whole_items, field = key
        keys = {"guards": [each for each in GUARDS if each in named] or ["changes"], "fields": []}
        flags = {name: True for name, is_set in (("wholeItems", whole_items), ("onlyRemovals", not key[0])) if is_set}
        first = {"fate": fate_name, "resources": [resource], **keys, **flags}
        edits.setdefault((key[:5], frozenset(named)), first)["fields"].append(field)
    return list(edits.values())

"""From what became of hand edits to `entries` that describe their operators."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from webhook.cli.report.edit_kinds import (
    KUBECTLS_OWN,
    EditKind,
    exactly,
    kind_of,
    looks_like_a_pause,
    looks_like_an_order,
    path_of,
)
from webhook.cli.report.evidence import GUARDS, Evidence
from webhook.fields.paths import LAST_APPLIED, Path, render
from webhook.fields.patterns import parse_pattern
from webhook.policy.globs import Globs
from webhook.policy.operators import Descriptions, Edits, Fate
from webhook.policy.parents import as_parent
from webhook.state.findings import REMOVALS

_CONFLICTS = {(Fate.UNDONE, Fate.LASTS), (Fate.LASTS, Fate.UNDONE), (Fate.LASTS, Fate.REPLACED)}
"""What an entry says, and what was seen."""


class _Children(NamedTuple):
    resource: str
    names: tuple[str, ...]


_Fates = dict[tuple[_Children, EditKind], Fate]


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
        self._alike: dict[tuple[_Children, EditKind], list[Evidence]] = {}
        for each in everything:
            if not self._is_order(each):
                self._alike.setdefault((_children(each), kind_of(each.guard, each.path)), []).append(each)

    def _verdict(self, evidence: Evidence) -> tuple[EditKind, Fate]:
        exact = exactly(evidence.guard, evidence.path)
        alike = self._alike[_children(evidence), kind_of(evidence.guard, evidence.path)]
        typical = {each.fate for each in alike if each.is_typical}
        # One key that is put back is enough to keep the warning for the others.
        is_mixed = typical == {Fate.LASTS} and any(each.fate is Fate.UNDONE for each in alike)
        if evidence.is_typical and not is_mixed:
            return self._widest(evidence, _agreed(typical), is_first=False), _agreed(typical)
        return exact, _agreed({each.fate for each in alike if exactly(each.guard, each.path) == exact})

    def news(self, seen: Sequence[Evidence]) -> _Fates:
        fates: _Fates = {}
        for each in seen:
            if not self._is_order(each) and self._described(each) is None:
                kind, fate = self._verdict(each)
                fates[_children(each), kind] = fate
        for each in seen:
            kind = kind_of(each.guard, each.path)
            if fates.get((_children(each), kind)) is each.fate:
                tried = {other.path for other in self._alike.get((_children(each), kind), ()) if other.is_typical}
                spared = [path for path in each.spared if path not in tried]
                for path in (*spared, *(self._orders(each, seen) if each.fate is Fate.UNDONE else ())):
                    if path[:-1] == kind.path:
                        fates.setdefault((_children(each), exactly(kind.guard, path)), Fate.UNSURE)
                if each.spares_removals:
                    fates.setdefault((_children(each), kind._replace(guard=REMOVALS)), Fate.UNSURE)
        return fates

    def corrections(self, seen: Sequence[Evidence]) -> _Fates:
        """Where evidence conflicts with an entry, the edit gets a warning. Only its author takes back `harmful`."""
        return {
            (_children(each), self._widest(each, Fate.UNSURE, is_first=True)): Fate.UNSURE
            for each in seen
            if each.is_guard_known and not self._is_order(each) and (self._described(each), each.fate) in _CONFLICTS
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
                        and (edits.when_name is None or edits.when_name.may_meet(Globs(evidence.names or ["*"])))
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

    def _is_order(self, evidence: Evidence) -> bool:
        if evidence.guard == "additions" and evidence.fate is Fate.UNDONE and looks_like_an_order(evidence.path):
            return True
        marks = self._known.pause_marks(evidence.resource)
        is_known = any(parse_pattern(mark.field).overlaps(evidence.path) for mark in marks)
        return is_known or looks_like_a_pause(render(evidence.path))

    def _orders(self, evidence: Evidence, seen: Sequence[Evidence]) -> Iterator[Path]:
        """The fields that must not be denied with their kind, such as a restart and the child's own pause marks."""
        marks = [
            path_of(mark.field)
            for mark in self._known.pause_marks(evidence.resource)
            if not mark.is_general or any(mark.operator.lower() in name for name in evidence.managers)
        ]
        orders = [each.path for each in seen if each.resource == evidence.resource and self._is_order(each)]
        return filter(None, (*KUBECTLS_OWN, *marks, *orders))


def _children(evidence: Evidence) -> _Children:
    return _Children(evidence.resource, evidence.names)


def _agreed(fates: set[Fate]) -> Fate:
    fates = fates - {Fate.REPLACED} if Fate.UNDONE in fates else fates  # The late ones may have waited out a pause.
    return next(iter(fates)) if len(fates) == 1 else Fate.UNSURE


def _is_untried(is_own: bool, edits: Edits) -> bool:
    """A shipped entry ends with such a guess for the children that were not run, and evidence is better."""
    return not is_own and edits.fate is Fate.UNSURE and not edits.resources


def _is_implied(children: _Children, kind: EditKind, fates: _Fates) -> bool:
    """An item about changes covers removals too, if none about removals gets in between."""
    fate = fates[children, kind]
    is_alone = not any(
        its.resource == children.resource and its_fate is not fate and parse_pattern(other.field).overlaps(kind.path)
        for (its, other), its_fate in fates.items()
        if other.guard == REMOVALS
    )
    return kind.guard == REMOVALS and is_alone and fates.get((children, kind._replace(guard="changes"))) is fate


def _edits(fates: _Fates) -> list[dict[str, Any]]:
    """The first that fits decides. So removals come before changes, and a field before the map that holds it."""
    guards: dict[tuple[bool, int, _Children, str, bool, str], list[str]] = {}
    for (children, kind), fate in fates.items():
        if _is_implied(children, kind, fates):
            continue
        outer = {other.path for its, other in fates if its.resource == children.resource and not other.whole_items}
        depth = sum(path != kind.path and parse_pattern(render(path)).covers(kind.path) for path in outer)
        key = (kind.guard != REMOVALS, -depth, children, fate.value, kind.whole_items, kind.field)
        guards.setdefault(key, []).append(kind.guard)
    edits: dict[object, dict[str, Any]] = {}
    for key, named in sorted(guards.items()):
        _, _, (resource, names), fate_name, whole_items, field = key
        keys = {"guards": [each for each in GUARDS if each in named] or ["changes"], "fields": []}
        flags = {name: True for name, is_set in (("wholeItems", whole_items), ("onlyRemovals", not key[0])) if is_set}
        narrowing = {"whenName": list(names)} if names else {}
        first = {"fate": fate_name, "resources": [resource], **narrowing, **keys, **flags}
        edits.setdefault((key[:5], frozenset(named)), first)["fields"].append(field)
    return list(edits.values())

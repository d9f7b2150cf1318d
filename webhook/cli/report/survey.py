"""Gathers the evidence about operators from the findings, and from one pass over their children.

An operator's own write makes no call, so the server never sees an edit outlive one. Only managedFields show that.
"""

from collections.abc import Iterator
from typing import NamedTuple

from webhook.admission.by_hand import is_persons
from webhook.admission.findings import Outcome
from webhook.admission.lookups import Lookups
from webhook.admission.manager_names import CONTROL_PLANE
from webhook.admission.review import Metadata, followed_owners, metadata_of
from webhook.cli.hand_edits import HandEdit, live_hand_edits
from webhook.cli.report.child_types import NEVER_REWRITTEN, ChildType
from webhook.cli.report.edit_kinds import is_map_key, path_of
from webhook.cli.report.evidence import GUARDS, Evidence, undone_edits
from webhook.cli.report.rule_text import is_literal
from webhook.cli.report.stopped_operators import may_be_stopped
from webhook.fields import sets
from webhook.fields.paths import LABELS, REPLICAS, Path, is_item, render
from webhook.fields.patterns import parse_pattern
from webhook.kube.client import Object
from webhook.policy.operators import Fate
from webhook.policy.parents import group_of
from webhook.policy.resources import qualified
from webhook.policy.rules import Policy
from webhook.protect.lineage import read_lineage
from webhook.protect.parents import REFERENCES, holds
from webhook.state.findings import REMOVALS, Row
from webhook.state.objects import seconds_of, timestamp

LONG_SECONDS = 12 * 3600
"""An operator built on controller-runtime looks at every object at least once in 11 hours."""
FRESH_SECONDS = 15
"""The reconcile that will undo an edit as young as this may still be under way."""

_ObjectKey = tuple[str, str, str]
"""A resource, a namespace and a name."""


class _Child(NamedTuple):
    parent: str
    """As `Kind.group`."""
    parent_uid: str
    resource: str
    namespace: str
    role: str
    created: float
    metadata: Metadata


class _RemainingEdit(NamedTuple):
    child: _Child
    made: float
    has_outlived_a_write: bool
    evidence: list[Evidence]
    """What it shows if it has lasted."""


class Survey:
    def __init__(self, rows: list[Row], policy: Policy) -> None:
        self._rows = sorted(rows, key=lambda row: row.last)
        self._policy = policy
        undone = [row for row in self._rows if row.outcome == Outcome.UNDONE]
        by_operators = [row for row in undone if row.manager not in CONTROL_PLANE]
        self._last_undoing = {(row.resource, row.namespace, row.name): row.last for row in by_operators}
        self._at_work = {parent: row.last for row in undone for parent in row.parents}
        self._ownerless = _ownerless_edits(rows)
        self._guards: dict[_ObjectKey, set[str]] = {}
        """By a field in place of the name: whether people changed it, or added it."""
        for row in rows:
            self._guards.setdefault((row.resource, row.namespace, row.field), set()).update({*row.guards} & {*GUARDS})
        self._named = {(row.resource, each.namespace, each.name) for row in undone for each in row.objects}
        self._types: dict[tuple[str, str], ChildType] = {}
        self._edited: dict[_ObjectKey, _Child] = {}
        self._last_write: dict[str, float] = {}
        """By a parent's UID: when its operator last wrote any of its children."""

    def add(self, resource: str, obj: Object) -> None:
        if not obj["metadata"].get("ownerReferences"):
            return
        metadata = metadata_of(obj)
        key, reference = (resource, obj["metadata"].get("namespace", ""), metadata.name), followed_owners(metadata)[0]
        parent = qualified(reference.kind, group_of(reference.api_version))
        created = seconds_of(obj["metadata"].get("creationTimestamp"))
        removed = (path_of(row.field) or () for row in self._ownerless.get(key, ()))
        lost_labels = [path[2][2:] for path in removed if path[:-1] == LABELS]
        role = self._type(parent, resource).add(metadata, reference, created, lost_labels)
        own = [each for each in metadata.managed_fields or () if holds(each, reference)]
        times = (seconds_of(each.time) for each in own if each.manager not in CONTROL_PLANE)
        # A write that only removes something leaves no time in managedFields.
        written = max(self._last_write.get(reference.uid, 0), self._last_undoing.get(key, 0), *times)
        self._last_write[reference.uid] = written
        if key in self._named or key in self._ownerless or live_hand_edits(metadata, self._policy.people):
            self._edited[key] = _Child(parent, reference.uid, resource, key[1], role, created, metadata)

    def undone(self) -> list[Evidence]:
        found: list[tuple[Evidence, set[object]]] = []
        rewritten: set[object] = set()
        for edit, children in self._undone_edits():
            child_type = self._type(edit.parent, edit.resource)
            roles = [child.role for child in children if child.parent == edit.parent]
            is_changed_label = edit.guard != "additions" and edit.path[:-1] == LABELS
            may_share = is_changed_label and edit.is_typical and edit.fate is Fate.UNDONE
            label_sets: set[object] = {(edit.parent, child_type.label_keys(role)) for role in roles if may_share}
            for each in child_type.narrowed(edit, roles):
                rewritten |= label_sets if each.is_typical else set()
                found.append((each, set() if edit.resource in NEVER_REWRITTEN else label_sets))
        # Children with the same label keys get them from the same code, whatever their resource.
        return [each._replace(is_typical=True) if labels & rewritten else each for each, labels in found]

    def lasting(self, now: float) -> Iterator[Lookups[list[Evidence]]]:
        """One set of look-ups for each edit that is still in place."""
        for key, child in self._edited.items():
            if not child.metadata.deletion_timestamp:
                yield from (self._weighed(edit, now) for edit in self._remaining_edits(key, child))

    def _type(self, parent: str, resource: str) -> ChildType:
        return self._types.get((parent, resource)) or self._types.setdefault((parent, resource), ChildType(resource))

    def _undone_edits(self) -> Iterator[tuple[Evidence, list[_Child]]]:
        for row, evidence in undone_edits(self._rows):
            children = (self._edited.get((row.resource, each.namespace, each.name)) for each in row.objects)
            yield evidence, list(filter(None, children))
        for key, child in self._edited.items():
            fates = ((row.last, _fate_since(row, child)) for row in self._ownerless.get(key, ()))
            undone = [(time, each) for time, each in fates if each and each.fate is Fate.UNDONE]
            # If one write removed that label with others, these came back only because of it.
            finds_by = self._type(child.parent, child.resource).finds_by
            lost_at = {time for time, each in undone if finds_by(each.path)}
            yield from ((each, [child]) for time, each in undone if time not in lost_at or finds_by(each.path))

    def _remaining_edits(self, key: _ObjectKey, child: _Child) -> Iterator[_RemainingEdit]:
        last_undoing = self._last_undoing.get(key, 0)
        for edit in live_hand_edits(child.metadata, self._policy.people):
            # managedFields round their times down. They have none for a scale, so there its warning has to tell.
            scales = (row.last for row in self._ownerless.get(key, ()) if row.field == render(REPLICAS))
            if made := edit.time.timestamp() + 1 if edit.time else max(scales, default=0):
                has_outlived = edit.has_outlived_a_write or last_undoing >= made
                yield _RemainingEdit(child, made, has_outlived, list(self._shown_by(child, edit)))
        for row in self._ownerless.get(key, ()):
            if (evidence := _fate_since(row, child)) and evidence.fate is Fate.LASTS:
                # An operator that does not even put back a missing field leaves a changed one too.
                both = list(dict.fromkeys([evidence, evidence._replace(guard="changes")]))
                yield _RemainingEdit(child, row.last, _written_by(row.owner, child) > timestamp(row.last), both)

    def _shown_by(self, child: _Child, edit: HandEdit) -> Iterator[Evidence]:
        """managedFields do not say whether a field was changed or added, so this goes by what else is known."""
        where = (child.parent, child.resource, child.namespace, frozenset([edit.operator.manager]))
        for path in dict.fromkeys(_whole(edit, path) for path in edit.paths):
            if path_of(render(path)) is None or not is_literal(edit.operator.manager):
                continue
            known = self._guards.get((child.resource, child.namespace, render(path)), set())
            if not known and is_item(path[-1]):
                known = {"additions"}
            elif not known and any(entry.reaches(path) for entry in self._type(child.parent, child.resource).entries):
                known = {"changes"}
            # An operator that leaves a changed key alone leaves an added one too, so that is the safe guess.
            for guard in sorted(known) or (["additions"] if is_map_key(path) else GUARDS):
                yield Evidence(Fate.LASTS, *where, guard, path, is_guard_known=len(known) == 1)

    def _weighed(self, edit: _RemainingEdit, now: float) -> Lookups[list[Evidence]]:
        child, child_type = edit.child, self._type(edit.child.parent, edit.child.resource)
        evidence = [narrowed for each in edit.evidence for narrowed in child_type.narrowed(each, [child.role])]
        if edit.has_outlived_a_write or not evidence:
            return evidence
        if now - edit.made < FRESH_SECONDS:
            return []
        lineage = yield from read_lineage(child.metadata, child.namespace, needs_body=lambda _: True)
        if any(may_be_stopped(self._policy, owner) for owner in lineage):
            return []
        if lineage and all(owner.body is not None for owner in lineage):
            # Some children are never rewritten. A later write to a sibling or to the status shows a reconcile.
            entries = lineage[0].metadata.managed_fields or []
            by_programs = (each for each in entries if not is_persons(each, entries, self._policy.people))
            statuses = (seconds_of(each.time) for each in by_programs if each.subresource == "status")
            if max(self._last_write[child.parent_uid], now - LONG_SECONDS, *statuses) >= edit.made:
                return evidence
        is_at_work = self._at_work.get(child.parent, 0) >= edit.made
        return [each._replace(is_proven=False) for each in evidence if is_at_work]


def _ownerless_edits(rows: list[Row]) -> dict[_ObjectKey, list[Row]]:
    """The warnings of edits that an observe rule can miss: a removal leaves no owner, and nor does a scale to zero."""
    found: dict[_ObjectKey, list[Row]] = {}
    denials = [row for row in rows if row.outcome == Outcome.DENIED]
    for row in (row for row in rows if row.outcome not in (Outcome.UNDONE, Outcome.OVERWRITTEN)):
        is_scale = row.field == render(REPLICAS) and "changes" in row.guards
        # A write that was denied for another field changed nothing.
        alike = (each for each in denials if (each.user, each.namespace) == (row.user, row.namespace))
        if (REMOVALS in row.guards or is_scale) and not any(
            each.resource == row.resource and each.first <= row.last and row.first <= each.last for each in alike
        ):
            for each in row.objects:
                found.setdefault((row.resource, each.namespace, each.name), []).append(row)
    return found


def _fate_since(row: Row, child: _Child) -> Evidence | None:
    """The field's owner has set it again since the warning, or nobody has."""
    entries = [entry for entry in child.metadata.managed_fields or () if entry.subresource != "status"]
    is_operators = is_literal(row.owner) and any(e.manager == row.owner and e.reaches(REFERENCES) for e in entries)
    if (path := path_of(row.field)) is None or not is_operators or child.created > row.last:
        return None
    pattern = parse_pattern(row.field)
    holders = {entry.manager for entry in entries if any(map(pattern.covers, sets.leaves(entry.fields)))}
    guard = REMOVALS if REMOVALS in row.guards else "changes"
    edit = (child.parent, row.resource, row.namespace, frozenset([row.owner]), guard, path)
    if row.owner in holders and _written_by(row.owner, child) >= timestamp(row.first):
        return Evidence(Fate.UNDONE, *edit)
    return None if holders else Evidence(Fate.LASTS, *edit)


def _written_by(manager: str, child: _Child) -> str:
    entries = (each for each in child.metadata.managed_fields or () if each.manager == manager)
    return max((each.time or "" for each in entries if not each.subresource), default="")


def _whole(edit: HandEdit, path: Path) -> Path:
    """A list item that the person added is one edit. A Secret stores `stringData` as `data`."""
    items = (path[: index + 1] for index, step in enumerate(path) if is_item(step))
    own = (item for item in items if sets.contains(edit.entry.fields, item) and not edit.operator.reaches(item))
    whole = next(own, path)
    return ("f:data", *whole[1:]) if whole[0] == "f:stringData" else whole

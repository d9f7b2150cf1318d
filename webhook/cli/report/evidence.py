"""What became of hand edits of operators' children. Findings show the undone ones, and managedFields the others."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from webhook.admission.findings import Outcome
from webhook.admission.lookups import Lookups
from webhook.admission.manager_names import CONTROL_PLANE, is_named_after
from webhook.admission.review import Metadata, followed_owners, metadata_of
from webhook.cli.hand_edits import HandEdit, live_hand_edits
from webhook.cli.report.edit_kinds import is_map_key, looks_like_a_pause, path_of
from webhook.cli.report.rule_text import is_literal
from webhook.cli.report.unlike_children import UnlikeChildren
from webhook.cli.session import Scope, Session
from webhook.fields import sets
from webhook.fields.entries import Entry
from webhook.fields.paths import Path, is_item, render
from webhook.fields.patterns import parse_pattern
from webhook.policy.exemptions import CONTROL_PLANE_USERS
from webhook.policy.operators import SHIPPED, Fate
from webhook.policy.parents import group_of
from webhook.policy.resources import qualified
from webhook.policy.rules import Policy
from webhook.protect.lineage import Owner, read_lineage
from webhook.protect.parents import holds
from webhook.state.findings import REMOVALS, Row
from webhook.state.objects import timestamp

LONG_SECONDS = 12 * 3600
"""An operator built on controller-runtime looks at every object at least once in 11 hours."""
FRESH_SECONDS = 30
"""An operator may not have got round to an edit as young as this."""
MAX_SIBLINGS = 50
GUARDS = ("changes", "additions")


class Evidence(NamedTuple):
    fate: Fate
    parent: str
    """As `Kind.group`."""
    resource: str
    namespace: str
    managers: frozenset[str]
    guard: str
    path: Path
    is_typical: bool = True
    """False if it tells of this one field alone."""
    is_guard_known: bool = True
    is_proven: bool = True
    """False for an edit that is merely still there, or may last on other children. It only speaks against a denial."""

    @property
    def rule_guard(self) -> str:
        return "changes" if self.guard == REMOVALS else self.guard


def undone_edits(rows: Sequence[Row]) -> Iterator[Evidence]:
    operators = {(row.user, parent) for row in rows if row.manager in row.makers for parent in row.parents}
    for row in rows:
        managers = frozenset(filter(is_literal, {*row.makers, row.manager}))
        if not managers or (path := path_of(row.field)) is None:
            continue
        for parent in row.parents:
            # Another program that minds one annotation says nothing of what the operator does to the others.
            is_operator = (
                (row.user, parent) in operators
                or any(is_named_after(maker, [row.user]) for maker in row.makers)
                or not (row.manager or row.user in CONTROL_PLANE_USERS)
            )
            # Earlier releases did not store whether the field had been changed or added.
            is_known = bool(row.guards)
            for guard in row.guards or GUARDS:
                where = (parent, row.resource, row.namespace)
                yield Evidence(Fate.UNDONE, *where, managers, guard, path, is_operator and is_known, is_known)


class _EditedChild(NamedTuple):
    parent: str
    resource: str
    namespace: str
    metadata: Metadata
    edits: list[HandEdit]


async def read_lasting_edits(session: Session, namespace: str, policy: Policy, rows: list[Row]) -> list[Evidence]:
    """An operator's own write makes no call, so the server never sees an edit outlive one."""
    children: list[_EditedChild] = []
    siblings: dict[tuple[str, str], list[Entry]] = {}
    removals: dict[tuple[str, str, str], list[Row]] = {}
    denials = [row for row in rows if row.outcome == Outcome.DENIED]
    for row in (row for row in rows if REMOVALS in row.guards):
        # A write that was denied for another field removed nothing.
        alike = (each for each in denials if (each.user, each.namespace) == (row.user, row.namespace))
        if not any(each.resource == row.resource and each.first <= row.last <= each.last for each in alike):
            removals.setdefault((row.resource, row.namespace, row.name), []).append(row)
    found: list[Evidence] = []
    unlike = UnlikeChildren(rows)
    async for resource, obj in session.select(Scope([], namespace, all_namespaces=not namespace)):
        if not obj["metadata"].get("ownerReferences"):
            continue
        metadata = metadata_of(obj)
        reference = followed_owners(metadata)[0]
        parent = qualified(reference.kind, group_of(reference.api_version))
        if len(known := siblings.setdefault((parent, resource.name), [])) < MAX_SIBLINGS:
            known += [entry for entry in metadata.managed_fields or () if holds(entry, reference)]
        unlike.add((parent, resource.name), obj["metadata"].get("namespace", ""), metadata, reference)
        for row in removals.get((resource.name, obj["metadata"].get("namespace", ""), metadata.name), ()):
            found += _fate_of_removal(row, parent, metadata)
        if not metadata.deletion_timestamp and (edits := live_hand_edits(metadata, policy.people)):
            children.append(_EditedChild(parent, resource.name, obj["metadata"].get("namespace", ""), metadata, edits))

    for each in (*undone_edits([row for row in rows if row.outcome == Outcome.UNDONE]), *found):
        if each.fate is Fate.UNDONE and each.path[0] == "f:metadata" and unlike.exist_in((each.parent, each.resource)):
            found.append(each._replace(fate=Fate.LASTS, is_proven=False))

    guards: dict[tuple[str, str, str], set[str]] = {}
    undoings: dict[tuple[str, str, str], float] = {}
    for row in (by_age := sorted(rows, key=lambda row: row.last)):
        guards.setdefault((row.resource, row.namespace, row.field), set()).update(set(row.guards) & set(GUARDS))
        if row.outcome == Outcome.UNDONE and row.manager not in CONTROL_PLANE:
            undoings[row.resource, row.namespace, row.name] = row.last
    # An operator that undoes edits elsewhere is at work, also if it never has cause to rewrite some child.
    at_work = {parent: row.last for row in by_age if row.outcome == Outcome.UNDONE for parent in row.parents}
    for child in children:
        last_undoing = undoings.get((child.resource, child.namespace, child.metadata.name), 0)
        for edit in child.edits:
            evidence = _evidence(child, edit, guards, siblings[child.parent, child.resource])
            made = edit.time.timestamp() if edit.time else 0
            if await _has_lasted(session, policy, child, edit, last_undoing):
                found += evidence
            elif made and made < at_work.get(child.parent, 0) and session.client.clock.now() - made > FRESH_SECONDS:
                found += (each._replace(is_proven=False) for each in evidence)
    return found


def _fate_of_removal(row: Row, parent: str, child: Metadata) -> Iterator[Evidence]:
    """If the field's owner has written since the warning, it has either set the field again or done without it."""
    entries = [entry for entry in child.managed_fields or () if not entry.subresource]
    own = [entry for entry in entries if entry.manager == row.owner]
    written, removed = max((entry.time or "" for entry in own), default=""), timestamp(row.last)
    if (path := path_of(row.field)) is None or not is_literal(row.owner):
        return
    pattern = parse_pattern(row.field)
    holders = [entry for entry in entries if any(map(pattern.covers, sets.leaves(entry.fields)))]
    where = (parent, row.resource, row.namespace, frozenset([row.owner]), REMOVALS, path)
    if written >= removed and any(entry in own for entry in holders):
        yield Evidence(Fate.UNDONE, *where)
    elif written > removed and not holders:
        yield Evidence(Fate.LASTS, *where)


async def _has_lasted(
    session: Session, policy: Policy, child: _EditedChild, edit: HandEdit, last_undoing: float
) -> bool:
    if edit.time is None:
        return False
    # A write that only removes another edit leaves no time in managedFields, whose times are rounded down.
    if edit.has_outlived_a_write or last_undoing >= edit.time.timestamp() + 1:
        return True
    if session.client.clock.now() - edit.time.timestamp() < LONG_SECONDS:
        return False
    return all(await session.resolver.run(_are_at_work(policy, child)))


def _are_at_work(policy: Policy, child: _EditedChild) -> Lookups[list[bool]]:
    """For each ancestor. Any edit lasts while its operator is paused, so its age then proves nothing."""
    lineage = yield from read_lineage(child.metadata, child.namespace, needs_body=lambda _: True)
    return [owner.body is not None and not _may_be_paused(policy, owner) for owner in lineage]


def _may_be_paused(policy: Policy, owner: Owner) -> bool:
    body = owner.body or {}
    marks = [
        mark for rule in policy.protect for mark in (*rule.paused_when, *rule.operators.pause_marks(owner.resource))
    ]
    spec = body.get("spec")
    values = {**(owner.metadata.labels or {}), **(owner.metadata.annotations or {})}
    values |= spec if isinstance(spec, dict) else {}
    return any(mark.is_set_on(body) for mark in (*marks, *SHIPPED.pause_marks(owner.resource))) or any(
        value and looks_like_a_pause(f'"{key}"') for key, value in values.items()
    )


def _evidence(
    child: _EditedChild, edit: HandEdit, guards: Mapping[tuple[str, str, str], set[str]], siblings: list[Entry]
) -> Iterator[Evidence]:
    """managedFields do not say whether a field was changed or added, so this goes by what else is known."""
    where = (child.parent, child.resource, child.namespace, frozenset([edit.operator.manager]))
    for path in dict.fromkeys(_whole(edit, path) for path in edit.paths):
        if path_of(render(path)) is None or not is_literal(edit.operator.manager):
            continue
        known = guards.get((child.resource, child.namespace, render(path)), set())
        if is_item(path[-1]):
            known = {"additions"}
        elif not known and any(entry.reaches(path) for entry in siblings):
            known = {"changes"}
        # An operator that leaves a changed key alone leaves an added one too, so that is the safe guess.
        for guard in sorted(known) or (["additions"] if is_map_key(path) else GUARDS):
            yield Evidence(Fate.LASTS, *where, guard, path, is_guard_known=len(known) == 1)


def _whole(edit: HandEdit, path: Path) -> Path:
    """A list item that the person added is one edit. A Secret stores `stringData` as `data`."""
    items = (path[: index + 1] for index, step in enumerate(path) if is_item(step))
    own = (item for item in items if sets.contains(edit.entry.fields, item) and not edit.operator.reaches(item))
    whole = next(own, path)
    return ("f:data", *whole[1:]) if whole[0] == "f:stringData" else whole

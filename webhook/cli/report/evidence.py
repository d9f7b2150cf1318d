"""What became of one hand edit of an operator's child."""

from collections.abc import Iterator
from typing import NamedTuple

from webhook.admission.findings import Outcome
from webhook.admission.manager_names import is_named_after
from webhook.cli.report.edit_kinds import path_of
from webhook.cli.report.rule_text import is_literal
from webhook.fields.paths import Path
from webhook.policy.exemptions import CONTROL_PLANE_USERS
from webhook.policy.operators import Fate
from webhook.state.findings import REMOVALS, Row, RowKey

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
    """False for an edit that is merely still there. It only speaks against a denial."""
    names: tuple[str, ...] = ()
    """The children that it tells of, as for `whenName`. Empty for all of this resource."""
    spared: tuple[Path, ...] = ()
    """Other keys of its map, which it does not tell of."""
    spares_removals: bool = False
    """It tells of changes to its map's keys, but not of removing one."""
    row: RowKey | None = None
    """The finding that shows it, if one does."""

    @property
    def rule_guard(self) -> str:
        return "changes" if self.guard == REMOVALS else self.guard


def undone_edits(rows: list[Row]) -> Iterator[tuple[Row, Evidence]]:
    rows = [row for row in rows if row.outcome == Outcome.UNDONE]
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
            # An edit that went only after a long time had outlived reconciles, and fell to a change of the parent.
            fate = Fate.REPLACED if row.late else Fate.UNDONE
            for guard in row.guards or GUARDS:
                edit = (parent, row.resource, row.namespace, managers, guard, path)
                yield row, Evidence(fate, *edit, is_operator and is_known, is_known, row=row.key)

"""What a check has found under one rule, before the pipeline makes a finding of it."""

import shlex
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import msgspec

from webhook.admission.findings import Action, Conflict, Edit, GiveBack
from webhook.admission.review import Review
from webhook.fields.entries import Entry
from webhook.fields.paths import Path
from webhook.policy.protect import ProtectRule

FIELDS = "{fields}"
"""In a message, it stands for the fields that are left when the pipeline ends."""


class Violation(msgspec.Struct, frozen=True):
    rule: ProtectRule
    owner: str
    conflicts: Sequence[Conflict]
    action: Action
    guard: str
    notes: tuple[str, ...] = ()
    advice: str = ""
    """In place of the preset's."""
    instead_of_deleting: str = ""
    ways: tuple[str, ...] = ()
    """Ways forward, after the advice."""
    released_with: str = ""
    """The arguments of `fieldguard release` that select all that was deployed together with this object."""
    is_sure: bool = True
    message: str = ""
    """This and `forecast` are as in a finding."""
    forecast: str = ""
    edit: Callable[[Sequence[Conflict]], Edit] = GiveBack
    """Makes the edit from the conflicts that are left."""
    only_warns: str = ""
    """Why a rule that enforces acts as under `warn`."""
    never_stops: bool = False
    """Where the write would be stopped, it passes with a finding."""

    @staticmethod
    def of(rule: ProtectRule, conflicts: Sequence[Conflict], guard: str = "changes") -> "Violation":
        action = Action.DENY if guard == "deletes" or rule.action == "deny" else Action.REVERT
        return Violation(rule, conflicts[0].entry.manager, conflicts, action, guard)

    @staticmethod
    def at(rule: ProtectRule, entry: Entry, paths: Iterable[Path], guard: str = "changes") -> "Violation":
        """For values that the entry need not own."""
        return Violation.of(rule, [Conflict(entry, path, path) for path in paths], guard)

    @staticmethod
    def on_object(rule: ProtectRule, entry: Entry, guard: str = "deletes") -> "Violation":
        return Violation(rule, entry.manager, [Conflict(entry, (), None)], Action.DENY, guard)

    @property
    def stops(self) -> bool:
        return self.action in (Action.DENY, Action.REVERT)

    @property
    def is_about_values(self) -> bool:
        """It would stop a change to some fields, so it matters what the tool makes of each."""
        return self.stops and self.guard != "deletes"

    def release_command(self, review: Review) -> str:
        objects = self.released_with or review.as_arguments
        return f"fieldguard release --manager {shlex.quote(self.owner)} {objects} --apply"

    def but(self, **changes: Any) -> "Violation":
        return msgspec.structs.replace(self, **changes)

    def noting(self, note: str) -> "Violation":
        return self.but(notes=(*self.notes, note))

    def suggesting(self, way: str) -> "Violation":
        return self.but(ways=(*self.ways, way))

    def passing(self, action: Action, why: str) -> "Violation":
        """The write passes, with a warning and a record."""
        return self.but(action=action, notes=(why,)) if self.stops else self

    def doubting(self, *notes: str) -> "Violation":
        """The write passes, with a warning that it may not last."""
        return self.but(action=Action.WARN, notes=notes, is_sure=False) if self.stops else self

    def freed(self, is_vouched: bool, why: str) -> list["Violation"]:
        """For a write that the tool would leave alone. It is recorded unless the tool itself says so."""
        return [] if is_vouched else [self.passing(Action.WAIVE, why)]

    def split(self, test: Callable[[Conflict], bool]) -> tuple["Violation", "Violation"]:
        """For the conflicts that meet the test, and for the others."""
        met: list[Conflict] = []
        others: list[Conflict] = []
        for conflict in self.conflicts:
            (met if test(conflict) else others).append(conflict)
        return self.but(conflicts=met), self.but(conflicts=others)

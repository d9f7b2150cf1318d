"""One rule's objection to one write, before it becomes a finding, and the interface for tools that refine it."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import msgspec

from webhook.admission.check import Check
from webhook.admission.findings import Action, Take
from webhook.admission.messages import plain
from webhook.admission.questions import Asking
from webhook.admission.review import Metadata, Review
from webhook.admission.target import Target
from webhook.admission.verdict import Settings
from webhook.policy.protect import ProtectRule
from webhook.policy.scope import Mode


class Objection(msgspec.Struct, frozen=True):
    rule: ProtectRule
    owner: str
    takes: Sequence[Take]
    mode: Mode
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

    @staticmethod
    def of(rule: ProtectRule, takes: Sequence[Take], settings: Settings, guard: str = "changes") -> "Objection":
        action = Action.DENY if guard == "deletes" or rule.action == "deny" else Action.REVERT
        return Objection(rule, takes[0].entry.manager, takes, settings.mode_of(rule), action, guard)

    @property
    def stops(self) -> bool:
        return self.action in (Action.DENY, Action.REVERT)

    @property
    def is_about_values(self) -> bool:
        """It would stop a change to some fields, so it matters what the tool makes of each."""
        return self.stops and self.guard != "deletes"

    def release_command(self, review: Review) -> str:
        objects = self.released_with or review.as_arguments
        return f"fieldguard release --manager {plain(self.owner, 64)} {objects} --apply"

    def but(self, **changes: Any) -> "Objection":
        return msgspec.structs.replace(self, **changes)

    def noting(self, note: str) -> "Objection":
        return self.but(notes=(*self.notes, note))

    def suggesting(self, way: str) -> "Objection":
        return self.but(ways=(*self.ways, way))

    def passing(self, action: Action, why: str) -> "Objection":
        """The write passes, with a warning and a record."""
        return self.but(action=action, notes=(why,)) if self.stops else self

    def doubting(self, *notes: str) -> "Objection":
        """The write passes, with a warning that it may not last."""
        return self.but(action=Action.WARN, notes=notes, is_sure=False) if self.stops else self

    def freed(self, is_vouched: bool, why: str) -> list["Objection"]:
        """For a write that the tool would leave alone. It is recorded unless the tool itself says so."""
        return [] if is_vouched else [self.passing(Action.WAIVE, why)]

    def split(self, test: Callable[[Take], bool]) -> tuple["Objection", "Objection"]:
        """For the takes that meet the test, and for the others."""
        met: list[Take] = []
        others: list[Take] = []
        for take in self.takes:
            (met if test(take) else others).append(take)
        return self.but(takes=met), self.but(takes=others)


class Tool:
    """What a preset needs beyond its data. A module in `webhook.tools` overrides the parts that it needs."""

    checks: Sequence[Check[ProtectRule]] = ()
    marks: Collection[str] = ()
    """The keys of the labels and annotations that count only if the tool wrote them."""

    def manages(self, review: Review, stored: Metadata, rule: ProtectRule, owner: str) -> bool:
        """False for an object that the tool made or marked, and never deploys again."""
        return True

    def screen(self, target: Target, objection: Objection) -> Asking[list[Objection]]:
        """What is left of the objection if the requester is the tool, under an account that `writers` lacks."""
        yield from ()
        return [objection]

    def judge(self, target: Target, objection: Objection) -> Asking[list[Objection]]:
        """What is left of the objection, given what the tool would do about the write."""
        raise NotImplementedError

    def after_override(self, metadata: Metadata) -> list[str]:
        """Advice for this very object, in place of the preset's `afterOverride`."""
        return []

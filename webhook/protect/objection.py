"""One rule's objection to one write, before it becomes a finding, and the interface for tools that refine it."""

from collections.abc import Sequence
from typing import Any

import msgspec

from webhook.admission.check import Check
from webhook.admission.findings import Action, Take
from webhook.admission.questions import Asking
from webhook.admission.review import Metadata, Review
from webhook.admission.target import Target
from webhook.policy.rules import Mode, ProtectRule


class Objection(msgspec.Struct, frozen=True):
    rule: ProtectRule
    owner: str
    takes: Sequence[Take]
    mode: Mode
    action: Action
    notes: tuple[str, ...] = ()
    ways: tuple[str, ...] = ()
    """Ways forward, after the preset's own advice."""
    message: str = ""
    """For a write that passes: the warning."""

    def but(self, **changes: Any) -> "Objection":
        return msgspec.structs.replace(self, **changes)

    def noting(self, note: str) -> "Objection":
        return self.but(notes=(*self.notes, note))

    def suggesting(self, way: str) -> "Objection":
        return self.but(ways=(*self.ways, way))


class Tool:
    """What a preset needs beyond its data. A module in `webhook.tools` overrides the parts that it needs."""

    checks: Sequence[Check[ProtectRule]] = ()

    def judge(self, review: Review, target: Target, objection: Objection) -> Asking[list[Objection]]:
        """What is left of the objection, given what the tool would do about the write."""
        raise NotImplementedError

    def after_override(self, metadata: Metadata) -> list[str]:
        """Advice for this very object, in place of the preset's `afterOverride`."""
        return []

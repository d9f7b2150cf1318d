"""What a check returns: what it found, and the edit that it would make. `webhook.decision` acts on both."""

from collections.abc import Mapping, Sequence
from enum import StrEnum, auto
from typing import NamedTuple

import msgspec

from webhook.admission.review import OwnerReference
from webhook.fields.entries import Entry
from webhook.fields.paths import Path
from webhook.policy.scope import Mode

AT_THE_PARENT = "make the change at its parent"
"""A way forward. The decision puts in the parent's name before anyone reads it."""


class Action(StrEnum):
    """What a finding leads to if its rule enforces."""

    DENY = auto()
    REVERT = auto()
    OVERRIDE = auto()
    WAIVE = auto()
    """The write passes by a way out, such as a suspend or an opt-out."""
    PRESERVE = auto()
    WARN = auto()
    INHERIT = auto()
    RESTORE = auto()
    UNREADABLE = auto()
    REPAIR = auto()
    """The requester did nothing wrong, so it leaves no record."""
    NOTE_UNDOING = auto()
    NOTE_OVERWRITING = auto()


class Outcome(StrEnum):
    """What a finding did lead to. These words are in logs, metrics and the report."""

    DENIED = "denied"
    WOULD_DENY = "would-deny"
    REVERTED = "reverted"
    WOULD_REVERT = "would-revert"
    OVERRIDDEN = "overridden"
    WOULD_OVERRIDE = "would-override"
    WAIVED = "waived"
    WOULD_WAIVE = "would-waive"
    PRESERVED = "preserved"
    WOULD_PRESERVE = "would-preserve"
    WARNED = "warned"
    WOULD_WARN = "would-warn"
    INHERITED = "inherited"
    WOULD_INHERIT = "would-inherit"
    RESTORED = "restored"
    WOULD_RESTORE = "would-restore"
    UNREADABLE = "unreadable"
    UNDONE = "undone"
    OVERWRITTEN = "overwritten"


# For each action: under `enforce`, and under the other modes.
_OUTCOMES = {
    Action.DENY: (Outcome.DENIED, Outcome.WOULD_DENY),
    Action.REVERT: (Outcome.REVERTED, Outcome.WOULD_REVERT),
    Action.OVERRIDE: (Outcome.OVERRIDDEN, Outcome.WOULD_OVERRIDE),
    Action.WAIVE: (Outcome.WAIVED, Outcome.WOULD_WAIVE),
    Action.PRESERVE: (Outcome.PRESERVED, Outcome.WOULD_PRESERVE),
    Action.WARN: (Outcome.WARNED, Outcome.WOULD_WARN),
    Action.INHERIT: (Outcome.INHERITED, Outcome.WOULD_INHERIT),
    Action.RESTORE: (Outcome.RESTORED, Outcome.WOULD_RESTORE),
    Action.UNREADABLE: (Outcome.UNREADABLE, Outcome.UNREADABLE),
    Action.NOTE_UNDOING: (Outcome.UNDONE, Outcome.UNDONE),
    Action.NOTE_OVERWRITING: (Outcome.OVERWRITTEN, Outcome.OVERWRITTEN),
}
ROUTINE_OUTCOMES = frozenset({*_OUTCOMES[Action.INHERIT], *_OUTCOMES[Action.PRESERVE]})
"""Those that stand in nobody's way."""


class Conflict(NamedTuple):
    """One field that a write takes from the manager of `entry`."""

    entry: Entry
    path: Path
    value_path: Path | None
    """Where the value is. None for a map or list of which only the existence was owned."""


class GiveBack(NamedTuple):
    """Put back the values and the ownership of these fields."""

    conflicts: Sequence[Conflict]


class SetOwners(NamedTuple):
    """Store these as the object's managedFields."""

    entries: list[Entry]


class AddMetadata(NamedTuple):
    """Add keys to a map in the object's metadata, such as `labels`."""

    name: str
    values: Mapping[str, str]


class RemoveMetadata(NamedTuple):
    name: str
    keys: Sequence[str]


Edit = GiveBack | SetOwners | AddMetadata | RemoveMetadata


class Observation(NamedTuple):
    """What an observe rule saw, besides the fields and who held them."""

    manager: str
    """The name under which the program wrote. A write that only removes may have none."""
    age: float | None
    """The seconds since the holder last wrote to the object."""
    parents: tuple[str, ...]
    """The kinds of the object's owners, as `Kind.group`."""
    makers: tuple[str, ...]
    """The managers that hold its owner references."""
    added: frozenset[str] = frozenset()
    """The fields that the holder had added, and not changed."""


class Finding(msgspec.Struct, frozen=True):
    rule: str
    mode: Mode
    action: Action
    owner: str
    """The field manager, or for inheritance the ancestor."""
    fields: Sequence[str] = ()
    edit: Edit | None = None
    notes: Sequence[str] = ()
    """What the requester should know besides, such as a look-up that failed."""
    ways: Sequence[str] = ()
    """What to do instead, best first."""
    message: str = ""
    """What the requester reads under `enforce`. Taken fields need none: the decision words those together."""
    forecast: str = ""
    """The same under `warn`."""
    guard: str = "changes"
    is_inheritance: bool = False
    is_routine: bool = False
    """It recurs with every reconcile, so it is counted and gets no Event."""
    forbidden: str = ""
    """The resource of an ancestor that RBAC kept us from reading."""
    borrowed_name: bool = False
    """The requester wrote under a protected manager's name, but is none of the rule's `writers`."""
    observed: Observation | None = None
    is_sure: bool = True
    """False for a warning about an edit that may well last."""
    parent: OwnerReference | None = None
    """The owner through which the rule covers the object, if it goes by one."""
    belonging: str = ""
    """For an owned object, the sentence that names its ancestors."""
    check: str = ""
    """The name of the check that made it. The decision fills this in."""

    @property
    def outcome(self) -> Outcome:
        return _OUTCOMES[self.action][self.mode != "enforce"]

    @property
    def detail(self) -> str:
        return "; ".join(self.notes)

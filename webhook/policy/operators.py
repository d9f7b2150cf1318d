"""What is known of particular operators: the `entries` of the preset `operators`, and of a rule under it."""

import json
from collections.abc import Iterator, Sequence
from enum import StrEnum, auto
from functools import cached_property, lru_cache
from typing import Any, Literal

import msgspec

from webhook.fields.paths import Path, is_item
from webhook.fields.patterns import Pattern, parse_pattern
from webhook.policy.globs import Globs
from webhook.policy.presets import OPERATOR_ENTRIES
from webhook.policy.resources import BUILT_IN

PARENT_NAME = "{parent}"
"""In `whenName`, it stands for the name of the child's parent."""


class Fate(StrEnum):
    """What becomes of a hand edit."""

    UNDONE = auto()
    """The operator undoes it at its next reconcile. It is denied."""
    HARMFUL = auto()
    """It lasts, and the operator trips over it. It is denied."""
    REPLACED = auto()
    """It lasts until the operator replaces the object, as it does when the parent changes."""
    UNSURE = auto()
    """It depends on the value, or on more than a review shows."""
    LASTS = auto()
    ROUTINE = auto()
    """It is an order to the operator, or everyday work."""


class _Data(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename="camel"):
    pass


class FieldTest(_Data, frozen=True):
    field: str
    equals: str | bool | int | None = None
    """None if the field only has to exist."""

    @property
    def is_in_metadata(self) -> bool:
        return parse_pattern(self.field).steps[:1] == ("f:metadata",)

    def is_set_on(self, obj: dict[str, Any]) -> bool:
        """`true` and `"true"` are alike here: an annotation holds only text, and YAML makes the two easy to mix up."""
        values = parse_pattern(self.field).values_in(obj)
        if self.equals is None:
            return any(value is not None for value in values)
        return _as_text(self.equals) in (_as_text(value) for value in values if isinstance(value, str | int))


class PauseMark(FieldTest, frozen=True):
    resources: Globs | None = None
    """Where the mark counts. Default: on the entry's parents."""
    operator: str = ""
    is_general: bool = False
    """It counts on kinds of any name, so it does not show that this operator is in the cluster at all."""


def _as_text(value: str | int) -> str:
    return value if isinstance(value, str) else json.dumps(value)


class Edits(_Data, frozen=True):
    """Some hand edits of some children, and their fate. A key that is left out narrows nothing."""

    fate: Fate
    resources: Globs | None = None
    parents: Globs | None = None
    fields: tuple[str, ...] | None = None
    guards: tuple[Literal["changes", "additions", "deletes"], ...] = ("changes", "additions")
    operation: Literal["Apply", "Update"] | None = None
    """How the operator wrote the child. Some leave additions alone only under server-side apply."""
    same_annotation: str = ""
    """Only for a child on which this annotation is as on its parent, such as a Deployment's newest ReplicaSet."""
    when_parent: tuple[FieldTest, ...] = ()
    """Only while all of these hold on the parent."""
    when_labels: dict[str, str] = {}
    """Only for a child with these labels."""
    when_name: Globs | None = None
    """Only for a child with one of these names."""
    whole_items: bool = False
    """Only for a new item in one of the lists that `fields` names, and not for a field added to an existing item."""
    only_removals: bool = False
    """Only for a change that removes the field. Some operators set a missing field, and leave a changed one."""

    @property
    def denies(self) -> bool:
        return self.fate in (Fate.UNDONE, Fate.HARMFUL)

    def is_about(self, operator: "Operator", parent: str, child: str) -> bool:
        return parent in (self.parents or operator.parents) and (not self.resources or child in self.resources)

    def covers(self, guard: str, path: Path, operation: str, is_removal: bool = False) -> bool:
        if self.only_removals and not is_removal:
            return False
        patterns = [pattern for pattern in map(parse_pattern, self.fields or ["."]) if pattern.covers(path)]
        if self.whole_items:
            patterns = [pattern for pattern in patterns if len(path) == len(pattern.steps) + 1 and is_item(path[-1])]
        is_named = bool(patterns)
        return is_named and guard in self.guards and self.operation in (None, operation)


class Operator(_Data, frozen=True):
    name: str
    parents: Globs
    source: str = ""
    """The version that was run, or the source code that was read."""
    managers: Globs = Globs(["*"])
    """The names under which it writes. Its `edits` say nothing of another program's fields."""
    paused_when: tuple[PauseMark, ...] = ()
    edits: tuple[Edits, ...] = ()
    """The first that fits an edit decides."""


def read_entries(entries: object) -> tuple[Operator, ...]:
    return msgspec.convert(entries, tuple[Operator, ...], dec_hook=lambda _, names: Globs(names))


OPERATORS = read_entries(OPERATOR_ENTRIES)


class Descriptions:
    """The entries that a rule goes by: its own, and then the shipped ones."""

    def __init__(self, own: Sequence[Operator] = ()) -> None:
        self.own = tuple(own)
        self.entries = (*own, *OPERATORS)
        self.is_read_whole = lru_cache(maxsize=256)(self._is_read_whole)
        self.pause_marks = lru_cache(maxsize=256)(self._pause_marks)

    def edits(self, parent: str, child: str, manager: str) -> Iterator[tuple[Operator, Edits]]:
        """What is known of this manager's fields on such a child of such a parent. Both are given as plural.group."""
        for operator in self.entries:
            if parent in operator.parents and manager in operator.managers:
                for edits in operator.edits:
                    if edits.is_about(operator, parent, child):
                        yield operator, edits

    def _all_edits(self) -> Iterator[tuple[Globs, Edits]]:
        """Each with the parents that it is about."""
        return ((edits.parents or operator.parents, edits) for operator in self.entries for edits in operator.edits)

    def _is_read_whole(self, parent: str) -> bool:
        """Whether the fate of an edit depends on more than this parent's metadata."""
        return any(edits.when_parent and parent in parents for parents, edits in self._all_edits())

    @cached_property
    def fields(self) -> tuple[Pattern, ...]:
        return tuple({parse_pattern(field) for _, edits in self._all_edits() for field in edits.fields or ()})

    @cached_property
    def parents_minding_metadata(self) -> tuple[str, ...]:
        """The parents on whose children an added label or annotation may not last."""
        return tuple(
            dict.fromkeys(
                parent
                for parents, edits in self._all_edits()
                if edits.fate not in (Fate.LASTS, Fate.ROUTINE)
                and "additions" in edits.guards
                and any(parse_pattern(field).overlaps(("f:metadata",)) for field in edits.fields or ["."])
                for parent in parents.patterns
            )
        )

    def _pause_marks(self, resource: str) -> tuple[PauseMark, ...]:
        """The marks that pause an object of this plural.group. A general one counts only for a kind with no entry."""
        own = [operator for operator in self.own if resource in operator.parents]
        shipped = [operator for operator in OPERATORS if resource in operator.parents]
        particular = [operator for operator in shipped if not operator.parents.matches_all]
        general = [] if particular or resource in BUILT_IN else shipped
        return tuple(
            msgspec.structs.replace(mark, operator=operator.name, is_general=operator in general)
            for operator in (*own, *particular, *general)
            for mark in operator.paused_when
            if resource in (mark.resources or operator.parents)
        )

    @cached_property
    def built_in_children(self) -> dict[str, Globs]:
        """For each built-in parent resource, the child resources that the preset covers."""
        children: dict[str, list[str]] = {}
        for parents, edits in self._all_edits():
            for parent in sorted(parents.exact & BUILT_IN):
                children.setdefault(parent, []).extend(edits.resources.patterns if edits.resources else ())
        return {parent: Globs(names) for parent, names in children.items()}


SHIPPED = Descriptions()

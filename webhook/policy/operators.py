"""What is known of particular operators: the `entries` of the preset `operators` in `presets.yaml`."""

import json
from collections.abc import Iterator
from enum import StrEnum, auto
from functools import cache, lru_cache
from typing import Any, Literal

import msgspec

from webhook.fields.paths import ANNOTATIONS, Path
from webhook.fields.patterns import Pattern, parse_pattern
from webhook.policy.globs import Globs
from webhook.policy.presets import OPERATOR_ENTRIES
from webhook.policy.resources import BUILT_IN

_pattern = cache(parse_pattern)


class Fate(StrEnum):
    """What becomes of a hand edit."""

    UNDONE = auto()
    """The operator undoes it at its next reconcile, or trips over it. Only this leads to a denial."""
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
        return _pattern(self.field).steps[:1] == ("f:metadata",)

    def is_set_on(self, obj: dict[str, Any]) -> bool:
        """`true` and `"true"` are alike here: an annotation holds only text, and YAML makes the two easy to mix up."""
        values = _pattern(self.field).values_in(obj)
        if self.equals is None:
            return any(value is not None for value in values)
        return _as_text(self.equals) in (_as_text(value) for value in values if isinstance(value, str | int))


class PauseMark(FieldTest, frozen=True):
    resources: Globs | None = None
    """Where the mark counts. Default: on the entry's parents."""
    operator: str = ""
    is_general: bool = False
    """It counts on kinds of any name, so it does not show that this operator is in the cluster at all."""

    def command(self, parent: str) -> str:
        """Sets the mark. `parent` is the object as kubectl names it, such as `kafkas.kafka.strimzi.io/main -n shop`."""
        path = _pattern(self.field).field_prefix
        if path[:2] == ANNOTATIONS:
            return f"kubectl annotate {parent} --overwrite {path[2][2:]}={self.equals or 'true'}"
        patch: Any = self.equals
        for step in reversed(path):
            patch = {step[2:]: patch}
        return f"kubectl patch {parent} --type=merge -p '{json.dumps(patch)}'"

    def how(self, parent: str) -> str:
        """A sentence on how to pause."""
        aim = f"If {self.operator} manages it, pause that" if self.is_general else f"Pause {self.operator}"
        return f"{aim} with `{self.command(parent)}`."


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

    def covers(self, guard: str, path: Path, operation: str) -> bool:
        is_named = self.fields is None or any(_pattern(field).covers(path) for field in self.fields)
        return is_named and guard in self.guards and self.operation in (None, operation)


class Operator(_Data, frozen=True):
    name: str
    parents: Globs
    source: str
    """The version that was run, or the source code that was read."""
    managers: Globs = Globs(["*"])
    """The names under which it writes. Its `edits` say nothing of another program's fields."""
    paused_when: tuple[PauseMark, ...] = ()
    edits: tuple[Edits, ...] = ()
    """The first that fits an edit decides."""


OPERATORS = msgspec.convert(OPERATOR_ENTRIES, tuple[Operator, ...], dec_hook=lambda _, names: Globs(names))


def described_edits(parent: str, child: str, manager: str) -> Iterator[tuple[Operator, Edits]]:
    """What is known of this manager's fields on such a child of such a parent. Both are given as plural.group."""
    for operator in OPERATORS:
        if parent in operator.parents and manager in operator.managers:
            for edits in operator.edits:
                if parent in (edits.parents or operator.parents) and (not edits.resources or child in edits.resources):
                    yield operator, edits


@lru_cache(maxsize=256)
def is_read_whole(parent: str) -> bool:
    """Whether the fate of an edit depends on more than this parent's metadata."""
    return any(each.when_parent and parent in (each.parents or one.parents) for one in OPERATORS for each in one.edits)


@cache
def described_fields() -> tuple[Pattern, ...]:
    return tuple({_pattern(field) for each in OPERATORS for edits in each.edits for field in edits.fields or ()})


@cache
def parents_minding_metadata() -> tuple[str, ...]:
    """The parents on whose children an added label or annotation may not last."""
    return tuple(
        dict.fromkeys(
            parent
            for operator in OPERATORS
            for edits in operator.edits
            if edits.fate not in (Fate.LASTS, Fate.ROUTINE)
            and "additions" in edits.guards
            and any(_pattern(field).overlaps(("f:metadata",)) for field in edits.fields or ["."])
            for parent in (edits.parents or operator.parents).patterns
        )
    )


@lru_cache(maxsize=256)
def pause_marks(resource: str) -> tuple[PauseMark, ...]:
    """The marks that pause an object of this plural.group. A general one counts only for a kind with no entry."""
    entries = [operator for operator in OPERATORS if resource in operator.parents]
    own = [operator for operator in entries if not operator.parents.matches_all]
    return tuple(
        msgspec.structs.replace(mark, operator=operator.name, is_general=not own)
        for operator in own or (() if resource in BUILT_IN else entries)
        for mark in operator.paused_when
        if resource in (mark.resources or operator.parents)
    )


@cache
def built_in_children() -> dict[str, tuple[str, ...]]:
    """For each built-in parent resource, the child resources that the preset covers."""
    children: dict[str, dict[str, None]] = {}
    for operator in OPERATORS:
        for edits in operator.edits:
            for parent in sorted((edits.parents or operator.parents).exact & BUILT_IN):
                children.setdefault(parent, {}).update(
                    dict.fromkeys(edits.resources.patterns if edits.resources else ())
                )
    return {parent: tuple(names) for parent, names in children.items()}

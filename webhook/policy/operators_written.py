"""A description of an operator, as people write it under `entries`. `operators.py` holds the compiled form."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import StrictBool, StrictInt, ValidationInfo, field_validator, model_validator

from webhook.fields.patterns import parse_pattern
from webhook.policy.globs import Globs
from webhook.policy.operators import Fate
from webhook.policy.resources import BUILT_IN
from webhook.policy.sections import FieldPath, Guard, LabelKey, LabelValue, Many, Name, Resource, Section, any_case

_FATES = tuple(fate.value for fate in Fate)
if TYPE_CHECKING:
    FateName = str
else:
    FateName = Literal[_FATES]


class PausedWhen(Section):
    field: FieldPath
    equals: StrictBool | StrictInt | str | None = None
    """Left out, the field only has to exist."""

    @field_validator("field")
    @classmethod
    def _is_one_field(cls, text: str) -> str:
        if text == ".":
            raise ValueError("name one field, such as .spec.paused: the whole object always exists")
        return text

    @field_validator("equals", mode="before")
    @classmethod
    def _is_one_value(cls, value: object) -> object:
        if not isinstance(value, str | int | None):
            raise ValueError("equals takes a text, a whole number, true or false")
        return value


class _Narrowing(Section):
    @field_validator("parents", "resources", "fields", "guards", "managers", "when_name", check_fields=False)
    @classmethod
    def _is_not_empty(cls, names: list[str] | None) -> list[str] | None:
        if names == []:
            raise ValueError("an empty list would match nothing: name at least one")
        return names


class EntryPause(PausedWhen, _Narrowing):
    resources: Many[Resource] | None = None
    """Where the mark counts. Default: on the entry's parents."""

    @field_validator("equals")
    @classmethod
    def _has_its_type(cls, value: bool | int | str | None, info: ValidationInfo) -> bool | int | str | None:
        """A policy's values are read as text, and the command that pauses must send `true` without quotes."""
        is_text = parse_pattern(info.data.get("field", ".")).steps[:1] == ("f:metadata",)
        if is_text or not isinstance(value, str):
            return value
        return int(value) if value.isdecimal() else {"true": True, "false": False}.get(value.lower(), value)

    @model_validator(mode="after")
    def _can_be_set(self) -> Self:
        """A denial prints the command that sets the mark."""
        pattern = parse_pattern(self.field)
        if pattern.field_prefix != pattern.steps:
            raise ValueError("a pause mark cannot lie in a list: use the rule's own pausedWhen for that")
        if self.equals is None and pattern.steps[:2] != ("f:metadata", "f:annotations"):
            raise ValueError("a pause mark that is no annotation needs equals, such as `equals: true`")
        return self


class EntryEdits(_Narrowing):
    fate: Annotated[FateName, any_case(*_FATES)]
    """undone and harmful are denied. replaced and unsure get a warning. lasts and routine pass in silence."""
    resources: Many[Resource] | None = None
    """The children, as plural.group. Default: all."""
    parents: Many[Resource] | None = None
    """Default: the entry's."""
    fields: Many[FieldPath] | None = None
    """Default: all."""
    guards: Many[Guard] = ["changes", "additions"]
    operation: Annotated[Literal["Apply", "Update"], any_case("Apply", "Update")] | None = None
    """Only for a child that the operator wrote in this way."""
    same_annotation: Name | None = None
    """Only for a child on which this annotation is as on its parent."""
    when_parent: Many[PausedWhen] = []
    """Only while all of these hold on the parent."""
    when_labels: dict[LabelKey, LabelValue] = {}
    """Only for a child with these labels."""
    when_name: Many[Name] | None = None
    """Only for a child with one of these names. They take globs, and {parent} stands for the parent's name."""
    whole_items: bool = False
    """Only for a new item in one of the lists that fields names, such as a sidecar."""
    only_removals: bool = False
    """Only for a change that removes the field."""

    @model_validator(mode="after")
    def _has_its_guard(self) -> Self:
        if self.whole_items and (not self.fields or "additions" not in self.guards):
            raise ValueError("wholeItems is about additions to a list, so it needs fields and the guard additions")
        if self.only_removals and "changes" not in self.guards:
            raise ValueError("a removal is a change, so onlyRemovals needs the guard changes")
        return self


class OperatorEntry(_Narrowing):
    name: Name
    """What messages call the operator."""
    parents: Many[Resource]
    """The resources whose children it makes, as plural.group."""
    source: str = ""
    """How this is known, such as the version that was run."""
    managers: Many[Name] = ["*"]
    """The field manager names under which it writes."""
    paused_when: Many[EntryPause] = []
    edits: Many[EntryEdits] = []
    """The first that fits an edit decides."""

    @model_validator(mode="after")
    def _can_fit(self) -> Self:
        for edits in self.edits:
            parents = Globs(edits.parents or self.parents)
            if strangers := sorted(name for name in parents.exact if name not in Globs(self.parents)):
                raise ValueError(f"an item of edits names the parent {strangers[0]}: add it to the entry's parents")
            if not edits.resources and (built_in := sorted(parents.exact & BUILT_IN)):
                raise ValueError(f"{built_in[0]} is a built-in parent, so each item of edits for it needs resources")
        return self

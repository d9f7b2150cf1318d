"""A protect rule: as people write it, and compiled for matching."""

from copy import copy
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import StrictBool, StrictInt, field_validator, model_validator

from webhook.fields.paths import Path
from webhook.fields.patterns import Pattern
from webhook.policy import sections
from webhook.policy.globs import Globs
from webhook.policy.operators import PauseMark
from webhook.policy.presets import PRESETS, Companion
from webhook.policy.scope import Mode, Rule, Selector, Subjects, globs_or_all, parsed_paths
from webhook.policy.sections import FieldPath, Guard, LabelSelector, Many, Name, Namespace, Resource, any_case

if TYPE_CHECKING:
    PresetName = str
else:
    PresetName = Literal[tuple(PRESETS)]


class Allow(sections.Subjects):
    managers: Many[Name] = []
    """Field manager names. Any client can claim any name."""
    fields: Many[FieldPath] | None = None
    """What they may take. Default: everything under this rule."""
    namespaces: Many[Namespace] | None = None
    """Default: all, and cluster-scoped objects."""
    resources: Many[Resource] | None = None
    """Default: all."""
    names: Many[Name] | None = None
    """Of the objects. Default: all."""

    @model_validator(mode="after")
    def _names_someone(self) -> Self:
        if not self.model_fields_set & {"users", "groups", "managers"}:
            raise ValueError("an allow entry needs users, groups or managers")
        return self


class PausedWhen(sections.Section):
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


class Protect(sections.Rule):
    preset: Annotated[PresetName, any_case(*PRESETS)] | None = None
    managers: Many[Name] | None = None
    """The field managers whose fields are protected."""
    parents: Many[Resource] | None = None
    """Only objects with an owner of these resources. With no managers, it protects whoever set that reference."""
    writers: sections.Subjects | None = None
    """Who really is that manager. Left out, the manager's name is trusted; under parents alone, every program is."""
    paused_when: Many[PausedWhen] = []
    """While one of these holds on the object or on an ancestor, edits pass and are recorded."""
    action: Annotated[Literal["deny", "revert"], any_case("deny", "revert")] | None = None
    """Default: deny, or the preset's."""
    guards: Many[Guard] = ["changes"]
    """What outsiders may not do: change the manager's fields, add fields to its objects, or delete its objects."""
    message: sections.Message | None = None
    """Ends every denial and warning of the rule, for example with a link to a runbook."""
    resources: Many[Resource] | None = None
    """As plural.group. Default: all."""
    except_resources: Many[Resource] = []
    selector: LabelSelector | None = None
    """On the stored object's labels."""
    fields: Many[FieldPath] | None = None
    """Default: all but .status."""
    except_fields: Many[FieldPath] = []
    allow: Many[Allow] = []
    """Others who may take these fields."""

    @property
    def trusts_programs(self) -> bool:
        return self.writers is None and (self.preset == "operators" or (not self.preset and self.managers is None))

    @model_validator(mode="after")
    def _protects_someone(self) -> Self:
        if self.preset is None and self.managers is None and self.parents is None:
            raise ValueError("a protect rule needs managers, parents or a preset")
        has_writers = self.writers is not None or (self.preset and PRESETS[self.preset].writers)
        if "deletes" in self.guards and not (has_writers or self.trusts_programs):
            raise ValueError("guarding deletes needs writers, as a delete names no manager")
        return self


@dataclass(frozen=True)
class Allowance:
    subjects: Subjects
    managers: Globs
    fields: tuple[Pattern, ...] | None
    namespaces: Globs
    resources: Globs
    names: Globs

    @staticmethod
    def compile(written: Allow) -> "Allowance":
        subjects = Subjects(Globs(written.users), Globs(written.groups))
        objects = map(globs_or_all, (written.namespaces, written.resources, written.names))
        return Allowance(subjects, Globs(written.managers), parsed_paths(written.fields), *objects)

    def reaches(self, resource: str, namespace: str, name: str) -> bool:
        return resource in self.resources and namespace in self.namespaces and name in self.names

    def covers(self, path: Path) -> bool:
        return self.fields is None or any(pattern.covers(path) for pattern in self.fields)


@cache
def _companions(companions: tuple[Companion, ...]) -> tuple[Allowance, ...]:
    return tuple(
        Allowance(
            Subjects(Globs(each.users), Globs()),
            Globs(),
            parsed_paths(each.fields),
            globs_or_all(None),
            globs_or_all(each.resources),
            globs_or_all(each.names),
        )
        for each in companions
    )


class ProtectRule(Rule):
    def __init__(self, written: Protect, default_mode: Mode, fails_closed: bool) -> None:
        super().__init__(written, default_mode, written.resources, written.except_resources)
        preset = PRESETS[written.preset] if written.preset else None
        self.preset = preset
        self.tool = preset.tool if preset else ""
        self.managers = Globs(preset.managers if preset and written.managers is None else written.managers or ())
        self.covers_operators = written.preset == "operators"
        self.parents = None if written.parents is None else Globs(written.parents)
        self.needs_parent = self.covers_operators or self.parents is not None
        self.goes_by_owner = written.managers is None and (self.covers_operators or preset is None)
        """It names no managers. An object's owner references say whose fields it protects."""
        self.paused_when = tuple(PauseMark(each.field, each.equals) for each in written.paused_when)
        self.action = written.action or (preset.action if preset else "deny")
        self.only_through = preset.only_through if preset else None
        self.advice = preset.advice if preset else None
        self.selector = Selector.compile(written.selector)
        self.fields = parsed_paths(written.fields)
        self.except_fields = parsed_paths(written.except_fields) or ()
        self.guards_status = any(pattern.overlaps(("f:status",)) for pattern in self.fields or ())
        self.message = written.message
        guards = frozenset(preset.guards if preset and "guards" not in written.model_fields_set else written.guards)
        # An autoscaler deploys nothing, so there is nothing of its to add to or to delete.
        self.guards = guards & {"changes"} if self.only_through else guards
        self.routine = parsed_paths(preset.routine if preset else ()) or ()
        self.allow = tuple(map(Allowance.compile, written.allow))
        self.companions = _companions(preset.companions if preset else ())
        self.companion_users = Globs(user for each in self.companions for user in each.subjects.users.patterns)
        self.companions_fail_open = bool(self.companions) and fails_closed and self.mode == "enforce"

        preset_writers = preset.writers if preset else None
        added = written.writers or sections.Subjects()
        self.writers = Subjects(Globs([*(preset_writers or ()), *added.users]), Globs(added.groups))
        self.trusts_programs = written.trusts_programs
        """Only a write by hand is an outsider's, so an operator passes under any name and any service account."""
        self.trusts_name = preset_writers is None and written.writers is None and not self.trusts_programs
        self.always_named = preset is not None and preset.always_named

    def widened(self) -> "ProtectRule":
        """With the same managers and writers, for every object and field, and with no exceptions."""
        wide = copy(self)
        wide.resources = wide.namespaces = globs_or_all(None)
        wide.except_resources = wide.except_namespaces = Globs()
        wide.selector, wide.fields, wide.allow, wide.companions = None, None, (), ()
        wide.skips_cluster_scope = False
        return wide

    def protects(self, paths: tuple[Path, ...], is_leaf: bool) -> bool:
        """Whether the rule covers a field, known by any of these paths.

        A leaf may be an atomic map or list, which is taken whole: a pattern that reaches into it protects it.
        """
        if self.except_fields and any(pattern.covers(path) for pattern in self.except_fields for path in paths):
            return False
        if self.fields is None:
            return paths[0][0] != "f:status"
        return any(
            pattern.overlaps(path) if is_leaf else pattern.covers(path) for pattern in self.fields for path in paths
        )

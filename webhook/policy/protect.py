"""A protect rule: as people write it, and compiled for matching."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import model_validator

from webhook.fields.paths import Path
from webhook.fields.patterns import Pattern
from webhook.policy import sections
from webhook.policy.globs import Globs
from webhook.policy.operators import SHIPPED, Descriptions, PauseMark, read_entries
from webhook.policy.operators_written import OperatorEntry, PausedWhen
from webhook.policy.presets import PRESETS, Companion, Protects
from webhook.policy.scope import Mode, Rule, Selector, Subjects, globs_or_all, parsed_paths
from webhook.policy.sections import FieldPath, Guard, LabelSelector, Many, Name, Namespace, Resource, any_case

if TYPE_CHECKING:
    PresetName = str
else:
    PresetName = Literal[tuple(PRESETS)]


class Trusts(Enum):
    """Who counts as a rule's manager. Everyone else is an outsider."""

    WRITERS = auto()
    NAME = auto()
    """Whoever writes under a protected name."""
    PROGRAMS = auto()
    """All but those who write by hand, so an operator passes under any name and any service account."""


class Allow(sections.WrittenSubjects):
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


class Protect(sections.WrittenRule):
    preset: Annotated[PresetName, any_case(*PRESETS)] | None = None
    managers: Many[Name] | None = None
    """The field managers whose fields are protected."""
    parents: Many[Resource] | None = None
    """Only objects with an owner of these resources. With no managers, it protects whoever set that reference."""
    writers: sections.WrittenSubjects | None = None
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
    entries: Many[OperatorEntry] = []
    """Under `preset: operators`: what your own operators do about a hand edit. These come before the shipped ones."""

    @property
    def protects(self) -> Protects:
        if self.preset and self.managers != []:
            return PRESETS[self.preset].protects
        return Protects.OWNER if self.managers is None else Protects.MANAGERS

    @property
    def trusts(self) -> Trusts:
        if self.writers is not None or (self.preset and PRESETS[self.preset].writers is not None):
            return Trusts.WRITERS
        protects = PRESETS[self.preset].protects if self.preset else self.protects
        return Trusts.PROGRAMS if protects.is_about_children else Trusts.NAME

    @model_validator(mode="after")
    def _protects_someone(self) -> Self:
        if self.preset is None and self.managers is None and self.parents is None:
            raise ValueError("a protect rule needs managers, parents or a preset")
        if self.entries and self.protects is not Protects.OPERATORS:
            raise ValueError("entries describe operators, so the rule needs `preset: operators`")
        if "deletes" in self.guards and self.trusts is Trusts.NAME:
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
    def __init__(self, written: Protect, default_mode: Mode) -> None:
        super().__init__(written, default_mode, written.resources, written.except_resources)
        preset = PRESETS[written.preset] if written.preset else None
        self.preset = preset
        self.tool = preset.tool if preset else ""
        self.protects = written.protects
        self.trusts = written.trusts
        self.managers = Globs(preset.managers if preset and written.managers is None else written.managers or ())
        """Empty for a rule that goes by owner references alone."""
        parents = ["*"] if written.parents is None and self.protects is Protects.OPERATORS else written.parents
        self.parents = None if parents is None else Globs(parents)
        """None for a rule that also covers objects with no owner."""
        self.paused_when = tuple(PauseMark(each.field, each.equals) for each in written.paused_when)
        own = read_entries([entry.model_dump(by_alias=True, exclude_none=True) for entry in written.entries])
        self.operators = Descriptions(own) if own else SHIPPED
        self.action = written.action or (preset.action if preset else "deny")
        self.advice = preset.advice if preset else None
        self.selector = Selector.compile(written.selector)
        self.fields = parsed_paths(written.fields)
        self.except_fields = parsed_paths(written.except_fields) or ()
        self.guards_status = any(pattern.overlaps(("f:status",)) for pattern in self.fields or ())
        self.message = written.message
        guards = frozenset(preset.guards if preset and "guards" not in written.model_fields_set else written.guards)
        minds_deletes = self.protects is Protects.OPERATORS and "guards" not in written.model_fields_set
        if minds_deletes and any(edits.denies and "deletes" in edits.guards for each in own for edits in each.edits):
            guards |= {"deletes"}
        self.warns_of_deletes = minds_deletes and "deletes" not in guards
        # An autoscaler deploys nothing, so there is nothing of its to add to or to delete.
        self.guards = guards & {"changes"} if self.protects is Protects.REPLICAS else guards
        names_metadata = any(pattern.steps[:1] == ("f:metadata",) for pattern in self.fields or ())
        # Some operators remove a label that was added to their child.
        may_count = names_metadata or (self.protects is Protects.OPERATORS and self.fields is None)
        self.guards_added_metadata = may_count and "additions" in self.guards
        self.routine = parsed_paths(preset.routine if preset else ()) or ()
        self.allow = tuple(map(Allowance.compile, written.allow))
        self.companions = _companions(preset.companions if preset else ())
        self.companion_users = Globs(user for each in self.companions for user in each.subjects.users.patterns)

        preset_writers = preset.writers if preset else None
        added = written.writers or sections.WrittenSubjects()
        self.writers = Subjects(Globs([*(preset_writers or ()), *added.users]), Globs(added.groups))

    def may_protect(self, manager: str, subresource: str) -> bool:
        """As far as an entry alone can tell. `protect/protected.py` also asks about the object's owners."""
        if self.protects.is_about_children and not self.managers:
            return manager not in self.people.tools
        return manager in self.managers and self.protects.counts(subresource)

    def guards_field(self, paths: tuple[Path, ...], is_leaf: bool) -> bool:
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

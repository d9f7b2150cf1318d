"""The policy compiled for matching: defaults filled in, presets expanded, patterns parsed."""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal

from webhook.fields.paths import Path
from webhook.fields.patterns import Pattern, parse_pattern
from webhook.policy import model
from webhook.policy.globs import Globs
from webhook.policy.markers import ANNOTATION_MARKERS, MARKERS
from webhook.policy.presets import PRESETS, Companion
from webhook.policy.source import Source

Mode = Literal["audit", "warn", "enforce"]

RECORD_MANAGER = "fieldguard-inherit"
"""Its entry in managedFields records what an object inherited. It owns no real field, so no rule protects it."""
BACKFILL_MANAGER = "fieldguard-backfill"
"""Owns a value only between the write that sets it and the write that records it."""


def _globs(patterns: Iterable[str] | None) -> Globs:
    return Globs(["*"] if patterns is None else patterns)


def _patterns(texts: Iterable[str] | None) -> tuple[Pattern, ...] | None:
    return None if texts is None else tuple(map(parse_pattern, texts))


@dataclass(frozen=True)
class Selector:
    requirements: tuple[tuple[str, str, tuple[str, ...]], ...]
    """Key, operator and values."""

    @staticmethod
    def compile(written: model.LabelSelector | None) -> "Selector | None":
        if written is None:
            return None
        requirements: list[tuple[str, str, tuple[str, ...]]] = [
            *((key, "In", (value,)) for key, value in written.match_labels.items()),
            *((each.key, each.operator, tuple(each.values)) for each in written.match_expressions),
        ]
        return Selector(tuple(sorted(requirements))) if requirements else None

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(
            (labels.get(key) in values if values else key in labels) == (operator in ("In", "Exists"))
            for key, operator, values in self.requirements
        )


@dataclass(frozen=True)
class Subjects:
    users: Globs
    groups: Globs

    def include(self, user: str, groups: Iterable[str]) -> bool:
        return user in self.users or self.groups.any_of(groups)


@dataclass(frozen=True)
class Allowance:
    subjects: Subjects
    managers: Globs
    fields: tuple[Pattern, ...] | None
    namespaces: Globs
    resources: Globs
    names: Globs

    @staticmethod
    def compile(written: model.Allow) -> "Allowance":
        subjects = Subjects(Globs(written.users), Globs(written.groups))
        objects = map(_globs, (written.namespaces, written.resources, written.names))
        return Allowance(subjects, Globs(written.managers), _patterns(written.fields), *objects)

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
            _patterns(each.fields),
            _globs(None),
            _globs(each.resources),
            _globs(each.names),
        )
        for each in companions
    )


class Rule:
    def __init__(
        self, written: model.Rule, default_mode: Mode, resources: list[str] | None, excepted: Iterable[str] = ()
    ) -> None:
        self.name = written.name
        self.mode: Mode = written.mode or default_mode
        self.resources = _globs(resources)
        self.except_resources = Globs(excepted)
        self.namespaces = _globs(written.namespaces)
        self.except_namespaces = Globs(written.except_namespaces)
        self.namespace_selector = Selector.compile(written.namespace_selector)
        self.skips_cluster_scope = written.namespaces is not None or self.namespace_selector is not None

    def reaches_resource(self, resource: str) -> bool:
        return resource in self.resources and resource not in self.except_resources

    def reaches(self, resource: str, namespace: str) -> bool:
        """All but the namespace selector, which needs a look-up."""
        if not self.reaches_resource(resource):
            return False
        if not namespace:
            return not self.skips_cluster_scope
        return namespace in self.namespaces and namespace not in self.except_namespaces


class ProtectRule(Rule):
    def __init__(self, written: model.Protect, default_mode: Mode, fails_closed: bool) -> None:
        super().__init__(written, default_mode, written.resources, written.except_resources)
        preset = PRESETS[written.preset] if written.preset else None
        self.preset = preset
        self.tool = preset.tool if preset else ""
        self.managers = Globs(preset.managers if preset and written.managers is None else written.managers or ())
        self.action = written.action or (preset.action if preset else "deny")
        self.only_through = preset.only_through if preset else None
        self.advice = preset.advice if preset else None
        self.selector = Selector.compile(written.selector)
        self.fields = _patterns(written.fields)
        self.except_fields = _patterns(written.except_fields) or ()
        self.guards_status = any(pattern.overlaps(("f:status",)) for pattern in self.fields or ())
        self.message = written.message
        # An autoscaler deploys nothing, so there is nothing of its to add to or to delete.
        self.guards = frozenset(written.guards) & {"changes"} if self.only_through else frozenset(written.guards)
        self.routine = _patterns(preset.routine if preset else ()) or ()
        self.allow = tuple(map(Allowance.compile, written.allow))
        self.companions = _companions(preset.companions if preset else ())
        self.companion_users = Globs(user for each in self.companions for user in each.subjects.users.patterns)
        self.companions_fail_open = bool(self.companions) and fails_closed and self.mode == "enforce"

        preset_writers = preset.writers if preset else None
        added = written.writers or model.Subjects()
        self.writers = Subjects(Globs([*(preset_writers or ()), *added.users]), Globs(added.groups))
        self.trusts_name = preset_writers is None and written.writers is None
        self.always_named = preset is not None and preset.always_named

    def widened(self) -> "ProtectRule":
        """With the same managers and writers, for every object and field, and with no exceptions."""
        wide = copy(self)
        wide.resources = wide.namespaces = _globs(None)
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


@dataclass(frozen=True)
class Keys:
    """The keys of one metadata map that a rule passes on."""

    wanted: Globs
    excepted: Globs
    markers: Globs
    """A glob never matches these."""

    def __contains__(self, key: str) -> bool:
        if key in self.excepted:
            return False
        return key in self.wanted.exact or (key in self.wanted and key not in self.markers)

    def may_overlap(self, other: "Keys") -> bool:
        named = self.wanted.exact | other.wanted.exact
        return bool(self.wanted.wildcards and other.wanted.wildcards) or any(k in self and k in other for k in named)


class InheritRule(Rule):
    def __init__(self, written: model.Inherit, default_mode: Mode) -> None:
        super().__init__(written, default_mode, written.children, written.except_children)
        self.keys = {
            "labels": Keys(Globs(written.labels or ()), Globs(written.except_labels), MARKERS),
            "annotations": Keys(
                Globs(written.annotations or ()), Globs(written.except_annotations), ANNOTATION_MARKERS
            ),
        }
        """By the name of the map in an object's metadata."""
        self.parents = _globs(written.parents)
        # Neither has an owner reference to show it, so a glob never turns these on.
        self.from_namespace = "namespaces" in self.parents.exact
        self.to_claims = "persistentvolumeclaims" in self.resources.exact
        self.required = written.required

    def may_overlap(self, other: "InheritRule") -> bool:
        return any(keys.may_overlap(other.keys[name]) for name, keys in self.keys.items())


class Policy:
    def __init__(self, document: model.Document, source: Source, text: str, digest: str) -> None:
        self.document = document
        self.source = source
        self.text = text
        self.digest = digest
        self.fails_closed = document.failure_policy == "Fail"
        self.exempt = Subjects(Globs(document.exempt.users), Globs(document.exempt.groups))
        self.exempt_namespaces = Globs(document.exempt.namespaces)
        self.protect = tuple(ProtectRule(rule, document.mode, self.fails_closed) for rule in document.protect)
        self.inherit = tuple(InheritRule(rule, document.mode) for rule in document.inherit)
        self.companion_users = Globs(user for rule in self.protect for user in rule.companion_users.patterns)
        self.messages = {rule.name: rule.message for rule in self.protect if rule.message}
        # With these caches, the number of rules does not show in the time that a review takes.
        self.protecting = lru_cache(maxsize=4096)(self._protecting)
        self.inheriting = lru_cache(maxsize=4096)(self._inheriting)

    def guarding(self, guard: str, tool: str | None = None) -> list[ProtectRule]:
        return [rule for rule in self.protect if guard in rule.guards and tool in (None, rule.tool)]

    def _protecting(self, manager: str, subresource: str, resource: str, namespace: str) -> tuple[ProtectRule, ...]:
        """The rules that protect what `manager` set through `subresource`."""
        return tuple(
            rule
            for rule in self.protect
            if manager not in ("", RECORD_MANAGER, BACKFILL_MANAGER)
            and manager in rule.managers
            and rule.only_through in (None, subresource)
            and rule.reaches(resource, namespace)
        )

    def _inheriting(self, resource: str, namespace: str) -> tuple[InheritRule, ...]:
        return tuple(rule for rule in self.inherit if rule.reaches(resource, namespace))

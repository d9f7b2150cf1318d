"""What all kinds of rule share once they are compiled: which objects, and which users."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from webhook.fields.patterns import Pattern, parse_pattern
from webhook.policy import sections
from webhook.policy.exemptions import KUBE_SYSTEM
from webhook.policy.globs import Globs
from webhook.policy.people import BUILT_IN_PEOPLE

Mode = Literal["audit", "warn", "enforce"]


def globs_or_all(patterns: Iterable[str] | None) -> Globs:
    return Globs(["*"] if patterns is None else patterns)


def parsed_paths(texts: Iterable[str] | None) -> tuple[Pattern, ...] | None:
    return None if texts is None else tuple(map(parse_pattern, texts))


@dataclass(frozen=True)
class Selector:
    requirements: tuple[tuple[str, str, tuple[str, ...]], ...]
    """Key, operator and values."""

    @staticmethod
    def compile(written: sections.LabelSelector | None) -> "Selector | None":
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


class Rule:
    def __init__(
        self,
        written: sections.WrittenRule,
        default_mode: Mode,
        resources: list[str] | None,
        excepted: Iterable[str] = (),
    ) -> None:
        self.name = written.name
        self.mode: Mode = written.mode or default_mode
        self.resources = globs_or_all(resources)
        self.except_resources = Globs(excepted)
        self.namespaces = globs_or_all(written.namespaces)
        self.except_namespaces = Globs(written.except_namespaces)
        self.namespace_selector = Selector.compile(written.namespace_selector)
        self.skips_cluster_scope = written.namespaces is not None or self.namespace_selector is not None
        self.people = BUILT_IN_PEOPLE
        """Its policy adds those that it names."""

    @property
    def names_kube_system(self) -> bool:
        return KUBE_SYSTEM in self.namespaces.exact and KUBE_SYSTEM not in self.except_namespaces

    @property
    def names_only_kube_system(self) -> bool:
        return self.namespaces.patterns == (KUBE_SYSTEM,)

    def reaches_resource(self, resource: str) -> bool:
        return resource in self.resources and resource not in self.except_resources

    def reaches(self, resource: str, namespace: str) -> bool:
        """All but the namespace selector, which needs a look-up."""
        if not self.reaches_resource(resource):
            return False
        if not namespace:
            return not self.skips_cluster_scope
        if namespace == KUBE_SYSTEM:
            return self.names_kube_system
        return namespace in self.namespaces and namespace not in self.except_namespaces

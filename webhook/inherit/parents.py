"""Which objects may have parents under a rule, as far as can be told without a look-up."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from webhook.admission.cel import all_of, any_of, any_of_many, literal, literals
from webhook.admission.review import Metadata, metadata_of
from webhook.admission.terms import REQUEST_NAMESPACE
from webhook.admission.verdict import Settings
from webhook.inherit import links
from webhook.policy.exemptions import NEVER_CHILDREN, SYSTEM_NAMESPACES
from webhook.policy.inherit import InheritRule

OPT_OUT = "fieldguard.io/inherit"
MIRROR_POD = "kubernetes.io/config.mirror"

_CLAIM_NAME = "^.+-.+-(0|[1-9][0-9]*)$"
"""A StatefulSet names a claim TEMPLATE-SET-ORDINAL."""
_NOT_IN_A_NAMESPACE = ("bindings", "localsubjectaccessreviews", "namespaces")
"""Their requests name a namespace, but nothing is stored in it."""


class Child(NamedTuple):
    resource: str
    namespace: str
    metadata: Metadata
    body: Callable[[], dict[str, Any]] | None = None
    """The whole object, if it is at hand. Only a link may need it."""
    is_new: bool = False
    """It is being created."""

    @staticmethod
    def of(resource: str, obj: dict[str, Any]) -> "Child":
        return Child(resource, obj["metadata"].get("namespace", ""), metadata_of(obj))


@dataclass(frozen=True)
class ParentSource:
    is_used_by: Callable[[InheritRule], bool]
    fits: Callable[[Child], bool]
    condition: str
    """CEL that is true for an incoming object that `fits`."""

    def applies(self, rule: InheritRule, child: Child) -> bool:
        return self.is_used_by(rule) and self.fits(child)


OWNERS = ParentSource(
    lambda _rule: True,
    lambda child: bool(child.metadata.owner_references),
    "has(object.metadata) && has(object.metadata.ownerReferences)",
)
STATEFUL_SET = ParentSource(
    lambda rule: rule.to_claims,
    lambda child: child.resource == "persistentvolumeclaims" and bool(re.match(_CLAIM_NAME, child.metadata.name)),
    all_of(
        "request.resource.resource == 'persistentvolumeclaims'",
        f"object.metadata.?name.orValue('').matches({literal(_CLAIM_NAME)})",
    ),
)
NAMESPACE = ParentSource(
    lambda rule: rule.from_namespace,
    lambda child: (
        bool(child.namespace) and child.resource.removesuffix(".authorization.k8s.io") not in _NOT_IN_A_NAMESPACE
    ),
    all_of(
        f"{REQUEST_NAMESPACE} != ''",
        "has(object.metadata)",
        f"!(request.resource.resource in {literals(_NOT_IN_A_NAMESPACE)} && "
        "request.resource.group in ['','authorization.k8s.io'])",
    ),
)
SOURCES = (OWNERS, STATEFUL_SET, NAMESPACE)


def condition(rules: Sequence[InheritRule]) -> str:
    """CEL: the incoming object may have a parent under one of the rules."""
    sources = (source.condition for rule in rules for source in SOURCES if source.is_used_by(rule))
    return any_of(*sources, any_of_many((links.condition(link),) for rule in rules for link in rule.links))


def is_left_alone(child: Child, settings: Settings) -> bool:
    annotations = child.metadata.annotations or {}
    place = child.metadata.name if child.resource == "namespaces" else child.namespace
    return (
        child.resource in NEVER_CHILDREN
        or place == settings.own_namespace
        or place in SYSTEM_NAMESPACES
        or annotations.get(OPT_OUT, "").lower() == "false"
        or MIRROR_POD in annotations
    )


def rules_reaching(child: Child, settings: Settings) -> Sequence[InheritRule]:
    """In the policy's order. Their namespace selectors are still to be checked."""
    reaching = settings.policy.inheriting(child.resource, child.namespace)
    return reaching if reaching and not is_left_alone(child, settings) else ()


def rules_for(child: Child, settings: Settings) -> list[InheritRule]:
    """Of the `rules_reaching` it, those under which it may have a parent."""
    return [rule for rule in rules_reaching(child, settings) if _may_have_a_parent(rule, child)]


def _may_have_a_parent(rule: InheritRule, child: Child) -> bool:
    is_linked = any(links.may_apply(link, child.metadata) for link in rule.links)
    return is_linked or any(source.applies(rule, child) for source in SOURCES)

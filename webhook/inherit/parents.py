"""Who an object's parents are. A new kind of parent is one more entry in `SOURCES`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from webhook.admission.cel import any_of
from webhook.admission.review import Metadata, OwnerReference, followed_owners
from webhook.admission.verdict import Settings
from webhook.policy.exemptions import NEVER_CHILDREN, SYSTEM_NAMESPACES

OPT_OUT = "fieldguard.io/inherit"
MIRROR_POD = "kubernetes.io/config.mirror"


@dataclass(frozen=True)
class ParentSource:
    parents: Callable[[Metadata], Sequence[OwnerReference]]
    condition: str
    """CEL that is true when the incoming object may have such a parent."""


SOURCES = (ParentSource(followed_owners, "has(object.metadata) && has(object.metadata.ownerReferences)"),)
CONDITION = any_of(*(source.condition for source in SOURCES))


def parents_of(metadata: Metadata) -> list[OwnerReference]:
    return [parent for source in SOURCES for parent in source.parents(metadata)]


def has_parents(metadata: Metadata) -> bool:
    return bool(parents_of(metadata))


def may_inherit(resource: str, namespace: str, metadata: Metadata, settings: Settings) -> bool:
    annotations = metadata.annotations or {}
    return has_parents(metadata) and not (
        resource in NEVER_CHILDREN
        or namespace == settings.own_namespace
        or namespace in SYSTEM_NAMESPACES
        or annotations.get(OPT_OUT, "").lower() == "false"
        or MIRROR_POD in annotations
    )

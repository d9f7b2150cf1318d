"""An inherit rule: as people write it, and compiled for matching."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

from pydantic import AfterValidator, ConfigDict, model_validator

from webhook.fields.patterns import Item, Pattern, parse_pattern
from webhook.policy import sections
from webhook.policy.globs import Globs
from webhook.policy.markers import ANNOTATION_MARKERS, MARKERS, POD_MARKERS
from webhook.policy.scope import Mode, Rule, globs_or_all
from webhook.policy.sections import AnnotationGlob, FieldPath, LabelGlob, Many, Resource

RECORD_MANAGER = "fieldguard-inherit"
"""Its entry in managedFields records what an object inherited. It owns no real field, so no rule protects it."""
BACKFILL_MANAGER = "fieldguard-backfill"
"""Owns a value only between the write that sets it and the write that records it."""


def _one_resource(name: str) -> str:
    if "*" in name:
        raise ValueError(f"a link leads to one resource, so {name!r} cannot be a glob")
    return name


def _one_field(text: str) -> str:
    steps = parse_pattern(text).steps
    if not steps or isinstance(steps[-1], Item) or any(isinstance(step, Item) and not step.keys for step in steps):
        raise ValueError(f'{text!r} is not one field; pick a list item by its keys, as in [name="data"].claimName')
    return text


class Link(sections.Section):
    parent: Annotated[Resource, AfterValidator(_one_resource)]
    name: Annotated[FieldPath, AfterValidator(_one_field)]
    """The field that holds the parent's name."""
    namespace: Annotated[FieldPath, AfterValidator(_one_field)] | None = None
    """The field that holds its namespace. Default: the object's own."""
    uid: Annotated[FieldPath, AfterValidator(_one_field)] | None = None
    """The field that holds its UID. Default: a `uid` beside the `name`. A parent with another UID is gone."""


class Inherit(sections.WrittenRule):
    model_config = ConfigDict(json_schema_extra={"anyOf": [{"required": ["labels"]}, {"required": ["annotations"]}]})

    labels: Many[LabelGlob] | None = None
    """Label keys to copy. A glob never copies a marker."""
    except_labels: Many[LabelGlob] = []
    annotations: Many[AnnotationGlob] | None = None
    """Annotation keys to copy. A glob never copies a marker."""
    except_annotations: Many[AnnotationGlob] = []
    parents: Many[Resource] | None = None
    """Whose keys count. Default: any owner's. Name `namespaces` to make the namespace the last ancestor."""
    children: Many[Resource] | None = None
    """Default: all. Name `persistentvolumeclaims` to make a StatefulSet the parent of its claims."""
    except_children: Many[Resource] = []
    required: bool = False
    """Create no child until its ancestors can be read."""
    follow: bool = False
    """Keep a child's keys right for its whole life. Changes of a parent need the follower."""
    reselect: bool = False
    """Let a label change which Services, NetworkPolicies and PodDisruptionBudgets select a Pod that exists."""
    links: Many[Link] = []
    """Parents that are no owners, and the fields that name them."""

    @model_validator(mode="after")
    def _copies_something(self) -> Self:
        if self.labels is None and self.annotations is None:
            raise ValueError("an inherit rule needs labels, annotations or both")
        return self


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


def metadata_key(field: Pattern) -> tuple[str, str] | None:
    """The map and the key, if the field is a label or an annotation."""
    match field.steps:
        case ("f:metadata", "f:labels" | "f:annotations" as name, str(key)):
            return str(name)[2:], key[2:]
    return None


def _uid_beside(name: str) -> str | None:
    """As in any object reference. Beside an object's own name, that would be its own UID."""
    is_reference = name.endswith(".name") and parse_pattern(name).steps[0] != "f:metadata"
    return f"{name.removesuffix('name')}uid" if is_reference else None


class ParentLink:
    def __init__(self, written: Link) -> None:
        self.parent = written.parent
        self.name = parse_pattern(written.name)
        self.namespace = parse_pattern(written.namespace) if written.namespace else None
        self.fields = (self.name, self.namespace) if self.namespace else (self.name,)
        """Those without which an object names no parent."""
        uid = written.uid or _uid_beside(written.name)
        self.uid = parse_pattern(uid) if uid else None
        self.names_uid = written.uid is not None
        self.all_fields = (*self.fields, self.uid) if self.uid else self.fields
        self.is_in_metadata = all(map(metadata_key, self.all_fields))


class InheritRule(Rule):
    def __init__(self, written: Inherit, default_mode: Mode) -> None:
        super().__init__(written, default_mode, written.children, written.except_children)
        self.keys = {
            "labels": Keys(Globs(written.labels or ()), Globs(written.except_labels), MARKERS),
            "annotations": Keys(
                Globs(written.annotations or ()), Globs(written.except_annotations), ANNOTATION_MARKERS
            ),
        }
        """By the name of the map in an object's metadata."""
        self._keys_for_pods = self.keys | {"labels": replace(self.keys["labels"], markers=POD_MARKERS)}
        self.links = tuple(map(ParentLink, written.links))
        named = globs_or_all(written.parents)
        self.parents = Globs([*named.patterns, *(link.parent for link in self.links)])
        # Neither has an owner reference to show it, so a glob never turns these on.
        self.from_namespace = "namespaces" in named.exact
        self.only_from_namespace = named.patterns == ("namespaces",) and not self.links
        self.to_claims = "persistentvolumeclaims" in self.resources.exact
        self.through_claims = self.to_claims or any(link.parent == "persistentvolumeclaims" for link in self.links)
        """A claim's StatefulSet may be an ancestor."""
        self.required = written.required
        self.blocks = written.required and self.mode == "enforce"
        self.reselects = written.reselect
        self.follows = written.follow
        self.is_followed = written.follow and self.mode == "enforce"
        """The follower acts on it."""

    def keys_for(self, resource: str) -> dict[str, Keys]:
        """As `keys`, for children of this resource."""
        return self._keys_for_pods if resource == "pods" else self.keys

    def depends_on(self, forbidden: str) -> bool:
        """Whether a failed read matters. `forbidden` is the ancestor's resource, if it was RBAC that refused.

        An operator keeps its kinds in one API group. So an owner from another group than the rule's parents is taken
        for another operator's, and its children for bystanders.
        """
        group = forbidden.partition(".")[2]
        is_related = group and any(name.partition(".")[2] == group for name in self.parents.patterns)
        return forbidden in ("", "namespaces") or forbidden in self.parents or bool(is_related)

    def may_overlap(self, other: "InheritRule") -> bool:
        return any(keys.may_overlap(other.keys[name]) for name, keys in self.keys.items())

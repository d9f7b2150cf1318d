"""An inherit rule: as people write it, and compiled for matching."""

from dataclasses import dataclass
from typing import Self

from pydantic import ConfigDict, model_validator

from webhook.policy import sections
from webhook.policy.globs import Globs
from webhook.policy.markers import ANNOTATION_MARKERS, MARKERS
from webhook.policy.scope import Mode, Rule, globs_or_all
from webhook.policy.sections import AnnotationGlob, LabelGlob, Many, Resource

RECORD_MANAGER = "fieldguard-inherit"
"""Its entry in managedFields records what an object inherited. It owns no real field, so no rule protects it."""
BACKFILL_MANAGER = "fieldguard-backfill"
"""Owns a value only between the write that sets it and the write that records it."""


class Inherit(sections.Rule):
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
        self.parents = globs_or_all(written.parents)
        # Neither has an owner reference to show it, so a glob never turns these on.
        self.from_namespace = "namespaces" in self.parents.exact
        self.to_claims = "persistentvolumeclaims" in self.resources.exact
        self.required = written.required

    def may_overlap(self, other: "InheritRule") -> bool:
        return any(keys.may_overlap(other.keys[name]) for name, keys in self.keys.items())

"""Look-ups about the object that a request writes."""

from dataclasses import dataclass
from typing import Any

from webhook.admission.findings import Conflict
from webhook.admission.lookups import Failed, Found, Lookups, ReadObject, together
from webhook.admission.review import Metadata, Review, metadata_of
from webhook.fields.lazy import lazy
from webhook.fields.paths import REPLICAS, Path
from webhook.policy.scope import Rule


@dataclass
class Target:
    """The object written. For a scale or an eviction, the request does not show it."""

    review: Review
    kind: str
    stored: Metadata
    incoming: Metadata
    replicas: Path | None = None
    """For `/scale`, the scaled object's own path to its replicas."""
    unreadable: str | None = None

    @lazy
    def objects(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Before and after. For `/scale` they hold only the replicas, at the scaled object's own path."""
        if self.replicas is None:
            return self.review.objects
        before, after = (
            _nested(self.replicas, (scale.get("spec") or {}).get("replicas", 0)) for scale in self.review.objects
        )
        return before, after

    def path_of(self, conflict: Conflict) -> Path:
        """Where the taken value is in `objects`."""
        return self.replicas or conflict.value_path or conflict.path

    def values(self, path: Path) -> tuple[Any, Any]:
        if self.replicas is None:
            return self.review.values(path)
        before, after = self.objects
        return self.review.locator.value(before, path), self.review.locator.value(after, path)


def _nested(path: Path, value: Any) -> Any:
    return {path[0][2:]: _nested(path[1:], value)} if path else value


def read_target(review: Review) -> Lookups[Target]:
    if review.shows_the_object:
        return Target(review, review.kind, review.old, review.new)
    stored = ReadObject(review.group, review.plural, review.namespace, review.name, review.version)
    answer, *_ = yield from together(stored, *([definition_of(review)] if review.is_custom else []))
    replicas = (yield from read_replicas_path(review)) if review.subresource == "scale" else None
    if isinstance(answer, Found):
        metadata = metadata_of(answer.value)
        return Target(review, answer.kind, metadata, metadata, replicas)
    return Target(
        review, "", Metadata(), Metadata(), replicas, answer.reason if answer else "the scaled object was not found"
    )


def definition_of(review: Review) -> ReadObject:
    return ReadObject("apiextensions.k8s.io", "customresourcedefinitions", "", review.resource, "v1", whole=True)


def read_replicas_path(review: Review) -> Lookups[Path]:
    """Where a custom resource keeps what its Scale calls `.spec.replicas`."""
    if not review.is_custom:
        return REPLICAS
    answer = yield definition_of(review)
    versions = answer.value["spec"]["versions"] if isinstance(answer, Found) else []
    for version in versions:
        if version["name"] == review.version and (scale := version.get("subresources", {}).get("scale")):
            return tuple(f"f:{name}" for name in scale["specReplicasPath"].split(".")[1:])
    return REPLICAS


def selects_namespace(rule: Rule, namespace: str) -> Lookups[bool | Failed]:
    if rule.namespace_selector is None:
        return True
    answer = yield ReadObject("", "namespaces", "", namespace, "v1")
    if isinstance(answer, Found):
        return rule.namespace_selector.matches(answer.value["metadata"].get("labels") or {})
    return answer or False

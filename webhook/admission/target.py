"""Look-ups about the object that a request writes."""

from typing import NamedTuple

from webhook.admission.questions import Asking, Failed, Found, ReadObject
from webhook.admission.review import Metadata, Review, metadata_of
from webhook.policy.rules import Rule


class Target(NamedTuple):
    """The object written. For `/scale` that is the scaled object, which the request does not show."""

    kind: str
    stored: Metadata
    incoming: Metadata
    unreadable: str | None = None


def read_target(review: Review) -> Asking[Target]:
    if review.subresource != "scale":
        return Target(review.kind, review.old, review.new)
    answer = yield ReadObject(review.group, review.plural, review.namespace, review.name, review.version)
    if isinstance(answer, Found):
        metadata = metadata_of(answer.value)
        return Target(answer.kind, metadata, metadata)
    return Target("", Metadata(), Metadata(), answer.reason if answer else "the scaled object was not found")


def selects_namespace(rule: Rule, namespace: str) -> Asking[bool | Failed]:
    if rule.namespace_selector is None:
        return True
    answer = yield ReadObject("", "namespaces", "", namespace, "v1")
    if isinstance(answer, Found):
        return rule.namespace_selector.matches(answer.value["metadata"].get("labels") or {})
    return answer or False

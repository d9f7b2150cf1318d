"""One rule's complaint about one write, and the object that it concerns."""

from dataclasses import dataclass, field
from typing import Literal

from webhook.admission.questions import Asking, Failed, Found, ReadObject
from webhook.admission.review import Metadata, Review, metadata_of
from webhook.policy.rules import Mode, ProtectRule, Rule
from webhook.protect.ownership import Take


@dataclass(slots=True)
class Case:
    rule: ProtectRule
    owner: str
    takes: list[Take]
    mode: Mode
    action: Literal["deny", "revert", "override"]
    notes: list[str] = field(default_factory=list)
    """What the requester should know besides: a look-up that failed, why a revert is not possible."""
    ways: list[str] = field(default_factory=list)
    """Ways forward that a preset found."""


@dataclass(slots=True)
class Subject:
    """The object written. For `/scale` that is the scaled object, which the request does not show."""

    kind: str
    stored: Metadata
    incoming: Metadata
    unreadable: str | None = None


def read_subject(review: Review) -> Asking[Subject]:
    if review.subresource != "scale":
        return Subject(review.kind, review.old, review.new)
    answer = yield ReadObject(review.group, review.plural, review.namespace, review.name, review.version)
    if isinstance(answer, Found):
        metadata = metadata_of(answer.value)
        return Subject(answer.kind, metadata, metadata)
    return Subject("", Metadata(), Metadata(), answer.reason if answer else "the scaled object was not found")


def selects_namespace(rule: Rule, namespace: str) -> Asking[bool | Failed]:
    if rule.namespace_selector is None:
        return True
    answer = yield ReadObject("", "namespaces", "", namespace, "v1")
    if isinstance(answer, Found):
        return rule.namespace_selector.matches(answer.value["metadata"].get("labels") or {})
    return answer or False

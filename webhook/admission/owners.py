"""One step up from an object to an owner. Every walk of owners takes it."""

from webhook.admission.lookups import Answer, Found, Lookups, ReadOwner
from webhook.admission.review import OwnerReference


def question_about(owner: OwnerReference, namespace: str, whole: bool = False) -> ReadOwner:
    return ReadOwner(owner.api_version, owner.kind, namespace, owner.name, whole)


def read_owner(owner: OwnerReference, namespace: str, whole: bool = False) -> Lookups[Answer]:
    """None if the owner is gone, even if another object has taken its name."""
    answer = yield question_about(owner, namespace, whole)
    return None if isinstance(answer, Found) and answer.value["metadata"].get("uid") != owner.uid else answer

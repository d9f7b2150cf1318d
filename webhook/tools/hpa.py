"""The hpa preset: an autoscaler's claim on replicas ends when no HorizontalPodAutoscaler targets the object."""

from typing import Any

from webhook.admission.questions import Asking, Failed, ListAutoscalers
from webhook.admission.review import Review
from webhook.protect.objection import Case, Subject


def still_applies(review: Review, subject: Subject, case: Case) -> Asking[bool]:
    if not review.namespace:
        return False
    answer = yield ListAutoscalers(review.namespace)
    if isinstance(answer, Failed):
        case.notes.append(f"protection stays, as a look-up failed: {answer.reason}")
        return True
    autoscalers = answer.value.get("items") or [] if answer else []
    return any(_targets(autoscaler["spec"]["scaleTargetRef"], review, subject) for autoscaler in autoscalers)


def _targets(reference: dict[str, Any], review: Review, subject: Subject) -> bool:
    group = reference.get("apiVersion", "").rpartition("/")[0]
    return bool(reference["name"] == review.name and group == review.group and subject.kind in ("", reference["kind"]))

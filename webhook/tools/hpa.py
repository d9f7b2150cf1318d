"""The hpa preset: an autoscaler's claim on replicas ends when no HorizontalPodAutoscaler targets the object."""

from typing import Any

from webhook.admission.questions import Asking, Failed, ListAutoscalers
from webhook.admission.review import Review
from webhook.admission.target import Target
from webhook.protect.objection import Objection, Tool


class Autoscaler(Tool):
    def judge(self, review: Review, target: Target, objection: Objection) -> Asking[list[Objection]]:
        if not review.namespace:
            return []
        answer = yield ListAutoscalers(review.namespace)
        if isinstance(answer, Failed):
            return [objection.noting(f"protection stays, as a look-up failed: {answer.reason}")]
        autoscalers = answer.value.get("items") or [] if answer else []
        return (
            [objection] if any(_targets(each["spec"]["scaleTargetRef"], review, target) for each in autoscalers) else []
        )


def _targets(reference: dict[str, Any], review: Review, target: Target) -> bool:
    group = reference.get("apiVersion", "").rpartition("/")[0]
    return bool(reference["name"] == review.name and group == review.group and target.kind in ("", reference["kind"]))

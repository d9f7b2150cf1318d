"""The hpa preset: while a HorizontalPodAutoscaler targets an object, its replicas are the autoscaler's."""

from typing import Any

from webhook.admission.check import Signal
from webhook.admission.findings import Action
from webhook.admission.lookups import Failed, ListAutoscalers, Lookups
from webhook.admission.target import Target, read_replicas_path
from webhook.fields.entries import Entry
from webhook.fields.paths import REPLICAS
from webhook.fields.values import ABSENT, same
from webhook.protect.check import OutsidersWrite, ProtectCheck, guarding
from webhook.protect.scale import scalable
from webhook.protect.tool import Tool
from webhook.protect.violation import Violation

OWNER = "HorizontalPodAutoscaler"
"""Stands in findings where the autoscaler has no entry."""

_STOPPED = "an HPA leaves zero replicas alone, so autoscaling is off until you scale up again"
_SCALED_OBJECT = "scaledobject.keda.sh/name"
_KEDA_WAKES_IT = (
    "KEDA may scale it up at its next poll. To stop it: "
    "kubectl annotate {} --overwrite autoscaling.keda.sh/paused-replicas=0"
)
_RISES = "a rise is never reverted, but the autoscaler may scale it down again: raise its minimum to keep it"
_CHANGES_REPLICAS = Signal(
    "oldObject.?spec.?replicas != object.?spec.?replicas",
    "oldObject.?spec.?replicas.orValue(0) != 0 && subresource != 'status'",
    needs_entry=False,
)


class Autoscaler(Tool):
    def judge(self, target: Target, violation: Violation) -> Lookups[list[Violation]]:
        review = target.review
        before, after = target.values(target.path_of(violation.conflicts[0]))
        if not review.namespace or before == 0:
            return []
        answer = yield ListAutoscalers(review.namespace, review.name)
        if isinstance(answer, Failed):
            # With no entry of its own, nothing says that there is an autoscaler at all.
            if violation.owner == OWNER:
                return [violation.passing(Action.WAIVE, f"it may have an autoscaler, but {answer.reason}")]
            autoscalers: list[dict[str, Any]] = [{}]
            violation = violation.noting(f"protection stays, as a look-up failed: {answer.reason}")
        else:
            listed = answer.value.get("items") or [] if answer else []
            autoscalers = [each for each in listed if _targets(each["spec"]["scaleTargetRef"], target)]
        if not autoscalers:
            return []
        # The same deploy may be removing the autoscaler, or it may have no metrics while the load grows.
        if violation.action is Action.REVERT and isinstance(before, int) and isinstance(after, int) and after > before:
            return [violation.passing(Action.WAIVE, _RISES)]
        if name := (autoscalers[0].get("metadata", {}).get("labels") or {}).get(_SCALED_OBJECT):
            where = f"scaledobject/{name} -n {review.namespace}"
            if after == 0:
                return [violation.passing(Action.WARN, _KEDA_WAKES_IT.format(where))]
            return [violation.but(advice=f"drop replicas from the manifest, and set the replica counts of {where}")]
        return [violation.passing(Action.WAIVE, _STOPPED) if after == 0 else violation]


def _unowned_replicas(write: OutsidersWrite) -> Lookups[list[Violation]]:
    """An autoscaler owns nothing until it first scales, and never where the manifest has no replicas."""
    review = write.review
    if b'"replicas"' not in review.body:
        return []
    before, after = review.values(REPLICAS)
    if before is ABSENT or same(before, after):
        return []
    entries = review.old_entries.values()
    scalers = [entry.manager for entry in entries if entry.subresource == "scale" and entry.reaches(REPLICAS)]
    unseen = [rule for rule in write.rules() if not rule.managers.any_of(scalers)]
    if not unseen or not (review.subresource or (yield from read_replicas_path(review)) == REPLICAS):
        return []
    return [Violation.at(rule, Entry(OWNER, api_version=review.api_version), [REPLICAS]) for rule in unseen]


def _targets(reference: dict[str, Any], target: Target) -> bool:
    review, group = target.review, reference.get("apiVersion", "").rpartition("/")[0]
    return bool(reference["name"] == review.name and group == review.group and target.kind in ("", reference["kind"]))


# The API server cannot tell which objects have an autoscaler, so this check never fails closed.
CHECK = ProtectCheck(
    "hpa-unowned-replicas",
    _unowned_replicas,
    guarding("changes"),
    resources=lambda rule: scalable(rule.resources),
    subresources=("", "scale"),
    asks_tool=True,
    signals=lambda _rule: [_CHANGES_REPLICAS],
    may_revert=True,
    yields_to_denial=True,
)

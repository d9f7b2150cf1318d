"""The hpa preset: while a HorizontalPodAutoscaler targets an object, its replicas are the autoscaler's."""

from collections.abc import Collection, Sequence
from typing import Any

from webhook.admission.cel import TRUE, all_of, any_of_many, if_short
from webhook.admission.check import Check, Watched, Write
from webhook.admission.findings import Action, Finding, Take
from webhook.admission.questions import Asking, Failed, ListAutoscalers
from webhook.admission.target import Target, read_replicas_path
from webhook.fields.entries import Entry
from webhook.fields.paths import REPLICAS
from webhook.fields.values import ABSENT, same
from webhook.policy.protect import ProtectRule
from webhook.protect.judging import judged
from webhook.protect.objection import Objection, Tool
from webhook.protect.ownership import Ownership
from webhook.protect.requester import is_manager, is_outsider_in_scope
from webhook.protect.scale import scale_subresource

OWNER = "HorizontalPodAutoscaler"
"""Stands in findings where the autoscaler has no entry."""

_STOPPED = "an HPA leaves zero replicas alone, so autoscaling is off until you scale up again"
_SCALED_OBJECT = "scaledobject.keda.sh/name"
_KEDA_WAKES_IT = (
    "KEDA may scale it up at its next poll. To stop it: kubectl annotate {} autoscaling.keda.sh/paused-replicas=0"
)
_REPLICAS_DIFFER = "oldObject.?spec.?replicas != object.?spec.?replicas"


class Autoscaler(Tool):
    def __init__(self) -> None:
        # The API server cannot tell which objects have an autoscaler, so this check never fails closed.
        self.checks = (
            Check(
                "hpa-unowned-replicas",
                "UPDATE",
                lambda settings: settings.policy.guarding("changes", "hpa"),
                self._unowned_replicas,
                _changes_replicas,
                watches=_watches,
                may_revert=True,
                yields_to_denial=True,
            ),
        )

    def judge(self, target: Target, objection: Objection) -> Asking[list[Objection]]:
        review = target.review
        before, after = target.values(target.path_of(objection.takes[0]))
        if not review.namespace or before == 0:
            return []
        answer = yield ListAutoscalers(review.namespace, review.name)
        if isinstance(answer, Failed):
            # With no entry of its own, nothing says that there is an autoscaler at all.
            if objection.owner == OWNER:
                return [objection.passing(Action.WAIVE, f"it may have an autoscaler, but {answer.reason}")]
            autoscalers: list[dict[str, Any]] = [{}]
            objection = objection.noting(f"protection stays, as a look-up failed: {answer.reason}")
        else:
            listed = answer.value.get("items") or [] if answer else []
            autoscalers = [each for each in listed if _targets(each["spec"]["scaleTargetRef"], target)]
        if not autoscalers:
            return []
        if name := (autoscalers[0].get("metadata", {}).get("labels") or {}).get(_SCALED_OBJECT):
            where = f"scaledobject/{name} -n {review.namespace}"
            if after == 0:
                return [objection.passing(Action.WARN, _KEDA_WAKES_IT.format(where))]
            return [objection.but(advice=f"drop replicas from the manifest, and set the replica counts of {where}")]
        return [objection.passing(Action.WAIVE, _STOPPED) if after == 0 else objection]

    def _unowned_replicas(self, write: Write, rules: Collection[ProtectRule]) -> Asking[list[Finding]]:
        """An autoscaler owns nothing until it first scales, and never where the manifest has no replicas."""
        review = write.review
        if review.subresource not in ("", "scale") or b'"replicas"' not in review.body:
            return []
        before, after = review.values(REPLICAS)
        if before is ABSENT or same(before, after):
            return []
        ownership = Ownership(review)
        scalers = [
            entry.manager
            for entry in review.old_entries.values()
            if entry.subresource == "scale" and entry.reaches(REPLICAS)
        ]
        unseen = [
            rule
            for rule in rules
            if rule.reaches(review.resource, review.namespace)
            and not rule.managers.any_of(scalers)
            and not is_manager(rule, review, ownership)
        ]
        if not unseen or not (review.subresource or (yield from read_replicas_path(review)) == REPLICAS):
            return []
        take = Take(Entry(OWNER, api_version=review.api_version), REPLICAS, REPLICAS)
        objections = [Objection.of(rule, [take], write.settings) for rule in unseen]
        return (yield from judged(write, ownership, objections, {"hpa": self}))


def _targets(reference: dict[str, Any], target: Target) -> bool:
    review, group = target.review, reference.get("apiVersion", "").rpartition("/")[0]
    return bool(reference["name"] == review.name and group == review.group and target.kind in ("", reference["kind"]))


def _watches(rule: ProtectRule) -> Watched:
    return [(resources, subresource) for resources, _ in scale_subresource(rule) for subresource in ("", "scale")]


def _changes_replicas(rules: Sequence[ProtectRule]) -> str:
    return all_of(
        _REPLICAS_DIFFER,
        "oldObject.?spec.?replicas.orValue(0) != 0",
        "subresource != 'status'",
        if_short(any_of_many(is_outsider_in_scope(rule, TRUE) for rule in rules)),
    )

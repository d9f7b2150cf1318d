"""The flux preset: a field is Flux's only while Flux would put it back."""

from typing import Any

from webhook.admission.findings import Action
from webhook.admission.questions import Asking, Failed, Found, ReadObject
from webhook.admission.review import Metadata, Review
from webhook.admission.target import Target
from webhook.protect.objection import Objection, Tool
from webhook.tools import helm
from webhook.tools.flux import target_ports
from webhook.tools.flux.ignore import ignored_by
from webhook.tools.flux.objects import HELM_MANAGER, HELM_RELEASE, KUSTOMIZATION, SUSPEND, Reconciler
from webhook.tools.flux.objects import KUSTOMIZE_MANAGER as KUSTOMIZE_MANAGER
from webhook.tools.flux.sweep import SWEEP

_GIT_SETS_SUSPEND = (
    "Git sets .spec.suspend, and Flux will set it back: suspend it in Git, or suspend what applies it too"
)
_UPGRADE_UNDOES = "drift detection ignores it, but the next upgrade of {} undoes it"


class Flux(Tool):
    def __init__(self) -> None:
        self.checks = (SWEEP, target_ports.check({"flux": self}))

    def judge(self, target: Target, objection: Objection) -> Asking[list[Objection]]:
        review = target.review
        reconciler = _reconciler_of(objection.owner)
        if helm.is_release_record(target):
            return []
        owner = reconciler.named_by(target.stored)
        answer = (yield owner) if owner else None
        spec = answer.value.get("spec") or {} if isinstance(answer, Found) else {}
        if (owner and _is_tenant(review, owner, spec)) or (yield from _is_heirs_tenant(target, owner)):
            return []
        what = f"{reconciler.kind} {owner.namespace}/{owner.name}" if owner else ""

        passing = []
        if reconciler is HELM_RELEASE:
            if helm.is_from_crds_folder(target) and (spec.get("upgrade") or {}).get("crds") != "CreateReplace":
                return []
            objection = helm.with_doubt(objection).but(
                advice="change it in Git, in the chart or the HelmRelease's values"
            )
        if objection.is_about_values:
            rules = (spec.get("driftDetection") or {} if reconciler is HELM_RELEASE else spec).get("ignore")
            is_ignored = ignored_by(rules, target)
            ignored, objection = objection.split(lambda take: is_ignored(target.path_of(take)))
            # A Kustomization keeps an ignored field through a deploy. Helm does not.
            if reconciler is HELM_RELEASE and objection.guard == "changes":
                passing.append(ignored.passing(Action.WARN, _UPGRADE_UNDOES.format(what)))
            if review.group.endswith(".toolkit.fluxcd.io"):
                suspending, objection = objection.split(
                    lambda take: take.path == SUSPEND and target.values(SUSPEND)[1] is True
                )
                passing.append(suspending.passing(Action.WAIVE, _GIT_SETS_SUSPEND))

        if mark := reconciler.opt_out_in(target.stored) or reconciler.opt_out_in(target.incoming):
            objection = objection.passing(Action.WAIVE, f"the object opts out with {mark}")
        elif spec.get("suspend") is True:
            objection = objection.passing(Action.WAIVE, f"{what} is suspended; Flux undoes this when it is resumed")
        elif isinstance(answer, Failed):
            objection = objection.noting(f"protection stays, as the look-up of {what} failed: {answer.reason}")
        elif owner and answer:
            objection = objection.suggesting(f"run `{reconciler.suspend_command(owner)}` first")
        elif owner:
            objection = objection.noting(f"protection stays, though {what} was not found").suggesting(
                f"if Flux has let this object go, run `fieldguard release --manager {objection.owner}`"
            )
        return [*passing, _lenient_to_flux_diff(review, objection)]

    def after_override(self, metadata: Metadata) -> list[str]:
        return [
            f"Flux will undo a hand edit. Run `{each.suspend_command(owner)}`, "
            "and put the edit in Git before you resume."
            for each in (KUSTOMIZATION, HELM_RELEASE)
            if (owner := each.named_by(metadata))
        ]


def _reconciler_of(manager: str) -> Reconciler:
    return HELM_RELEASE if manager == HELM_MANAGER else KUSTOMIZATION


def _is_tenant(review: Review, owner: ReadObject, spec: dict[str, Any]) -> bool:
    account = spec.get("serviceAccountName")
    return bool(account) and review.user == f"system:serviceaccount:{owner.namespace}:{account}"


def _is_heirs_tenant(target: Target, owner: ReadObject | None) -> Asking[bool]:
    """An object that moves to another Kustomization or HelmRelease is written by that one's account."""
    review = target.review
    for kind in (KUSTOMIZATION, HELM_RELEASE) if review.is_by_service_account else ():
        heir = kind.named_by(target.incoming)
        if heir is not None and heir != owner and review.user.startswith(f"system:serviceaccount:{heir.namespace}:"):
            answer = yield heir
            if isinstance(answer, Found) and _is_tenant(review, heir, answer.value.get("spec") or {}):
                return True
    return False


def _lenient_to_flux_diff(review: Review, objection: Objection) -> Objection:
    """`flux diff` is a dry run under Flux's name by whoever runs it. It stores nothing."""
    is_diff = review.dry_run and not review.preview and review.field_manager == KUSTOMIZE_MANAGER
    if not (is_diff and objection.stops and objection.mode == "enforce"):
        return objection
    return objection.but(mode="warn").noting(
        "this dry run passes for the sake of `flux diff`; Flux itself may make the change"
    )

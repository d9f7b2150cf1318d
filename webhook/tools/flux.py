"""The flux preset: a field is Flux's only while Flux would put it back."""

from webhook.admission.findings import Action
from webhook.admission.questions import Asking, Failed, Found, ReadObject
from webhook.admission.review import Metadata, Review
from webhook.admission.target import Target
from webhook.fields.values import Locator
from webhook.protect.objection import Objection, Tool
from webhook.tools.flux_objects import HELM_RELEASE, KUSTOMIZATION, SUSPEND, Reconciler
from webhook.tools.flux_objects import KUSTOMIZE_MANAGER as KUSTOMIZE_MANAGER
from webhook.tools.flux_sweep import SWEEP

_GIT_SETS_SUSPEND = (
    "Git sets .spec.suspend, so Flux will set it back when it next applies this object: "
    "suspend it in Git, or suspend what applies it too"
)


class Flux(Tool):
    checks = (SWEEP,)

    def judge(self, review: Review, target: Target, objection: Objection) -> Asking[list[Objection]]:
        reconciler = HELM_RELEASE if objection.owner == "helm-controller" else KUSTOMIZATION
        if reconciler.is_opted_out(target.stored) or reconciler.is_opted_out(target.incoming):
            return []
        standing = yield from _unless_stood_down(review, target, objection, reconciler)
        if standing is None:
            return []
        passing = []
        if _suspends(review, standing):
            suspend = [take for take in standing.takes if take.path == SUSPEND]
            passing = [standing.but(takes=suspend, action=Action.REPAIR, message=_GIT_SETS_SUSPEND)]
            standing = standing.but(takes=[take for take in standing.takes if take.path != SUSPEND])
        is_diff = review.dry_run and not review.preview and review.field_manager == KUSTOMIZE_MANAGER
        if is_diff and standing.mode == "enforce":
            # `flux diff` is a dry run under Flux's name by whoever runs it. It stores nothing.
            note = "this dry run passes for the sake of `flux diff`; Flux itself may make the change"
            standing = standing.but(mode="warn").noting(note)
        return [*passing, standing]

    def after_override(self, metadata: Metadata) -> list[str]:
        return [
            f"Flux will undo a hand edit. Run `{each.suspend_command(owner)}`, "
            "and put the edit in Git before you resume."
            for each in (KUSTOMIZATION, HELM_RELEASE)
            if (owner := each.named_by(metadata))
        ]


def _unless_stood_down(
    review: Review, target: Target, objection: Objection, reconciler: Reconciler
) -> Asking[Objection | None]:
    owner = reconciler.named_by(target.stored)
    if target.unreadable:
        return objection
    if owner is not None:
        answer = yield owner
        what = f"{reconciler.kind} {owner.namespace}/{owner.name}"
        if isinstance(answer, Found):
            if answer.value.get("spec", {}).get("suspend") is True or _is_tenant(review, owner, answer):
                return None
            objection = objection.suggesting(f"run `{reconciler.suspend_command(owner)}` first")
        elif isinstance(answer, Failed):
            objection = objection.noting(f"protection stays, as the look-up of {what} failed: {answer.reason}")
        else:
            objection = objection.noting(f"protection stays, though {what} was not found").suggesting(
                f"if Flux has let this object go, run `fieldguard release --manager {objection.owner}`"
            )
    # An object that moves to another Kustomization or HelmRelease is written by that one's account.
    for kind in (KUSTOMIZATION, HELM_RELEASE):
        heir = kind.named_by(target.incoming)
        if heir is not None and heir != owner and review.user.startswith(f"system:serviceaccount:{heir.namespace}:"):
            answer = yield heir
            if isinstance(answer, Found) and _is_tenant(review, heir, answer):
                return None
    return objection


def _is_tenant(review: Review, owner: ReadObject, found: Found) -> bool:
    account = found.value.get("spec", {}).get("serviceAccountName")
    return bool(account) and review.user == f"system:serviceaccount:{owner.namespace}:{account}"


def _suspends(review: Review, objection: Objection) -> bool:
    return (
        review.group.endswith(".toolkit.fluxcd.io")
        and any(take.path == SUSPEND for take in objection.takes)
        and Locator().value(review.objects[1], SUSPEND) is True
    )

"""The flux preset: a field is Flux's only while Flux would put it back."""

from dataclasses import dataclass

from webhook.admission.questions import Asking, Failed, Found, ReadObject
from webhook.admission.review import Metadata, Review
from webhook.admission.verdict import Verdict
from webhook.fields.paths import Path
from webhook.fields.values import Locator
from webhook.protect.objection import Case, Subject

KUSTOMIZE_MANAGER = "kustomize-controller"
SUSPEND: Path = ("f:spec", "f:suspend")


@dataclass(frozen=True)
class Reconciler:
    kind: str
    group: str
    opt_outs: tuple[tuple[str, str], ...]

    def named_by(self, metadata: Metadata) -> ReadObject | None:
        labels = metadata.labels or {}
        namespace, name = labels.get(f"{self.group}/namespace"), labels.get(f"{self.group}/name")
        return (
            ReadObject(self.group, f"{self.kind.lower()}s", namespace, name, whole=True) if namespace and name else None
        )

    def suspend_command(self, owner: ReadObject) -> str:
        return f"flux suspend {self.kind.lower()} {owner.name} -n {owner.namespace}"

    def is_opted_out(self, metadata: Metadata) -> bool:
        return any(is_marked(metadata, f"{self.group}/{key}", value) for key, value in self.opt_outs)


KUSTOMIZATION = Reconciler(
    "Kustomization",
    "kustomize.toolkit.fluxcd.io",
    (("reconcile", "disabled"), ("ssa", "ignore"), ("ssa", "ifnotpresent")),
)
HELM_RELEASE = Reconciler("HelmRelease", "helm.toolkit.fluxcd.io", (("driftDetection", "disabled"),))


def is_marked(metadata: Metadata, key: str, value: str) -> bool:
    """Flux takes a label or an annotation, with the value in any case."""
    return any((marks or {}).get(key, "").lower() == value for marks in (metadata.labels, metadata.annotations))


def still_applies(review: Review, subject: Subject, case: Case, verdict: Verdict) -> Asking[bool]:
    reconciler = HELM_RELEASE if case.owner == "helm-controller" else KUSTOMIZATION
    if reconciler.is_opted_out(subject.stored) or reconciler.is_opted_out(subject.incoming):
        return False
    if (yield from _stands_down(review, subject, case, reconciler)):
        return False
    if _suspends(review, case):
        case.takes = [take for take in case.takes if take.path != SUSPEND]
        if case.mode != "audit":
            verdict.warnings.append(
                "Git sets .spec.suspend, so Flux will set it back when it next applies this object: "
                "suspend it in Git, or suspend what applies it too"
            )
    if review.dry_run and not review.preview and review.field_manager == KUSTOMIZE_MANAGER and case.mode == "enforce":
        # `flux diff` is a dry run under Flux's name by whoever runs it. It stores nothing.
        case.mode = "warn"
        case.notes.append("this dry run passes for the sake of `flux diff`; Flux itself may make the change")
    return bool(case.takes)


def _stands_down(review: Review, subject: Subject, case: Case, reconciler: Reconciler) -> Asking[bool]:
    owner = reconciler.named_by(subject.stored)
    if subject.unreadable:
        return False
    if owner is not None:
        answer = yield owner
        what = f"{reconciler.kind} {owner.namespace}/{owner.name}"
        if isinstance(answer, Found):
            if answer.value.get("spec", {}).get("suspend") is True or _is_tenant(review, owner, answer):
                return True
            case.ways.append(f"run `{reconciler.suspend_command(owner)}` first")
        elif isinstance(answer, Failed):
            case.notes.append(f"protection stays, as the look-up of {what} failed: {answer.reason}")
        else:
            case.notes.append(f"protection stays, though {what} was not found")
            case.ways.append(f"if Flux has let this object go, run `fieldguard release --manager {case.owner}`")
    # An object that moves to another Kustomization or HelmRelease is written by that one's account.
    for kind in (KUSTOMIZATION, HELM_RELEASE):
        heir = kind.named_by(subject.incoming)
        if heir is not None and heir != owner and review.user.startswith(f"system:serviceaccount:{heir.namespace}:"):
            answer = yield heir
            if isinstance(answer, Found) and _is_tenant(review, heir, answer):
                return True
    return False


def _is_tenant(review: Review, owner: ReadObject, found: Found) -> bool:
    account = found.value.get("spec", {}).get("serviceAccountName")
    return bool(account) and review.user == f"system:serviceaccount:{owner.namespace}:{account}"


def _suspends(review: Review, case: Case) -> bool:
    return (
        review.group.endswith(".toolkit.fluxcd.io")
        and any(take.path == SUSPEND for take in case.takes)
        and Locator().value(review.objects[1], SUSPEND) is True
    )

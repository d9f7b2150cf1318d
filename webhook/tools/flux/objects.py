"""How Flux marks the objects that it applies."""

from dataclasses import dataclass

from webhook.admission.lookups import ReadObject
from webhook.admission.review import Metadata
from webhook.fields.paths import Path

KUSTOMIZE_MANAGER = "kustomize-controller"
HELM_MANAGER = "helm-controller"
LASTING_MANAGER = "flux-client-side-apply"
"""kustomize-controller removes what kubectl adds, unless it was added under this name."""
SUSPEND: Path = ("f:spec", "f:suspend")


@dataclass(frozen=True)
class FluxKind:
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

    def resume_command(self, owner: ReadObject) -> str:
        return f"flux resume {self.kind.lower()} {owner.name} -n {owner.namespace}"

    @property
    def marks(self) -> tuple[str, ...]:
        return f"{self.group}/name", f"{self.group}/namespace"

    def opt_out_in(self, metadata: Metadata) -> str | None:
        """The label or annotation that opts the object out. Flux heeds these whoever wrote them."""
        for name, value in self.opt_outs:
            if is_marked(metadata, key := f"{self.group}/{name}", value):
                return key
        return None


KUSTOMIZATION = FluxKind("Kustomization", "kustomize.toolkit.fluxcd.io", (("reconcile", "disabled"), ("ssa", "ignore")))
HELM_RELEASE = FluxKind("HelmRelease", "helm.toolkit.fluxcd.io", (("driftDetection", "disabled"),))
SSA = f"{KUSTOMIZATION.group}/ssa"


def is_applied_once(vouched: Metadata) -> bool:
    """Flux reads `IfNotPresent` from Git, and not from the live object."""
    return is_marked(vouched, SSA, "ifnotpresent")


def is_marked(metadata: Metadata, key: str, value: str) -> bool:
    """Flux takes a label or an annotation, with the value in any case."""
    return value in ((metadata.labels or {}).get(key, "").lower(), (metadata.annotations or {}).get(key, "").lower())

"""The tools and their checks, by the name under which `presets.yaml` asks for them."""

from collections.abc import Sequence

from webhook.admission.lookups import Lookups
from webhook.admission.messages import plain
from webhook.admission.review import Metadata, OwnerReference
from webhook.policy.globs import Globs
from webhook.policy.operators import Descriptions
from webhook.policy.presets import PRESETS
from webhook.protect.check import ProtectCheck
from webhook.protect.lineage import read_lineage
from webhook.protect.tool import DeploySource, Tool
from webhook.tools import hpa
from webhook.tools.argocd import drift, generated
from webhook.tools.argocd.tool import ArgoCD
from webhook.tools.flux import kubectl_additions, target_ports
from webhook.tools.flux.tool import Flux
from webhook.tools.helm import uninstall
from webhook.tools.helm.tool import Helm
from webhook.tools.operators.source_of_truth import SourceOfTruth
from webhook.tools.operators.tool import Operators

TOOLS: dict[str, Tool] = {
    "flux": Flux(),
    "argocd": ArgoCD(),
    "helm": Helm(),
    "hpa": hpa.Autoscaler(),
    "operators": Operators(),
}
TOOL_CHECKS: dict[str, Sequence[ProtectCheck]] = {
    "flux": (*kubectl_additions.CHECKS, target_ports.CHECK),
    "argocd": (drift.CHECK, generated.CHECK),
    "helm": (uninstall.CHECK,),
    "hpa": (hpa.CHECK,),
}


def deploy_source_of(metadata: Metadata) -> DeploySource | None:
    """Labels get copied about, so a tool's mark counts only beside an entry of that tool's."""
    managers = [entry.manager for entry in metadata.managed_fields or () if not entry.subresource]
    for preset in PRESETS.values():
        for manager in filter(Globs(preset.managers).__contains__, managers) if preset.tool else ():
            if source := TOOLS[preset.tool].source_of(metadata, manager):
                return source
    return None


def after_override(metadata: Metadata, truth: SourceOfTruth | None, known: Descriptions) -> list[str]:
    """How to make a hand edit last, for each preset that manages the object."""
    entries = [entry for entry in metadata.managed_fields or () if entry.subresource != "status"]
    advice: list[str] = []
    for preset in PRESETS.values():
        exact = TOOLS[preset.tool].after_override(metadata) if preset.tool else []
        managers = (entry.manager for entry in entries if preset.protects.counts(entry.subresource))
        advice += exact or ([preset.after_override] if Globs(preset.managers).any_of(managers) else [])
    if truth and not advice:
        advice = [f"{truth.sentence}. A hand edit may be undone: {truth.advice} too."]
    advice += filter(None, [truth and truth.how_to_pause(known, TOOLS)])
    return advice or ["The object's manager may undo a hand edit: pause it, or make the change at its source too."]


def read_source_of_truth(
    kind: str, metadata: Metadata, namespace: str, parent: OwnerReference | None = None
) -> Lookups[SourceOfTruth | None]:
    if not (lineage := (yield from read_lineage(metadata, namespace, parent))):
        return None
    return SourceOfTruth(f"{kind}/{plain(metadata.name, 253)}", lineage, deploy_source_of(lineage[-1].metadata))

"""The tools, by the name under which `presets.yaml` asks for them."""

from webhook.admission.review import Metadata
from webhook.policy.globs import Globs
from webhook.policy.presets import PRESETS
from webhook.protect.objection import Tool
from webhook.tools.argocd.tool import ArgoCD
from webhook.tools.flux.tool import Flux
from webhook.tools.helm.tool import Helm
from webhook.tools.hpa import Autoscaler
from webhook.tools.operators.home import Home
from webhook.tools.operators.tool import Operators

TOOLS: dict[str, Tool] = {
    "flux": Flux(),
    "argocd": ArgoCD(),
    "helm": Helm(),
    "hpa": Autoscaler(),
    "operators": Operators(),
}


def after_override(metadata: Metadata, home: Home | None = None) -> list[str]:
    """How to make a hand edit last, for each preset that manages the object."""
    entries = [entry for entry in metadata.managed_fields or () if entry.subresource != "status"]
    advice: list[str] = []
    for preset in PRESETS.values():
        exact = TOOLS[preset.tool].after_override(metadata) if preset.tool else []
        managers = (entry.manager for entry in entries if preset.only_through in (None, entry.subresource))
        advice += exact or ([preset.after_override] if Globs(preset.managers).any_of(managers) else [])
    if home and not advice:
        advice = [f"{home.sentence}. A hand edit may be undone: {home.advice} too."]
    advice += filter(None, [home and home.how_to_pause])
    return advice or ["The object's manager may undo a hand edit: pause it, or make the change at its source too."]

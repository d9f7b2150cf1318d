"""The tools, by the name under which `presets.yaml` asks for them."""

from webhook.admission.questions import ReadObject
from webhook.admission.review import Metadata, Review
from webhook.policy.globs import Globs
from webhook.policy.presets import PRESETS
from webhook.policy.rules import Policy
from webhook.protect.objection import Tool
from webhook.tools.argocd.tool import ArgoCD
from webhook.tools.flux.tool import Flux
from webhook.tools.helm import Helm
from webhook.tools.hpa import Autoscaler

TOOLS: dict[str, Tool] = {"flux": Flux(), "argocd": ArgoCD(), "helm": Helm(), "hpa": Autoscaler()}


def likely_read(review: Review, policy: Policy) -> ReadObject | None:
    """The API server calls about a tool's object only for a suspect write, and nearly each of those needs this read."""
    for entry in review.old_entries.values():
        for rule in policy.protecting(entry.manager, entry.subresource, review.resource, review.namespace):
            read = TOOLS[rule.tool].first_read(review.old, rule, entry.manager) if rule.tool else None
            if read and not rule.writers.include(review.user, review.groups):
                return read
    return None


def after_override(metadata: Metadata) -> list[str]:
    """How to make a hand edit last, for each preset that manages the object."""
    entries = [entry for entry in metadata.managed_fields or () if entry.subresource != "status"]
    advice: list[str] = []
    for preset in PRESETS.values():
        exact = TOOLS[preset.tool].after_override(metadata) if preset.tool else []
        managers = (entry.manager for entry in entries if preset.only_through in (None, entry.subresource))
        advice += exact or ([preset.after_override] if Globs(preset.managers).any_of(managers) else [])
    return advice or ["The object's manager may undo a hand edit: pause it, or make the change at its source too."]

"""Whether a Kustomization or a HelmRelease has let an object go, as it does when it does not prune."""

from typing import Any

from webhook.admission.target import Target
from webhook.fields.entries import Entry


def has_let_go(owner: dict[str, Any], target: Target, applied: Entry) -> bool:
    review, status = target.review, owner.get("status") or {}
    if status.get("inventory") is None or not target.kind:
        return False
    # The names of RBAC objects may hold colons, which an ID spells as two underscores.
    ids = {
        f"{review.namespace}_{name}_{review.group}_{target.kind}"
        for name in (review.name, review.name.replace(":", "__"))
    }
    if any(each.get("id") in ids for each in status["inventory"].get("entries") or ()):
        return False
    # The inventory is stored after the objects are, so a new object is missing from it for a while.
    return _is_at_rest(owner) or any(finished > (applied.time or "") for finished in _successes(status))


def _is_at_rest(owner: dict[str, Any]) -> bool:
    holding = {each["type"]: each for each in owner["status"].get("conditions") or () if each["status"] == "True"}
    is_current = holding.get("Ready", {}).get("observedGeneration") == owner["metadata"].get("generation")
    return is_current and "Reconciling" not in holding


def _successes(status: dict[str, Any]) -> list[str]:
    """When a Kustomization last reconciled each revision, or a HelmRelease deployed it."""
    return [
        each.get("lastReconciled") or each.get("lastDeployed") or ""
        for each in status.get("history") or ()
        if each.get("lastReconciledStatus") == "ReconciliationSucceeded" or each.get("status") == "deployed"
    ]

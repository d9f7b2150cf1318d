"""Which objects a Kustomization or a HelmRelease claims, and which it has let go, as it does when it does not prune."""

from typing import Any

from webhook.admission.lookups import Answer, Found, Lookups, ReadObject
from webhook.admission.target import Target
from webhook.fields.entries import Entry
from webhook.tools.claims import may_be_told


def read_owner(owner: ReadObject | None, target: Target) -> Lookups[Answer]:
    """None also for an owner of which the requester must learn nothing."""
    answer = (yield owner) if owner else None
    if not owner or not isinstance(answer, Found):
        return answer
    is_listed = _is_listed(answer.value, target)
    # Older releases of helm-controller keep no inventory.
    deploys_here = is_listed is None and spec_in(answer).get("targetNamespace") == target.review.namespace
    return answer if (yield from may_be_told(target.review, owner, is_listed or deploys_here)) else None


def spec_in(answer: Answer) -> dict[str, Any]:
    return answer.value.get("spec") or {} if isinstance(answer, Found) else {}


def _is_listed(owner: dict[str, Any], target: Target) -> bool | None:
    """None if there is no inventory to tell."""
    review, inventory = target.review, (owner.get("status") or {}).get("inventory")
    if inventory is None or not target.kind:
        return None
    # The names of RBAC objects may hold colons, which an ID spells as two underscores.
    ids = {
        f"{review.namespace}_{name}_{review.group}_{target.kind}"
        for name in (review.name, review.name.replace(":", "__"))
    }
    return any(each.get("id") in ids for each in inventory.get("entries") or ())


def has_let_go(owner: dict[str, Any], target: Target, applied: Entry) -> bool:
    if _is_listed(owner, target) is not False:
        return False
    # The inventory is stored after the objects are, so a new object is missing from it for a while.
    return _is_at_rest(owner) or any(finished > (applied.time or "") for finished in _successes(owner["status"]))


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

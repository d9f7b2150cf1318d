"""Who deploys what is in kube-system. No program is stopped there, so one rule can name them all."""

from collections.abc import Iterable

from webhook.cli.init.other_managers import Candidate, holds_content, unversioned, why_left_out
from webhook.kube.client import Object

RECONCILED = {"addonmanager.kubernetes.io/mode": "Reconcile"}
"""The label of what Kubernetes' add-on manager applies again and again. It writes with kubectl."""
_INSTALLERS = ("kubeadm", "k3s")
"""They belong to the control plane, yet they write their add-ons anew at an upgrade or a restart."""
_ON_A_NODE = "deploy@"
"""k3s and RKE2 apply their manifests under this and the name of a node."""


class AddOns:
    def __init__(self) -> None:
        self.presets: set[str] = set()
        self.deployed = Candidate()
        self.reconciled = Candidate()

    def add(self, resource: str, metadata: Object, presets: Iterable[str], others: list[Object]) -> None:
        """`others` are the entries that no preset knows."""
        self.presets.update(presets)
        is_reconciled = RECONCILED.items() <= (metadata.get("labels") or {}).items()
        for manager in (entry.get("manager", "") for entry in others if holds_content(entry)):
            if is_reconciled and manager in ("kubectl", "kubectl-client-side-apply", "kubectl-create"):
                candidate = self.reconciled
            elif manager in _INSTALLERS or not why_left_out(manager):
                candidate = self.deployed
            else:
                continue
            candidate.names.add(f"{_ON_A_NODE}*" if manager.startswith(_ON_A_NODE) else unversioned(manager))
            candidate.seen[resource] += 1

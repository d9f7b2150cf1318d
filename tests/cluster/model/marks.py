"""Every manager name, label, annotation and reference that a check reads, as an outsider would choose them."""

import json

from tests.support import flux
from tests.support.lab import override_annotations

NAMES = (
    *("operator", "kustomize-controller", "helm-controller", "argocd-controller", "argocd-application-controller"),
    *(
        "helm",
        "kube-controller-manager",
        "keda",
        "kubectl-patch",
        "kubectl",
        "flux-client-side-apply",
        "ancient-changes",
    ),
    *("before-first-apply", "fieldguard-release", "fieldguard-inherit", "fieldguard-backfill", "ignored", "mine"),
)
OWN_RECONCILERS = {
    "paused": {"suspend": True},
    "ignoring": {"ignore": [{"paths": [""]}], "driftDetection": {"ignore": [{"paths": [""]}]}},
    "theirs": {"serviceAccountName": "robot"},
    "theirs-paused": {"serviceAccountName": "robot", "suspend": True},
}
"""The specs of the Kustomizations and HelmReleases that the outsider has made."""
_RESPECTED = {"syncOptions": ["RespectIgnoreDifferences=true"]}
OWN_APPLICATIONS = {
    "paused": {"syncPolicy": {"automated": {"enabled": False}}},
    "ignoring": {
        "ignoreDifferences": [{"group": "*", "kind": "*", "jsonPointers": ["/data", "/spec", "/metadata"]}],
        "syncPolicy": _RESPECTED,
    },
    "theirs": {"project": "theirs"},
}
REAL_APPLICATION = {
    "ignoreDifferences": [{"group": "*", "kind": "*", "managedFieldsManagers": ["ignored"]}],
    "syncPolicy": _RESPECTED,
}


def marks(home):
    """Parts of `metadata`. The outsider's own objects are in the namespace `home`."""
    either = [
        *({f"{flux.KUSTOMIZE}/ssa": value} for value in ("IfNotPresent", "Ignore", "Merge")),
        {f"{flux.KUSTOMIZE}/reconcile": "disabled"},
        {f"{flux.HELM}/driftDetection": "disabled"},
    ]
    labels = [
        *(flux.labels_of(home, name, group) for name in OWN_RECONCILERS for group in (flux.KUSTOMIZE, flux.HELM)),
        *(
            {key: f"{home}_{name}"}
            for key in ("app.kubernetes.io/instance", "argocd.argoproj.io/instance")
            for name in OWN_APPLICATIONS
        ),
        {"guarded": "no"},
        {"status": "uninstalling"},
    ]
    annotations = [
        *[{"fieldguard.io/except-fields": "."}] * 3,
        *({"argocd.argoproj.io/tracking-id": f"{home}_{name}:/x:x/x"} for name in OWN_APPLICATIONS),
        {"argocd.argoproj.io/installation-id": "other"},
        {"kubectl.kubernetes.io/last-applied-configuration": json.dumps({"metadata": {}})},
        {"meta.helm.sh/release-name": "theirs", "meta.helm.sh/release-namespace": home},
        {"helm.sh/hook": "pre-delete"},
        {"helm.sh/resource-policy": "keep"},
        {"fieldguard.io/preview": "bypass"},
        override_annotations(hours=20),
        override_annotations(hours=20) | {"fieldguard.io/override-for": "another until 2030-01-01T00:00:00Z"},
        {"fieldguard.io/override-for.0123456789abcdef": json.dumps({"version": 1})},
        {"note": "1"},
    ]
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "00000000-0000-0000-0000-000000000000"}
    return [
        *({"labels": each} for each in (*either, *labels)),
        *({"annotations": each} for each in (*either, *annotations)),
        {"ownerReferences": [owner]},
        {"ownerReferences": [owner | {"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet"}]},
        {"finalizers": ["example.com/hold"]},
    ]

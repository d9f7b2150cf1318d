"""Labels and annotations that say what an object is for, or who runs it. A glob never passes them to a child."""

from webhook.policy.globs import Globs

FROM_THE_NODE = Globs(["topology.kubernetes.io/*"])
"""From Kubernetes 1.35, binding gives a Pod these labels, with no owner."""
SET_BY_THE_API_SERVER = Globs(
    [*FROM_THE_NODE.patterns, "kubernetes.io/metadata.name", "batch.kubernetes.io/*", "controller-uid", "job-name"]
)
"""Labels that have no owner, though no fieldguard ever set them."""

_LABELS = {
    "an operator may skip the child, or traffic may move to it": Globs(["canary", "*/canary"]),
    "a deploy tool may claim the child and prune it": Globs(
        [
            "app.kubernetes.io/instance",
            "app.kubernetes.io/managed-by",
            "applyset.kubernetes.io/*",
            "argocd.argoproj.io/*",
            "cli-utils.sigs.k8s.io/*",
            "configsync.gke.io/*",
            "fluxcd.controlplane.io/*",
            "helm.sh/chart",
            "helm.toolkit.fluxcd.io/*",
            "kapp.k14s.io/*",
            "kustomize.toolkit.fluxcd.io/*",
            "olm.*",
            "resourceset.fluxcd.controlplane.io/*",
            "tanka.dev/*",
        ]
    ),
    "controllers select on it": Globs(
        [
            "apps.kubernetes.io/*",
            "batch.kubernetes.io/*",
            "controller-revision-hash",
            "controller-uid",
            "job-name",
            "pod-template-generation",
            "pod-template-hash",
            "rollouts-pod-template-hash",
            "statefulset.kubernetes.io/*",
        ]
    ),
    "Kueue would queue the work twice": Globs(["kueue.x-k8s.io/*"]),
    "Kubernetes sets it on a Pod, from its node": FROM_THE_NODE,
    "it is reserved, or grants rights": Globs(
        ["kubernetes.io/*", "pod-security.kubernetes.io/*", "rbac.authorization.k8s.io/*"]
    ),
}
_ANNOTATIONS = {
    "it steers fieldguard": Globs(["fieldguard.io/*"]),
    "a deploy tool may claim the child, prune it or run it as a hook": Globs(
        [
            "argocd.argoproj.io/*",
            "*.argocd.argoproj.io/*",
            "configmanagement.gke.io/*",
            "configsync.gke.io/*",
            "fluxcd.controlplane.io/*",
            "*.fluxcd.controlplane.io/*",
            "*.fluxcd.io/*",
            "helm.sh/*",
            "kapp.k14s.io/*",
            "meta.helm.sh/*",
            "objectset.rio.cattle.io/*",
            "olm.*",
            "pulumi.com/*",
            "tanka.dev/*",
        ]
    ),
    # Among them are kubectl's copy of the whole object, a Deployment's revision, and a claim's binding.
    "Kubernetes or one of its controllers acts on it": Globs(
        ["kubernetes.io/*", "*.kubernetes.io/*", "k8s.io/*", "*.k8s.io/*", "*.x-k8s.io/*", "deprecated.daemonset.*"]
    ),
    "it holds an operator's state, or tells one what to do": Globs(
        [
            "canary",
            "*/canary",
            "autoscaling.keda.sh/*",
            "banzaicloud.com/last-applied",
            "cert-manager.io/*",
            "crossplane.io/*",
            "karpenter.sh/*",
            "kopf.zalando.org/*",
            "*reloader.stakater.com/*",
            "rollout.argoproj.io/*",
        ]
    ),
    "it sets a Pod's network, sidecars or identity": Globs(
        [
            "cni.projectcalico.org/*",
            "eks.amazonaws.com/*",
            "iam.amazonaws.com/*",
            "iam.gke.io/*",
            "*.istio.io/*",
            "k8s.ovn.org/*",
            "k8s.v1.cni.cncf.io/*",
            "*linkerd.io/*",
            "openshift.io/sa.scc.*",
            "openshift.io/scc",
            "vault.hashicorp.com/*",
        ]
    ),
}
_REASONS = {"labels": _LABELS, "annotations": _ANNOTATIONS}
MARKERS = Globs(pattern for globs in _LABELS.values() for pattern in globs.patterns)
ANNOTATION_MARKERS = Globs(pattern for globs in _ANNOTATIONS.values() for pattern in globs.patterns)
APPLICATION_NAMES = ("app", "app.kubernetes.io/component", "app.kubernetes.io/name", "component", "k8s-app", "release")
"""Markers for Pods alone. Through them a Job's Pods, for one, would get the traffic of the application's Service."""
POD_MARKERS = Globs([*MARKERS.patterns, *APPLICATION_NAMES])


def marker_reason(key: str, map_name: str = "labels") -> str | None:
    return next((reason for reason, globs in _REASONS[map_name].items() if key in globs), None)

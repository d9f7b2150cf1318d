"""The built-in resources, to tell a misspelt name from a custom resource without asking a cluster."""

import difflib
import re
from functools import lru_cache

# group: Kind, or Kind/plural where it is irregular, then short names after commas
_BUILT_IN = {
    "": "ConfigMap,cm Endpoints/endpoints,ep Event,ev LimitRange,limits Namespace,ns Node,no PersistentVolume,pv "
    "PersistentVolumeClaim,pvc Pod,po PodTemplate ReplicationController,rc ResourceQuota,quota Secret Service,svc "
    "ServiceAccount,sa",
    "admissionregistration.k8s.io": "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding "
    "MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding "
    "ValidatingWebhookConfiguration",
    "apiextensions.k8s.io": "CustomResourceDefinition,crd,crds",
    "apiregistration.k8s.io": "APIService",
    "apps": "ControllerRevision DaemonSet,ds Deployment,deploy ReplicaSet,rs StatefulSet,sts",
    "autoscaling": "HorizontalPodAutoscaler,hpa",
    "batch": "CronJob,cj Job",
    "certificates.k8s.io": "CertificateSigningRequest,csr ClusterTrustBundle",
    "coordination.k8s.io": "Lease",
    "discovery.k8s.io": "EndpointSlice",
    "events.k8s.io": "Event",
    "flowcontrol.apiserver.k8s.io": "FlowSchema PriorityLevelConfiguration",
    "networking.k8s.io": "IPAddress,ip Ingress,ing IngressClass NetworkPolicy,netpol ServiceCIDR",
    "node.k8s.io": "RuntimeClass",
    "policy": "PodDisruptionBudget,pdb",
    "rbac.authorization.k8s.io": "ClusterRole ClusterRoleBinding Role RoleBinding",
    "resource.k8s.io": "DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice",
    "scheduling.k8s.io": "PriorityClass,pc",
    "storage.k8s.io": "CSIDriver CSINode CSIStorageCapacity StorageClass,sc VolumeAttachment VolumeAttributesClass,vac",
}
BUILT_IN_GROUPS = frozenset(_BUILT_IN)
CRDS = "customresourcedefinitions.apiextensions.k8s.io"
SCALABLE = frozenset({"deployments.apps", "replicasets.apps", "statefulsets.apps", "replicationcontrollers"})


def qualified(plural: str, group: str) -> str:
    return f"{plural}.{group}" if group else plural


def _plural(kind: str) -> str:
    return re.sub(r"ss$", "sse", re.sub(r"y$", "ie", kind.lower())) + "s"


def _spellings() -> dict[str, str]:
    spellings: dict[str, str] = {}
    for group, rows in _BUILT_IN.items():
        for row in rows.split():
            names, *short_names = row.split(",")
            kind, _, plural = names.partition("/")
            plural = plural or _plural(kind)
            for name in (plural, kind.lower(), *short_names):
                for spelling in (name, qualified(name, group or "core")):
                    spellings.setdefault(spelling, qualified(plural, group))
    return spellings


_SPELLINGS = _spellings()
BUILT_IN = frozenset(_SPELLINGS.values())


@lru_cache(maxsize=8192)  # Through an alias, hundreds of rules may share one list.
def spelling_problem(name: str) -> str | None:
    """Why `name` can match no resource, with the right spelling."""
    if name in BUILT_IN:
        return None
    lowered = name.lower()
    unversioned = re.sub(r"\.v\d+((alpha|beta)\d+)?(?=\.|$)", "", lowered)
    for guess in (lowered, unversioned, *lowered.split("/")):
        if guess in _SPELLINGS:
            return f"{name!r} matches no resource: write {_SPELLINGS[guess]!r}"
    if not re.fullmatch(r"[a-z0-9*][a-z0-9.*-]*", name):
        return f"{name!r} is not a resource: write plural.group in lower case, as `kubectl api-resources -o name` does"
    group = name.partition(".")[2]
    if "*" in name or "." in group:  # A custom resource's group has a dot.
        return None
    close = difflib.get_close_matches(name, _SPELLINGS, n=1, cutoff=0.8)
    # A newer Kubernetes may add to its own groups.
    if group in BUILT_IN_GROUPS and group and not close:
        return None
    advice = f"write {_SPELLINGS[close[0]]!r}" if close else "write plural.group, such as 'widgets.example.com'"
    return f"{name!r} matches no resource: {advice}"

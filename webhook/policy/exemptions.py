"""What no policy can block."""

from webhook.policy.globs import Globs

DEFAULT_NAMESPACE = "fieldguard-system"

UNPROTECTED_RESOURCES = frozenset({"leases.coordination.k8s.io", "events", "events.events.k8s.io"})
NEVER_CHILDREN = UNPROTECTED_RESOURCES | {"endpoints", "endpointslices.discovery.k8s.io"}
NEVER_SENT = Globs(
    ["*.admissionregistration.k8s.io", "*reviews.authentication.k8s.io", "*reviews.authorization.k8s.io"]
)
"""The API server keeps the first from webhooks, and stores none of the others."""
KUBE_SYSTEM = "kube-system"
"""Only a protect or observe rule that names it exactly reaches it, and only writes by hand are stopped there."""
NODE_LEASES = "kube-node-lease"
SYSTEM_NAMESPACES = (KUBE_SYSTEM, NODE_LEASES)

# By exact name: add-ons, and Argo CD's account on remote clusters, live in kube-system too.
_CONTROLLERS = """
    attachdetach certificate cloud-node clusterrole-aggregation cronjob daemon-set deployment device-taint-eviction
    disruption endpoint endpointslice endpointslicemirroring ephemeral-volume expand job namespace node pv-protection
    pvc-protection replicaset replication resource-claim resourcequota route selinux-warning service service-account
    service-cidrs statefulset storage-version-migrator ttl ttl-after-finished validatingadmissionpolicy-status
    volumeattributesclass-protection
"""
_OTHER_ACCOUNTS = """
    bootstrap-signer cloud-controller-manager cloud-provider generic-garbage-collector horizontal-pod-autoscaler
    kube-apiserver-serving-clustertrustbundle-publisher kube-controller-manager kube-scheduler
    legacy-service-account-token-cleaner persistent-volume-binder pod-garbage-collector podcertificaterequestcleaner
    root-ca-cert-publisher storage-version-garbage-collector token-cleaner
"""
ACCOUNT_PREFIX = "system:serviceaccount:kube-system:"
CONTROL_PLANE_ACCOUNTS = (*(f"{name}-controller" for name in _CONTROLLERS.split()), *_OTHER_ACCOUNTS.split())
CONTROL_PLANE_NAMES = ("system:apiserver", "system:kube-controller-manager", "system:kube-scheduler", "system:node:*")
CONTROL_PLANE_USERS = Globs([*CONTROL_PLANE_NAMES, *(ACCOUNT_PREFIX + name for name in CONTROL_PLANE_ACCOUNTS)])

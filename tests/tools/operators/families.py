"""A parent's descendants, each under a role that is the same for every parent of that kind."""

from collections import Counter, defaultdict

_KINDS = {
    "v1": ["ConfigMap", "PersistentVolumeClaim", "Pod", "Secret", "Service", "ServiceAccount"],
    "apps/v1": ["Deployment", "StatefulSet"],
    "policy/v1": ["PodDisruptionBudget"],
    "networking.k8s.io/v1": ["NetworkPolicy"],
    "rbac.authorization.k8s.io/v1": ["Role", "RoleBinding"],
    "core.strimzi.io/v1": ["StrimziPodSet"],
    "flink.apache.org/v1beta1": ["FlinkDeployment"],
    "kubernetes.dask.org/v1": ["DaskWorkerGroup"],
    "cert-manager.io/v1": ["Certificate", "CertificateRequest"],
}
# Every Deployment and Service has these, so they are tried once, and not again beneath each operator.
_BUILT_IN_KINDS = {"v1": ["Pod"], "apps/v1": ["ReplicaSet"], "discovery.k8s.io/v1": ["EndpointSlice"]}


def children(parents):
    """All in the namespace that could be one. An edit may have made an orphan of it."""
    kinds = _BUILT_IN_KINDS if parents.operator == "kubernetes" else _KINDS
    return [each for version in kinds for kind in kinds[version] for each in parents.listed(version, kind).values()]


def families(parents):
    """For each parent, its descendants by role. A role is a path, such as `Deployment/Service 2/`."""
    owned = defaultdict(list)
    for child in children(parents):
        # The Service that all of a namespace's Prometheus servers share belongs to no one family.
        for reference in [] if _is_shared(child) else child["metadata"].get("ownerReferences", [])[:1]:
            owned[reference["kind"], reference["name"]].append(child)
    return {parent: dict(_descendants(owned, parent.kind, parent.name, "")) for parent in parents.created}


def _is_shared(child):
    return child["kind"] == "Service" and child["metadata"]["name"].endswith("-operated")


def _descendants(owned, kind, name, path):
    seen = Counter()
    for child in sorted(owned[kind, name], key=_order):
        seen[child["kind"]] += 1
        role = f"{path}{child['kind']} {seen[child['kind']]}".removesuffix(" 1") + "/"
        yield role, child
        if child["kind"] != "StatefulSet":  # Its Pods are not the operator's work.
            yield from _descendants(owned, child["kind"], child["metadata"]["name"], role)


def _order(child):
    """A ReplicaSet's name ends in a hash."""
    metadata = child["metadata"]
    return metadata.get("annotations", {}).get("deployment.kubernetes.io/revision", ""), metadata["name"]

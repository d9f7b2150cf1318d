"""StatefulSets and their volume claims."""

from tests.support.objects import make, pod_spec

_VOLUME = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


def stateful_set(name="db", labels=None, templates=("data",), replicas=1, **more):
    spec = {
        "replicas": replicas,
        "serviceName": name,
        "podManagementPolicy": "Parallel",
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": pod_spec()},
        "volumeClaimTemplates": [{"metadata": {"name": each}, "spec": _VOLUME} for each in templates],
    }
    return make("apps/v1", "StatefulSet", name, labels, spec=spec | more)


def claim(name, labels=None):
    return make("v1", "PersistentVolumeClaim", name, labels, spec=_VOLUME)


def volume(name, of_claim):
    """As a provisioner makes it for a stored claim."""
    spec = {
        "accessModes": _VOLUME["accessModes"],
        "capacity": _VOLUME["resources"]["requests"],
        "csi": {"driver": "disks.example.com", "volumeHandle": name},
        "claimRef": {key: of_claim["metadata"][key] for key in ("namespace", "name", "uid")},
    }
    return make("v1", "PersistentVolume", name, spec=spec)

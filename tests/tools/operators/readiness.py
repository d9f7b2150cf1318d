"""Whether an operator has caught up with a parent's spec. `listed(api_version, kind)` gives the objects beside it."""

import json

from tests.tools.rig.objects import condition

PAUSE = "strimzi.io/pause-reconciliation"


def is_ready(parent, listed):
    check = _READY[parent["kind"]]
    try:
        return check(parent, parent.get("status", {}), listed)
    except KeyError:  # An edit has removed part of a child's spec.
        return False


def _has_seen(parent, status):
    return status.get("observedGeneration") == parent["metadata"]["generation"]


def _owned(parent, objects):
    uid = parent["metadata"]["uid"]
    return [each for each in objects.values() if uid in str(each["metadata"].get("ownerReferences"))]


def _strimzi(parent, status, _):
    wanted = "ReconciliationPaused" if PAUSE in parent["metadata"].get("annotations", {}) else "Ready"
    return _has_seen(parent, status) and condition(parent, wanted).get("status") == "True"


def _flink(parent, status, _):
    wanted = "SUSPENDED" if parent["spec"]["job"].get("state") == "suspended" else "STABLE"
    return _has_seen(parent, status) and status.get("lifecycleState") == wanted


def _blue_green(parent, status, listed):
    children = _owned(parent, listed(parent["apiVersion"], "FlinkDeployment"))
    if len(children) != 1 or not status.get("blueGreenState", "").startswith("ACTIVE"):
        return False
    reconciled = json.loads(status["lastReconciledSpec"])["spec"]
    return _is_within(parent["spec"]["template"], reconciled["template"]) and is_ready(children[0], listed)


def _is_within(part, whole):
    if isinstance(part, dict):
        return all(_is_within(value, (whole or {}).get(key)) for key, value in part.items())
    return part == whole


def _dask(parent, status, listed):
    prefix = f"{parent['metadata']['name']}-default-worker-"
    workers = [name for name in listed("apps/v1", "Deployment") if name.startswith(prefix)]
    groups = _owned(parent, listed(parent["apiVersion"], "DaskWorkerGroup"))
    # kopf keeps an annotation for each handler that it has yet to finish.
    if any("kopf.zalando.org/daskworkergroup_" in key for each in groups for key in each["metadata"]["annotations"]):
        return False
    # Two of its handlers race to set the phase, so a cluster that runs may stay Pending.
    return status.get("phase") in ("Pending", "Running") and len(workers) >= parent["spec"]["worker"]["replicas"]


def _certificate(parent, _, listed):
    ready = condition(parent, "Ready")
    if not _has_seen(parent, ready) or ready["status"] != "True" or condition(parent, "Issuing"):
        return False
    secret = listed("v1", "Secret").get(parent["spec"]["secretName"], {})
    return _is_within(parent["spec"].get("secretTemplate", {}), secret.get("metadata"))


def _ingress(parent, _, listed):
    hosts = parent["spec"]["tls"][0]["hosts"]
    children = _owned(parent, listed("cert-manager.io/v1", "Certificate"))
    return any(each["spec"].get("dnsNames") == hosts and is_ready(each, listed) for each in children)


def _stateful(parent, _, listed):
    """Both operators write the StatefulSet last, and copy the parent's annotations to it."""
    spec, annotations = parent["spec"], parent["metadata"].get("annotations", {})
    copied = {key: value for key, value in annotations.items() if key.startswith("example.com/")}
    return any(
        _is_within(copied, each["metadata"].get("annotations"))
        and each["spec"]["template"]["spec"]["containers"][0]["image"] == spec["image"]
        and each["spec"]["replicas"] == spec["replicas"]
        for each in _owned(parent, listed("apps/v1", "StatefulSet"))
    )


def _rabbitmq(parent, status, listed):
    is_paused = condition(parent, "NoWarnings").get("reason") == "reconciliation paused"
    if "rabbitmq.com/pauseReconciliation" in parent["metadata"].get("labels", {}):
        return is_paused
    return not is_paused and _stateful(parent, status, listed)


def _prometheus(parent, status, listed):
    if not _has_seen(parent, condition(parent, "Reconciled")):
        return False
    return status["paused"] if parent["spec"].get("paused") else _stateful(parent, status, listed)


def _postgres(parent, status, listed):
    """It gives its Pods their annotations once it has been through the other children."""
    if "cnpg.io/reconciliationLoop" in parent["metadata"].get("annotations", {}):
        return True  # It does not report a pause.
    spec, pods = parent["spec"], _owned(parent, listed("v1", "Pod"))
    return (
        status.get("phase") == "Cluster in healthy state"
        and status.get("readyInstances") == len(pods) == spec["instances"]
        and not _owned(parent, listed("batch/v1", "Job"))
        and all(
            _is_within(spec.get("inheritedMetadata", {}), pod["metadata"])
            and pod["spec"]["containers"][0]["image"] == spec["imageName"]
            and pod["status"]["phase"] == "Running"
            and "cnpg.io/instanceRole" in pod["metadata"]["labels"]
            for pod in pods
        )
    )


def _deployment(parent, status, _):
    counts = {status.get(key) for key in ("replicas", "updatedReplicas", "availableReplicas")}
    return _has_seen(parent, status) and counts == {parent["spec"]["replicas"]}


def _service(parent, _, listed):
    port = parent["spec"]["ports"][0]["targetPort"]
    slices = _owned(parent, listed("discovery.k8s.io/v1", "EndpointSlice"))
    return any(each.get("endpoints") and each.get("ports") and each["ports"][0].get("port") == port for each in slices)


_READY = {
    "KafkaBridge": _strimzi,
    "KafkaConnect": _strimzi,
    "FlinkDeployment": _flink,
    "FlinkBlueGreenDeployment": _blue_green,
    "DaskCluster": _dask,
    "Certificate": _certificate,
    "Ingress": _ingress,
    "RabbitmqCluster": _rabbitmq,
    "Prometheus": _prometheus,
    "Alertmanager": _prometheus,
    "Cluster": _postgres,
    "Deployment": _deployment,
    "Service": _service,
}

"""Whether the controllers have finished. That is read from the objects, as silence proves little on a busy machine."""

from tests.cluster.harm.kinds import (
    CONTROLS,
    autoscaler_of,
    controlled_by,
    controller_uid,
    labels_of,
    name_of,
    named,
    would_adopt,
)

DESIRED = "deployment.kubernetes.io/desired-replicas"


def restless(objects):
    """The first object on which a controller still has work to do."""
    return next((obj for obj in objects.values() if not _is_at_rest(objects, obj)), None)


def _is_at_rest(objects, obj):
    controller = controller_uid(obj)
    if "deletionTimestamp" in obj["metadata"] or (controller and controller not in objects):
        return False
    if obj["kind"] in ("Pod", "ReplicaSet"):
        willing = would_adopt(objects, obj, labels_of(obj))
        if controller not in willing and (controller or willing):
            return False
    return obj["kind"] not in CONTROLS or _has_its_children(objects, obj)


def _has_its_children(objects, obj):
    kind, spec, children = obj["kind"], obj["spec"], controlled_by(objects, obj)
    if kind == "Job":
        return len(children) == spec["parallelism"] == obj["status"].get("active")
    if obj["status"].get("observedGeneration") != obj["metadata"]["generation"]:
        return False
    if kind == "DaemonSet":  # There is one node. A Pod that names none is adopted, and then ignored.
        return sum("affinity" in pod["spec"] for pod in children) == 1
    autoscaler = autoscaler_of(objects, obj)
    if autoscaler and 0 < spec["replicas"] < autoscaler["spec"]["minReplicas"]:
        return False
    if kind == "Deployment":
        return _is_rolled_out(spec, [each for each in children if each["spec"]["replicas"]])
    if kind == "StatefulSet":  # A Pod that it has released keeps the name, and so gets no successor.
        names = {f"{name_of(obj)}-{ordinal}" for ordinal in range(spec["replicas"])}
        return names >= set(map(name_of, children)) and all(named(objects, "Pod", name) for name in names)
    return len(children) == spec["replicas"]


def _is_rolled_out(spec, active):
    sizes = {each["metadata"].get("annotations", {}).get(DESIRED) for each in active}
    if len(active) > 1:  # It takes an adopted ReplicaSet of another size for a scaling, which `Recreate` never ends.
        return bool(sizes - {None, str(spec["replicas"])})
    running = [(each["spec"]["template"]["spec"], each["spec"]["replicas"]) for each in active]
    return running == [(spec["template"]["spec"], spec["replicas"])]

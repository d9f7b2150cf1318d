"""What the judge knows of Kubernetes' objects. Like the judge, it uses none of fieldguard's code.

Functions take `objects`: all that is in one namespace, and the Namespace itself, by UID.
"""

import re

KEYS = ("env", "team")
"""The labels that the policy inherits."""

API_VERSIONS = {
    "Namespace": "v1",
    "Pod": "v1",
    "PersistentVolumeClaim": "v1",
    "Service": "v1",
    "Deployment": "apps/v1",
    "ReplicaSet": "apps/v1",
    "StatefulSet": "apps/v1",
    "DaemonSet": "apps/v1",
    "ControllerRevision": "apps/v1",
    "Job": "batch/v1",
    "CronJob": "batch/v1",
    "HorizontalPodAutoscaler": "autoscaling/v2",
    "NetworkPolicy": "networking.k8s.io/v1",
    "PodDisruptionBudget": "policy/v1",
}
CONTROLS = {"Deployment": "ReplicaSet"} | dict.fromkeys(["ReplicaSet", "StatefulSet", "DaemonSet", "Job"], "Pod")
SELECTING = ("Service", "NetworkPolicy", "PodDisruptionBudget")


def collection(kind, namespace=None):
    version = API_VERSIONS[kind]
    scope = f"/namespaces/{namespace}" if namespace and kind != "Namespace" else ""
    return f"/{'apis' if '/' in version else 'api'}/{version}{scope}/{kind.lower().replace('policy', 'policie')}s"


def name_of(obj):
    return obj["metadata"]["name"]


def uid_of(obj):
    return obj["metadata"]["uid"]


def title(obj):
    return f"{obj['kind']} {name_of(obj)}"


def of_kind(objects, *kinds):
    return [obj for obj in objects.values() if obj["kind"] in kinds]


def named(objects, kind, name):
    return next((obj for obj in of_kind(objects, kind) if name_of(obj) == name), None)


def labels_of(obj):
    return obj["metadata"].get("labels", {})


def inherited(obj):
    """The policy's labels that no client wrote. The twin checks this: what is left must be its object's labels."""
    entries = obj["metadata"].get("managedFields", [])
    written = {key for entry in entries for key in entry["fieldsV1"].get("f:metadata", {}).get("f:labels", {})}
    return {key: value for key, value in labels_of(obj).items() if key in KEYS and f"f:{key}" not in written}


def own_labels(obj):
    extra = inherited(obj)
    return {key: value for key, value in labels_of(obj).items() if key not in extra}


def selects(obj, labels):
    selector = obj["spec"]["podSelector" if obj["kind"] == "NetworkPolicy" else "selector"]
    if obj["kind"] == "Service":
        selector = {"matchLabels": selector}

    def holds(key, operator, values=()):
        is_present = labels.get(key) in values if values else key in labels
        return is_present == (operator in ("In", "Exists"))

    has_all = selector.get("matchLabels", {}).items() <= labels.items()
    return has_all and all(holds(**each) for each in selector.get("matchExpressions", []))


def controller_uid(obj):
    return next((each["uid"] for each in obj["metadata"].get("ownerReferences", []) if each.get("controller")), None)


def controlled_by(objects, controller):
    return [obj for obj in of_kind(objects, CONTROLS[controller["kind"]]) if controller_uid(obj) == uid_of(controller)]


def would_adopt(objects, obj, labels):
    """The UIDs of the controllers that would take the object, if it had these labels and no controller."""
    if obj["kind"] == "ControllerRevision":
        return {uid_of(each) for each in of_kind(objects, "StatefulSet", "DaemonSet") if selects(each, labels)}
    return {
        uid_of(each)
        for each in objects.values()
        if CONTROLS.get(each["kind"]) == obj["kind"]
        and selects(each, labels)
        and (each["kind"] != "StatefulSet" or re.fullmatch(rf"{name_of(each)}-\d+", name_of(obj)))
    }


def ancestors(objects, obj):
    """Nearest first. The parent of a claim `data-SET-ORDINAL` is its StatefulSet."""
    if obj["kind"] == "PersistentVolumeClaim":
        parent = named(objects, "StatefulSet", name_of(obj).split("-")[1])
    else:
        parent = objects.get(controller_uid(obj))
    return [parent, *ancestors(objects, parent)] if parent else []


def autoscaler_of(objects, obj):
    return obj["kind"] != "HorizontalPodAutoscaler" and named(objects, "HorizontalPodAutoscaler", name_of(obj))

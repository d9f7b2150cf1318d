"""The objects that tests write."""

import copy

ANY = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
IMAGE = '.spec.template.spec.containers[name="app"].image'

PLURALS = {"Endpoints": "endpoints", "NetworkPolicy": "networkpolicies"}
CLUSTER_SCOPED = {
    "Namespace",
    "Node",
    "PersistentVolume",
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "Gizmo",
}


def make(api_version, kind, name, labels=None, **body):
    metadata = {"name": name} | ({"labels": labels} if labels is not None else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def pod_spec(**container):
    return {"containers": [{"name": "app", "image": "app:1", **container}]}


def deployment(name="web", replicas=2, labels=None, **container):
    container = {"env": [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}], **container}
    template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec(**container)}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return make("apps/v1", "Deployment", name, labels, spec=spec)


def container_of(obj):
    return obj["spec"]["template"]["spec"]["containers"][0]


def in_container(**fields):
    """A strategic merge patch."""
    return {"spec": {"template": {"spec": {"containers": [{"name": "app", **fields}]}}}}


def config_map(name="settings", labels=None, **data):
    return make("v1", "ConfigMap", name, labels, data=data or {"a": "1", "b": "2"})


def widget(name="widget", version="v1", labels=None, **spec):
    return make(f"example.com/{version}", "Widget", name, labels, spec=spec or {"size": 2, "colour": "red"})


def autoscaler(target="web", minimum=5):
    reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": target}
    spec = {"scaleTargetRef": reference, "minReplicas": minimum, "maxReplicas": 10}
    return make("autoscaling/v2", "HorizontalPodAutoscaler", target, spec=spec)


def owned_by(obj, *owners, controller=True):
    obj = copy.deepcopy(obj)
    obj["metadata"]["ownerReferences"] = [
        {key: owner[key] for key in ("apiVersion", "kind")}
        | {key: owner["metadata"][key] for key in ("name", "uid")}
        | ({"controller": True} if controller and index == 0 else {})
        for index, owner in enumerate(owners)
    ]
    return obj


def crd(group, kind, versions=("v1",), schema=ANY, subresources=None):
    plural = f"{kind.lower()}s"
    served = {"served": True, "schema": {"openAPIV3Schema": schema}, "subresources": subresources or {}}
    spec = {
        "group": group,
        "names": {"kind": kind, "plural": plural},
        "scope": "Cluster" if kind in CLUSTER_SCOPED else "Namespaced",
        "versions": [{"name": name, "storage": name == versions[0], **served} for name in versions],
    }
    return make("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}", spec=spec)


def _record(**properties):
    return {"type": "object", "properties": properties}


def _keyed(keys, **properties):
    items = _record(**properties) | {"required": keys[:1]}
    return {"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys, "items": items}


TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
WIDGET_SCHEMA = _record(
    spec=_record(
        size=NUMBER,
        colour=TEXT,
        shape=TEXT,
        parts=_keyed(["name"], name=TEXT, value=TEXT, weight=NUMBER),
        ports=_keyed(["port", "protocol"], port=NUMBER, protocol=TEXT | {"default": "TCP"}, note=TEXT),
        tags={"type": "array", "x-kubernetes-list-type": "set", "items": TEXT},
        steps={"type": "array", "items": TEXT},
        routing={"type": "object", "x-kubernetes-map-type": "atomic", "additionalProperties": TEXT},
        settings={"type": "object", "additionalProperties": TEXT},
        extra=ANY,
    ),
    status=_record(size=NUMBER, phase=TEXT, conditions=_keyed(["type"], type=TEXT, status=TEXT)),
)
WIDGET_SCALE = {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}

CRDS = [
    crd("example.com", "Widget", ("v1", "v2"), WIDGET_SCHEMA, {"status": {}, "scale": WIDGET_SCALE}),
    crd("example.com", "Gizmo"),
    crd("example.com", "Gadget"),
    crd("flink.apache.org", "FlinkBlueGreenDeployment", ("v1beta1",)),
    crd("flink.apache.org", "FlinkDeployment", ("v1beta1",)),
    crd("kustomize.toolkit.fluxcd.io", "Kustomization", subresources={"status": {}}),
    crd("helm.toolkit.fluxcd.io", "HelmRelease", ("v2",), subresources={"status": {}}),
]


def role_to_read(name, group, *plurals):
    rules = [{"apiGroups": [group], "resources": list(plurals), "verbs": ["get"]}]
    return make("rbac.authorization.k8s.io/v1", "ClusterRole", name, rules=rules)


def binding(role, kind, name, namespace=None):
    subject = {"kind": kind, "name": name} | ({"namespace": namespace} if namespace else {})
    reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role}
    return make("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", role, roleRef=reference, subjects=[subject])

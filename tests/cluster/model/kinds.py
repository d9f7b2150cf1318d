"""The kinds of object that the model writes."""

import base64

from tests.cluster.model.shapes import Member, Shape, Slot
from tests.support import flux
from tests.support.objects import make


def _metadata_slots():
    return (
        Slot(("metadata", "labels", "a")),
        Slot(("metadata", "labels", "example.com/b")),
        Slot(("metadata", "annotations", "example.com/note")),
        Slot(("metadata", "finalizers", Member("example.com/one"))),
    )


POD = ("spec", "template", "spec")
APP = (*POD, "containers", {"name": "app"})
SIDECAR = (*POD, "containers", {"name": "sidecar"})
ENCODED = tuple(base64.b64encode(value).decode() for value in (b"1", b"2", b"3", b""))
NO_LABELS = Slot(("metadata", "labels"), ({},))
THROUGH_STATUS = {"metadata": {"labels": {"a": "9"}, "annotations": {"example.com/note": "9"}}}


def _path(*parts):
    return Slot(parts).path


SHAPES = {
    "deployment": Shape(
        make(
            "apps/v1",
            "Deployment",
            "",
            spec={
                "selector": {"matchLabels": {"app": "x"}},
                "template": {
                    "metadata": {"labels": {"app": "x"}},
                    "spec": {"containers": [{"name": "app", "image": "1"}]},
                },
            },
        ),
        (
            *_metadata_slots(),
            Slot(("spec", "replicas"), (0, 2, 3)),
            Slot(("spec", "minReadySeconds"), (0, 5, 6)),
            Slot((*APP, "image")),
            Slot((*APP, "args"), (["a"], ["a", "b"])),
            *(Slot((*APP, "env", {"name": name}, "value")) for name in "ABC"),
            Slot((*APP, "ports", {"containerPort": 80, "protocol": "TCP"}, "name"), ("http", "web")),
            Slot((*APP, "ports", {"containerPort": 9000, "protocol": "TCP"}, "name"), ("admin", "web")),
            Slot((*APP, "resources", "limits", "cpu")),
            Slot((*APP, "resources", "limits", "memory"), ("1Gi", "2Gi")),
            Slot((*APP, "securityContext", "runAsUser"), (1, 2)),
            Slot((*APP, "securityContext", "runAsGroup"), (1, 2)),
            Slot((*SIDECAR, "image")),
            Slot((*POD, "nodeSelector"), ({"zone": "a"}, {"zone": "a", "disk": "ssd"})),
        ),
        shallowest_removal=5,
        narrow=(_path("spec", "template"),),
        excepted=_path(*APP, "env", {"name": "B"}),
        port_keys=("containerPort", "protocol"),
        replicas=("f:spec", "f:replicas"),
        empties=(
            NO_LABELS,
            Slot(("spec", "paused"), (False,)),
            Slot((*APP, "resources"), ({},)),
            Slot((*APP, "env", {"name": "POD"}, "valueFrom", "fieldRef"), ({"fieldPath": "metadata.name"},)),
        ),
        status=({"status": {"replicas": 1}}, {"status": {"replicas": 2}}, THROUGH_STATUS),
    ),
    "service": Shape(
        make("v1", "Service", "", spec={"clusterIP": "None"}),
        (
            *_metadata_slots(),
            Slot(("spec", "selector"), ({"app": "a"}, {"app": "b"}, {"app": "a", "tier": "x"})),
            Slot(("spec", "ports", {"port": 80, "protocol": "TCP"}, "name"), ("http", "web")),
            Slot(("spec", "ports", {"port": 80, "protocol": "UDP"}, "name"), ("quic", "web")),
            Slot(("spec", "ports", {"port": 80, "protocol": "TCP"}, "targetPort"), (8080, "named")),
            Slot(("spec", "publishNotReadyAddresses"), (True, False)),
        ),
        shallowest_removal=2,
        narrow=(_path("spec", "ports"),),
        excepted=_path("spec", "ports", {"port": 80, "protocol": "UDP"}),
        port_keys=("port", "protocol"),
    ),
    "configmap": Shape(
        make("v1", "ConfigMap", ""),
        (*_metadata_slots(), *(Slot(("data", key), ("1", "2", "")) for key in ("a", "b", "c.yaml"))),
        shallowest_removal=1,
        narrow=(_path("data"),),
        excepted=_path("data", "b"),
        empties=(NO_LABELS, Slot(("data",), ({},))),
    ),
    "secret": Shape(
        make("v1", "Secret", ""),
        (
            *_metadata_slots()[:2],
            *(Slot(("data", key), ENCODED) for key in "abc"),
            *(Slot(("stringData", key)) for key in "ab"),
        ),
        shallowest_removal=1,
        narrow=(_path("data"),),
        excepted=_path("data", "b"),
    ),
    "widget": Shape(
        make("example.com/v1", "Widget", "", spec={"shape": "round"}),
        (
            *_metadata_slots(),
            Slot(("spec", "size"), (0, 2, 3)),
            Slot(("spec", "colour"), ("1", "2", "")),
            Slot(("spec", "extra", "enabled"), (True, False)),
            Slot(("spec", "extra", "interval"), ("10m", "10m0s", "1h")),
            *(Slot(("spec", "parts", {"name": name}, "value")) for name in "ab"),
            Slot(("spec", "parts", {"name": "a"}, "weight"), (0, 1, 2)),
            Slot(("spec", "ports", {"port": 80, "protocol": "TCP"}, "note")),
            *(Slot(("spec", "tags", Member(tag))) for tag in "xyz"),
            Slot(("spec", "steps"), (["a"], ["b", "a"], [])),
            Slot(("spec", "routing"), ({"a": "1"}, {"a": "1", "b": "2"}, {})),
            *(Slot(("spec", "settings", key)) for key in ("p", "q/r~s")),
        ),
        shallowest_removal=2,
        narrow=(_path("spec", "parts"), _path("spec", "size"), _path("spec", "routing")),
        excepted=_path("spec", "parts", {"name": "b"}),
        port_keys=("port", "protocol"),
        versions=("example.com/v1", "example.com/v2"),
        replicas=("f:spec", "f:size"),
        empties=(NO_LABELS, Slot(("spec", "settings"), ({},))),
        status=({"status": {"phase": "1"}}, {"status": {"phase": "2"}}, THROUGH_STATUS),
    ),
}


def _small(api_version, kind, *slots):
    labels = SHAPES["configmap"].slots[:3]
    return Shape(make(api_version, kind, "", spec={}), (*labels, *slots), 2, (), (), versions=(api_version,) * 2)


CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
KINDS = SHAPES | {
    "gizmo": _small("example.com/v1", "Gizmo", Slot(("spec", "a"))),
    "namespace": _small("v1", "Namespace"),
    "claim": Shape(make("v1", "PersistentVolumeClaim", "", {"app": "x"}, spec=CLAIM), _metadata_slots(), 3, (), ()),
    "bare widget": Shape(
        make("example.com/v1", "Widget", ""),
        _metadata_slots(),
        2,
        (),
        (),
        versions=("example.com/v1",) * 2,
        status=({"status": {"phase": "1"}},),
    ),
    "text secret": Shape(make("v1", "Secret", ""), tuple(Slot(("stringData", key)) for key in "abc"), 1, (), ()),
    "lease": _small("coordination.k8s.io/v1", "Lease", Slot(("spec", "holderIdentity"))),
    "kustomization": _small(f"{flux.KUSTOMIZE}/v1", "Kustomization", Slot(("spec", "suspend"), (True, False))),
}
"""With those that only the filter is tested on."""

NARROW_KEYS = {
    "deployment": ([".spec.template"], '.spec.template.spec.containers[name="app"].env[name="B"]'),
    "service": ([".spec.ports"], '.spec.ports[port=80,protocol="UDP"]'),
    "configmap": ([".data"], ".data.b"),
    "secret": ([".data"], ".data.b"),
    "widget": ([".spec.parts", ".spec.size", ".spec.routing"], '.spec.parts[name="b"]'),
}
"""`narrow` and `excepted` as a policy spells them."""

RESOURCES = {
    "deployment": "deployments.apps",
    "service": "services",
    "configmap": "configmaps",
    "secret": "secrets",
    "widget": "widgets.example.com",
}

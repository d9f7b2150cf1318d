"""The webhooks that fieldguard is compared with. Each guards the objects that name it in their label `arm`."""

import base64
import os
import shutil
from pathlib import Path

from benchmarks.rig import GUARDED, Object, Rig
from webhook.kube.urls import WEBHOOK_CONFIGURATIONS
from webhook.sandbox.binaries import SandboxError
from webhook.sandbox.isolation import require_isolation
from webhook.sandbox.processes import free_port, is_free
from webhook.state.registration import PATH as REGISTRATION

NAMESPACE, PEERS_NAMESPACE = "kube-node-lease", "fieldguard-system"
"""fieldguard guards neither. The peer lets everything in the first one pass."""
PEER = "flux-drift-webhook"
_LOSES_A_FIELD = (
    "oldObject != null && oldObject.metadata.managedFields.exists(entry, "
    "entry.manager == 'kustomize-controller' && !(entry in object.metadata.managedFields))"
)
"""No condition that sees a theft can do less than compare one manager's entry."""


def peer_program() -> Path | None:
    """From `make bench TOOLS=DIR`."""
    folder = os.environ.get("FIELDGUARD_TOOLS")
    if folder and not (Path(folder) / PEER).is_file():
        raise SandboxError(f"missing: {Path(folder) / PEER}")
    return Path(folder).absolute() / PEER if folder else None


def register_floors(rig: Rig) -> None:
    """Under our own rules and condition: what the API server spends on a webhook, whoever answers."""
    port = rig.start_baseline("floor")
    on_update, on_create = rig.api.get(REGISTRATION)["webhooks"][:2]
    webhooks = [
        on_update | _for_arm(rig, "false", port, "/") | _called_if("false"),
        on_update | _for_arm(rig, "least", port, "/") | _called_if(_LOSES_A_FIELD),
        on_update | _for_arm(rig, "floor", port, "/"),
        on_create | _for_arm(rig, "floor", port, "/") | {"name": "floor-create.example.com"},
        on_update | _for_arm(rig, "unread", port, "/unread"),
    ]
    rig.api.call("POST", WEBHOOK_CONFIGURATIONS, {"metadata": {"name": "floors"}, "webhooks": webhooks}).ok()


def start_peer(rig: Rig, program: Path) -> None:
    """It may only read, so it cannot register itself for other objects."""
    require_isolation()
    plane, port, rbac = rig.plane, free_port(), "/apis/rbac.authorization.k8s.io/v1"
    reading = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "peer"}
    account = {"kind": "ServiceAccount", "name": "peer", "namespace": GUARDED}
    for path, body in (
        (f"/api/v1/namespaces/{GUARDED}/serviceaccounts", {}),
        (f"{rbac}/clusterroles", {"rules": [reading]}),
        (f"{rbac}/clusterrolebindings", {"roleRef": role, "subjects": [account]}),
    ):
        rig.api.call("POST", path, {"metadata": {"name": "peer"}, **body}).ok()
    for name in ("tls.crt", "tls.key"):
        shutil.copy(plane.directory / "serving.pem", plane.directory / name)
    flags = [f"--webhook-port={port}", f"--cert-dir={plane.directory}"]
    flags += ["--metrics-bind-addr=0", f"--health-probe-bind-addr=127.0.0.1:{free_port()}"]
    kubeconfig = plane.write_kubeconfig("peer", {"token": plane.token_for(GUARDED, "peer")})
    process = plane.spawn(PEER, [program, *flags], plane.environment | {"KUBECONFIG": str(kubeconfig)})
    process.wait_until(PEER, lambda: not is_free("127.0.0.1", port))
    every_update = {"operations": ["UPDATE"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"]}
    hook = {"admissionReviewVersions": ["v1"], "sideEffects": "None", "rules": [every_update]}
    configuration = {"metadata": {"name": "peer"}, "webhooks": [hook | _for_arm(rig, "peer", port, "/validate")]}
    rig.api.call("POST", WEBHOOK_CONFIGURATIONS.replace("mutating", "validating"), configuration).ok()


def _called_if(expression: str) -> Object:
    return {"matchConditions": [{"name": "only", "expression": expression}]}


def _for_arm(rig: Rig, arm: str, port: int, path: str) -> Object:
    namespace = PEERS_NAMESPACE if arm == "peer" else NAMESPACE
    trust = base64.b64encode(rig.plane.ca_file.read_bytes()).decode()
    return {
        "name": f"{arm}.example.com",
        "failurePolicy": "Fail",
        "clientConfig": {"url": f"https://127.0.0.1:{port}{path}", "caBundle": trust},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "objectSelector": {"matchLabels": {"arm": arm}},
    }

"""The control plane, the server and the objects that the benchmark measures with."""

import base64
import http.client
import json
import re
import socket
import ssl
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from webhook.sandbox.api import PATCH_TYPES
from webhook.sandbox.control_plane import ControlPlane, control_plane
from webhook.sandbox.installation import Installation
from webhook.sandbox.processes import free_port, is_free
from webhook.state.registration import PATH as REGISTRATION

Object = dict[str, Any]

GUARDED, UNSEEN = "guarded", "kube-system"
"""Namespaces. The API server never calls us for the second."""
OPERATOR = "system:serviceaccount:shop:operator"


def policy(action: str, other_rules: int = 0, inherit: bool = True) -> str:
    """As most people would write it: every resource and namespace."""

    def rule(manager: str) -> Object:
        return {"name": manager, "managers": [manager], "writers": {"users": [OPERATOR]}, "action": action}

    return json.dumps(
        {
            "mode": "enforce",
            "protect": [*(rule(f"operator-{index}") for index in range(other_rules)), rule("operator")],
            "inherit": [{"name": "attribution", "labels": ["team"]}] if inherit else [],
        }
    )


def everything_on() -> str:
    """The four presets with all their guards, a rule that reverts, and the namespace as a parent."""
    document, guards = json.loads(policy("revert")), {"guards": ["changes", "additions", "deletes"]}
    document["protect"] = [
        document["protect"][0] | guards,
        *({"name": name, "preset": name} | guards for name in ("flux", "argocd")),
        {"name": "helm", "preset": "helm", "writers": {"users": ["deployer"]}} | guards,
        {"name": "hpa", "preset": "hpa"},
    ]
    document["inherit"][0] |= {
        "labels": ["team", "cost-center"],
        "parents": ["*", "namespaces"],
        "children": ["pods", "persistentvolumeclaims", "configmaps"],
    }
    return json.dumps(document)


def deployment(name: str, variables: int = 40, value: str = "value", replicas: int = 2) -> Object:
    env = [{"name": f"SETTING_{index}", "value": f"{value}-{index}"} for index in range(variables)]
    container = {
        "name": "app",
        "image": "app:1",
        "env": env,
        "ports": [{"name": "http", "containerPort": 8080}],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
    }
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "labels": {"team": "a"}},
        "spec": spec,
    }


def new_image(image: str) -> Object:
    return {"spec": {"template": {"spec": {"containers": [{"name": "app", "image": image}]}}}}


def path_of(obj: Object, namespace: str) -> str:
    root = "apis" if "/" in obj["apiVersion"] else "api"
    return f"/{root}/{obj['apiVersion']}/namespaces/{namespace}/{obj['kind'].lower()}s/{obj['metadata']['name']}"


class Refusal(RuntimeError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Timer:
    """One kept-alive connection that parses nothing, so that the client adds little to what it measures."""

    def __init__(self, host: str, port: int, tls: ssl.SSLContext, server_name: str, token: str = "") -> None:
        self._connection = http.client.HTTPConnection(host, port)
        raw = socket.create_connection((host, port), 120)
        raw.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._connection.sock = tls.wrap_socket(raw, server_hostname=server_name)
        self._token = token
        self.last_body = b""

    def seconds(self, method: str, path: str, body: bytes, patch: str | None = None, expected: int = 200) -> float:
        headers = {
            "Authorization": f"Bearer {self._token}",
            "Content-Type": PATCH_TYPES.get(patch or "", "application/json"),
        }
        began = time.perf_counter()
        self._connection.request(method, path, body, headers)
        response = self._connection.getresponse()
        self.last_body = response.read()
        took = time.perf_counter() - began
        if response.status != expected:
            raise Refusal(response.status, f"{method} {path} answered {response.status}: {self.last_body[:500]!r}")
        return took

    def close(self) -> None:
        self._connection.close()


class Rig:
    def __init__(self, plane: ControlPlane) -> None:
        self.plane = plane
        self.api = plane.api
        self.installation = Installation(plane)
        self.replica = self.installation.start_replica().wait_ready()
        self.api.call("POST", "/api/v1/namespaces", {"metadata": {"name": GUARDED}}).ok()
        for name in (GUARDED, UNSEEN):
            self.api.call("POST", f"/api/v1/namespaces/{name}/serviceaccounts", {"metadata": {"name": "default"}})

    def restart(self) -> None:
        self.replica.process.kill()
        self.replica = self.installation.start_replica().wait_ready()

    def apply(self, obj: Object, namespace: str, manager: str = "operator") -> Object:
        stored: Object = self.api.call("PATCH", path_of(obj, namespace), obj, patch="apply", fieldManager=manager).ok()
        return stored

    def api_timer(self, token: str = "") -> Timer:
        """As a person: unlike the admin, real writers go through RBAC and flow control."""
        tls = ssl.create_default_context(cafile=self.plane.ca_file)
        return Timer("127.0.0.1", self.plane.port, tls, "127.0.0.1", token or self.plane.person_token)

    def webhook_timer(self) -> Timer:
        bundle = self.api.get(REGISTRATION)["webhooks"][0]["clientConfig"]["caBundle"]
        tls = ssl.create_default_context(cadata=base64.b64decode(bundle).decode())
        return Timer(self.replica.host, self.replica.port, tls, "fieldguard.fieldguard-system.svc")

    def review(self, obj: Object, patch: Object, kind: str = "strategic") -> bytes:
        """The review of a patch, from what the API server makes of it where we are not called."""
        old = self.apply(obj, UNSEEN)
        options = {"dryRun": "All", "fieldManager": "kubectl-patch"}
        new = self.api.call("PATCH", path_of(obj, UNSEEN), patch, patch=kind, groups=(), **options).ok()
        group, _, version = obj["apiVersion"].rpartition("/")
        kind_of = {"group": group, "version": version, "kind": obj["kind"]}
        resource = {"group": group, "version": version, "resource": f"{obj['kind'].lower()}s"}
        request = {
            "uid": "5f1c6f0e-7c1b-4b0e-9a53-0d6e4c7a1b22",
            "kind": kind_of,
            "resource": resource,
            "requestKind": kind_of,
            "requestResource": resource,
            "name": obj["metadata"]["name"],
            "namespace": GUARDED,
            "operation": "UPDATE",
            "dryRun": False,
            "userInfo": {"username": "alice", "groups": ["developers", "system:authenticated"]},
            "object": new,
            "oldObject": old,
            "options": {"kind": "UpdateOptions", "apiVersion": "meta.k8s.io/v1", "fieldManager": "kubectl-patch"},
        }
        review = {"kind": "AdmissionReview", "apiVersion": "admission.k8s.io/v1", "request": request}
        return json.dumps(review, separators=(",", ":")).encode()

    def start_baseline(self, name: str) -> int:
        """Returns its port."""
        plane, port = self.plane, free_port()
        api = {"API_URL": f"https://127.0.0.1:{plane.port}", "API_CA": str(plane.ca_file)}
        api["API_TOKEN"] = plane.token_for("fieldguard-system", "fieldguard")
        command = [sys.executable, "-m", "benchmarks.baselines", name, str(port), str(plane.directory / "serving.pem")]
        plane.spawn(name, command, plane.environment | api).wait_until(name, lambda: not is_free("127.0.0.1", port))
        return port

    def route(self) -> str:
        """As the API server calls it."""
        return f"{self.api.get(REGISTRATION)['webhooks'][0]['clientConfig']['service']['path']}?timeout=5s"

    def reviews(self, **labels: str) -> int:
        return int(self.replica.metric("fieldguard_reviews_total", **labels))

    def resident_mib(self, peak: bool = False) -> float:
        status = Path(f"/proc/{self.replica.process.pid}/status").read_text()
        return int(re.findall(rf"{'VmHWM' if peak else 'VmRSS'}:\s+(\d+)", status)[0]) / 1024


@contextmanager
def running_rig(controllers: bool) -> Iterator[Rig]:
    with control_plane(controllers=controllers) as plane:
        yield Rig(plane)

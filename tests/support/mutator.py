"""Someone else's mutating webhook."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.objects import config_map, make
from webhook.cluster.urls import WEBHOOK_CONFIGURATIONS
from webhook.sandbox.processes import wait_for

EARLIER, LATER = "a-mutator", "z-mutator"
"""The API server calls configurations in the order of their names."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        patch = base64.b64encode(json.dumps(self.server.patch).encode()).decode()
        response = {"uid": review.pop("request")["uid"], "allowed": True, "patchType": "JSONPatch", "patch": patch}
        body = json.dumps(review | {"response": response | {"warnings": ["mutated"]}}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def mutating(lab, name, data=None, **metadata):
    """Sets these parts of the metadata of each ConfigMap that is created in the lab's namespace.

    With `data`, it sets those keys, and on every update too.
    """
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(lab.plane.directory / "serving.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.patch = [{"op": "add", "path": f"/metadata/{key}", "value": value} for key, value in metadata.items()]
        server.patch += [{"op": "add", "path": f"/data/{key}", "value": value} for key, value in (data or {}).items()]
        operations = ["CREATE", "UPDATE"] if data else ["CREATE"]
        threading.Thread(target=server.serve_forever, daemon=True).start()
        bundle = base64.b64encode(lab.plane.ca_file.read_bytes()).decode()
        hook = {
            "name": "mutator.example.com",
            "admissionReviewVersions": ["v1"],
            "clientConfig": {"url": f"https://127.0.0.1:{server.server_port}/", "caBundle": bundle},
            "sideEffects": "None",
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": lab.namespace}},
            "rules": [
                {"operations": operations, "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
            ],
        }
        manifest = make("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", name, webhooks=[hook])
        lab.api.call("POST", WEBHOOK_CONFIGURATIONS, manifest).ok()
        probe = lab.thing(config_map("probe", {"team": "probe"}))
        try:
            wait_for("the other webhook", lambda: "mutated" in probe.create(dryRun="All").warnings)
            yield
        finally:
            lab.api.call("DELETE", f"{WEBHOOK_CONFIGURATIONS}/{name}")
            wait_for("the other webhook to go", lambda: "mutated" not in probe.create(dryRun="All").warnings)
            server.shutdown()

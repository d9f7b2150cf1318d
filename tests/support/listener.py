"""A webhook server inside the test, to see what the API server sends."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.objects import make
from webhook.cluster.urls import WEBHOOK_CONFIGURATIONS

NAME = "a-listener"
"""Configurations are called in the order of their names, so this one sees a write before fieldguard changes it."""
EVERY_WRITE = [{"operations": ["*"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*/*"]}]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        allowed = self.server.allows(self.path.partition("?")[0].lstrip("/"), review)
        response = {"uid": review["request"]["uid"], "allowed": allowed}
        body = json.dumps({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def listening(plane, group, allows):
    """Yields a function that registers webhooks, for the writes of users in `group` only.

    The API server's calls go to `allows(name of the webhook, review)`.
    """
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(plane.directory / "serving.pem")
    bundle = base64.b64encode(plane.ca_file.read_bytes()).decode()
    in_group = {"name": "in-group", "expression": f"'{group}' in request.userInfo.?groups.orValue([])"}
    path = f"{WEBHOOK_CONFIGURATIONS}/{NAME}"

    def register(*hooks):
        webhooks = [
            {"admissionReviewVersions": ["v1"], "rules": EVERY_WRITE, **hook}
            | {"clientConfig": {"url": f"https://127.0.0.1:{server.server_port}/{hook['name']}", "caBundle": bundle}}
            | {"matchConditions": [in_group, *hook.get("matchConditions", [])]}
            | {"sideEffects": "None", "failurePolicy": "Fail", "timeoutSeconds": 30}
            for hook in hooks
        ]
        manifest = make("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", NAME, webhooks=webhooks)
        plane.api.call("PATCH", path, manifest, patch="apply", fieldManager="test").ok()

    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.socket, server.allows = tls.wrap_socket(server.socket, server_side=True), allows
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield register
        finally:
            plane.api.call("DELETE", path)
            server.shutdown()

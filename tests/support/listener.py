"""A webhook that keeps the reviews that it is sent, and refuses each write so that nothing is stored."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.objects import make
from webhook.cluster.urls import WEBHOOK_CONFIGURATIONS


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.reviews.append(review)
        response = {"uid": review["request"]["uid"], "allowed": False}
        body = json.dumps({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def listening(plane, condition):
    """Yields the list of reviews for the writes that meet the CEL `condition`."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(plane.directory / "serving.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.socket, server.reviews = tls.wrap_socket(server.socket, server_side=True), []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        bundle = base64.b64encode(plane.ca_file.read_bytes()).decode()
        hook = {
            "name": "listener.example.com",
            "admissionReviewVersions": ["v1"],
            "clientConfig": {"url": f"https://127.0.0.1:{server.server_port}/", "caBundle": bundle},
            "sideEffects": "None",
            "matchConditions": [{"name": "wanted", "expression": condition}],
            "rules": [{"operations": ["*"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*/*"]}],
        }
        manifest = make("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "listener", webhooks=[hook])
        plane.api.call("POST", WEBHOOK_CONFIGURATIONS, manifest).ok()
        try:
            yield server.reviews
        finally:
            plane.api.call("DELETE", f"{WEBHOOK_CONFIGURATIONS}/listener")
            server.shutdown()

"""An HTTPS server on loopback that stands in for someone else's webhook."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        response = self.server.respond(self.path.partition("?")[0].lstrip("/"), review)
        envelope = {"apiVersion": review["apiVersion"], "kind": review["kind"]}
        body = json.dumps(envelope | {"response": {"uid": review["request"]["uid"], **response}}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serving(plane, respond):
    """Yields a function from a route to its `clientConfig`. Calls go to `respond(route, review)`."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(plane.directory / "serving.pem")
    bundle = base64.b64encode(plane.ca_file.read_bytes()).decode()
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.socket, server.respond = tls.wrap_socket(server.socket, server_side=True), respond
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield lambda route: {"url": f"https://127.0.0.1:{server.server_port}/{route}", "caBundle": bundle}
        finally:
            server.shutdown()

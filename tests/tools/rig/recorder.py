"""A webhook that runs just before fieldguard, lets everything through, and keeps the reviews that it sees."""

import base64
import json
import ssl
from contextlib import contextmanager

from tests.tools.rig.serving import serving

WATCHED = "example.com/recorded"
"""The label of a namespace whose writes are recorded."""


class Recorder:
    def __init__(self):
        self.by_hand = None
        """The request of the last write by a person."""
        self.on_tool_write = lambda request: None

    def answer(self, _, body):
        request = json.loads(body)["request"]
        if request["userInfo"]["username"].startswith("system:"):
            self.on_tool_write(request)
        else:
            self.by_hand = request
        response = {"uid": request["uid"], "allowed": True}
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
        return 200, {"Content-Type": "application/json"}, json.dumps(review).encode()


@contextmanager
def recorder(plane, tools_too):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(plane.directory / "serving.pem")
    kept = Recorder()
    wanted = "!request.userInfo.username.startsWith('system:')"
    if tools_too:
        wanted += " || !request.dryRun && !(request.resource.resource in ['events', 'endpoints', 'endpointslices'])"
    with serving(kept.answer, tls) as port:
        trust = base64.b64encode(plane.ca_file.read_bytes()).decode()
        rule = {"operations": ["UPDATE", "DELETE"], "apiGroups": ["*"], "apiVersions": ["*"], "scope": "Namespaced"}
        webhook = {
            "name": "recorder.example.com",
            "admissionReviewVersions": ["v1"],
            "clientConfig": {"url": f"https://127.0.0.1:{port}/", "caBundle": trust},
            "namespaceSelector": {"matchLabels": {WATCHED: "true"}},
            "matchConditions": [{"name": "wanted", "expression": wanted}],
            "rules": [rule | {"resources": ["*", "*/scale"]}],
            "sideEffects": "None",
            "timeoutSeconds": 30,
        }
        # The API server calls configurations in the order of their names.
        configuration = {"metadata": {"name": "a-recorder"}, "webhooks": [webhook]}
        plane.api.call(
            "POST", "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations", configuration
        ).ok()
        yield kept

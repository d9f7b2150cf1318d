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
        self.on_tool_write = self._on_hand_write = lambda request: None

    @contextmanager
    def watching(self, on_hand_write):
        """Calls this with each request of a person, before the write is stored."""
        earlier, self._on_hand_write = self._on_hand_write, on_hand_write
        try:
            yield
        finally:
            self._on_hand_write = earlier

    def answer(self, _, body):
        request = json.loads(body)["request"]
        if request["userInfo"]["username"].startswith("system:"):
            self.on_tool_write(request)
        else:
            self._on_hand_write(request)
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
        wanted += " || has(request.namespace) && !request.dryRun"
        wanted += " && !(request.resource.resource in ['events', 'endpoints', 'endpointslices'])"
    with serving(kept.answer, tls) as port:
        trust = base64.b64encode(plane.ca_file.read_bytes()).decode()
        rule = {"operations": ["UPDATE", "DELETE"], "apiGroups": ["*"], "apiVersions": ["*"]}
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

"""Someone else's mutating webhook."""

import base64
import json
from contextlib import contextmanager

from tests.support.objects import config_map, make
from tests.support.other_webhook import serving
from webhook.kube.urls import WEBHOOK_CONFIGURATIONS
from webhook.sandbox.processes import wait_for

EARLIER, LATER = "a-mutator", "z-mutator"
"""The API server calls configurations in the order of their names."""


@contextmanager
def mutating(lab, name, data=None, **metadata):
    """Sets these parts of the metadata of each ConfigMap that is created in the lab's namespace.

    With `data`, it sets those keys, and on every update too.
    """
    changes = {f"/metadata/{key}": value for key, value in metadata.items()}
    changes |= {f"/data/{key}": value for key, value in (data or {}).items()}
    patch = json.dumps([{"op": "add", "path": path, "value": value} for path, value in changes.items()]).encode()
    response = {"allowed": True, "patchType": "JSONPatch", "patch": base64.b64encode(patch).decode()}
    operations = ["CREATE", "UPDATE"] if data else ["CREATE"]
    with serving(lab.plane, lambda _route, _review: response | {"warnings": ["mutated"]}) as client_config:
        hook = {
            "name": "mutator.example.com",
            "admissionReviewVersions": ["v1"],
            "clientConfig": client_config(""),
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

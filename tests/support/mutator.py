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
    patch = [{"op": "add", "path": path, "value": value} for path, value in changes.items()]
    with _patching(lab, name, ["CREATE", "UPDATE"] if data else ["CREATE"], ["configmaps"], lambda _request: patch):
        yield


def restoring_entries(lab, name):
    """Gives every update in the lab's namespace the managedFields that are stored."""

    def patch_for(request):
        stored = request["oldObject"] and request["oldObject"]["metadata"]["managedFields"]
        return [{"op": "add", "path": "/metadata/managedFields", "value": stored}] if stored else []

    return _patching(lab, name, ["CREATE", "UPDATE"], ["configmaps", "deployments"], patch_for)


@contextmanager
def _patching(lab, name, operations, resources, patch_for):
    def respond(_route, review):
        request = review["request"]
        patch = base64.b64encode(json.dumps(patch_for(request)).encode()).decode()
        warnings = ["mutated"] if request["operation"] == "CREATE" else []
        return {"allowed": True, "patchType": "JSONPatch", "patch": patch, "warnings": warnings}

    with serving(lab.plane, respond) as client_config:
        hook = {
            "name": "mutator.example.com",
            "admissionReviewVersions": ["v1"],
            "clientConfig": client_config(""),
            "sideEffects": "None",
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": lab.namespace}},
            "rules": [{"operations": operations, "apiGroups": ["*"], "apiVersions": ["v1"], "resources": resources}],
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

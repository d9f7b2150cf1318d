"""A webhook server inside the test, to see what the API server sends."""

from contextlib import contextmanager

from tests.support.objects import make
from tests.support.other_webhook import serving
from webhook.kube.urls import WEBHOOK_CONFIGURATIONS

NAME = "a-listener"
"""Configurations are called in the order of their names, so this one sees a write before fieldguard changes it."""
EVERY_WRITE = [{"operations": ["*"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*/*"]}]


@contextmanager
def listening(plane, group, allows):
    """Yields a function that registers webhooks, for the writes of users in `group` only.

    The API server's calls go to `allows(name of the webhook, review)`.
    """
    in_group = {"name": "in-group", "expression": f"'{group}' in request.userInfo.?groups.orValue([])"}
    path = f"{WEBHOOK_CONFIGURATIONS}/{NAME}"

    def register(*hooks):
        webhooks = [
            {"admissionReviewVersions": ["v1"], "rules": EVERY_WRITE, **hook}
            | {"clientConfig": client_config(hook["name"])}
            | {"matchConditions": [in_group, *hook.get("matchConditions", [])]}
            | {"sideEffects": "None", "failurePolicy": "Fail", "timeoutSeconds": 30}
            for hook in hooks
        ]
        manifest = make("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", NAME, webhooks=webhooks)
        plane.api.call("PATCH", path, manifest, patch="apply", fieldManager="test").ok()

    with serving(plane, lambda name, review: {"allowed": allows(name, review)}) as client_config:
        try:
            yield register
        finally:
            plane.api.call("DELETE", path)

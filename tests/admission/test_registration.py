import hashlib
import json

from webhook.admission.stamp import REVISION
from webhook.admission.webhooks import build_webhooks

from tests.policy.test_load import EVERY_KEY
from tests.support.lab import policy_text, rule
from webhook.admission.verdict import Settings
from webhook.policy.load import load_policy

DIGEST_BY_REVISION = {1: "7fb1ba4af949"}


def webhooks(text):
    return build_webhooks(Settings(load_policy(text)))


def test_a_change_to_the_generator_raises_the_revision():
    """Otherwise an upgrade would leave the old registration in place."""
    texts = (EVERY_KEY, policy_text({"name": "h", "preset": "hpa"}, rule(writers=None, fields=[".status"])))
    digest = hashlib.sha256(json.dumps([webhooks(text) for text in texts]).encode()).hexdigest()[:12]
    assert digest == DIGEST_BY_REVISION[REVISION]


def test_only_named_resources_and_namespaces_cost_the_api_server_anything():
    guard, _policy = webhooks(policy_text(rule(resources=["configmaps", "deployments.apps"], namespaces=["shop"])))
    assert [(each["apiGroups"], each["resources"]) for each in guard["rules"]] == [
        ([""], ["configmaps"]),
        (["apps"], ["deployments"]),
        (["apps"], ["deployments/scale"]),
    ]
    assert {"key": "kubernetes.io/metadata.name", "operator": "In", "values": ["shop"]} in (
        guard["namespaceSelector"]["matchExpressions"]
    )
    assert [hook["name"] for hook in webhooks("")] == ["policy.fieldguard.io"]

from tests.admission.golden import FILE, golden_text, webhooks
from tests.support.lab import policy_text, rule


def test_a_change_to_the_generator_raises_the_revision():
    """Otherwise an older replica would undo it during an upgrade. Raise REVISION, then run `make golden`."""
    assert golden_text() == FILE.read_text()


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

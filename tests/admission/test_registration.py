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


def test_each_operation_has_a_webhook_of_its_own():
    text = policy_text(rule(guards=["changes", "deletes"]), inherit=[{"name": "team", "labels": ["team"]}])
    operations = {hook["name"]: {each["operations"][0] for each in hook["rules"]} for hook in webhooks(text)[:-1]}
    assert operations == {
        "guard.fieldguard.io": {"UPDATE"},
        "guard-create.fieldguard.io": {"CREATE"},
        "guard-delete.fieldguard.io": {"DELETE"},
    }

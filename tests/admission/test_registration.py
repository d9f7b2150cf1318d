import pytest

from tests.released.files import RELEASES, captured
from tests.support.lab import policy_text, rule
from webhook.admission.verdict import Settings
from webhook.policy.load import load_policy
from webhook.policy.load import policy_text as stored_text
from webhook.registration.revision import REVISION
from webhook.registration.stamp import digest_of_webhooks, intact_stamp
from webhook.registration.webhooks import build_webhooks


def webhooks(text):
    return build_webhooks(Settings(load_policy(text)))


@pytest.mark.parametrize("release", RELEASES)
def test_webhooks_that_differ_from_a_releases_have_a_higher_revision(release):
    """Otherwise that release's replicas would undo them during an upgrade."""
    stamp = intact_stamp(captured(release, "registration"))
    ours = digest_of_webhooks(webhooks(stored_text(captured(release, "fieldguard"))))
    assert stamp.revision < REVISION or (stamp.revision, stamp.webhooks) == (REVISION, ours)


def test_only_named_resources_and_namespaces_cost_the_api_server_anything():
    guard, *_ = webhooks(policy_text(rule(resources=["configmaps", "deployments.apps"], namespaces=["shop"])))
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
        "status.fieldguard.io": {"UPDATE"},
        "evictions.fieldguard.io": {"CREATE"},
    }

"""Faults that the random tests found, each with its smallest input. Those that need no cluster are scenarios."""

from tests.cluster.model.worlds import EVERY_GUARD, SELECTOR
from tests.support.lab import ALICE, policy_text, rule
from tests.support.objects import config_map, make
from webhook.admission.verdict import Settings
from webhook.kube.urls import WEBHOOK_CONFIGURATIONS
from webhook.policy.load import load_policy
from webhook.policy.presets import PRESETS
from webhook.registration.webhooks import build_webhooks


def test_after_a_revert_a_write_that_changes_nothing_is_not_stored(lab):
    lab.policy(rule(action="revert"))
    thing = lab.applied(config_map())
    thing.patch({"data": {"c": "1"}}).ok()
    reverted = thing.apply(config_map(a="stolen", d="1"), ALICE, "other", force=True).ok()
    assert reverted["data"] == {"a": "1", "b": "2", "c": "1", "d": "1"}
    assert thing.patch({}).ok() == reverted


def test_the_api_server_compiles_every_preset_with_every_guard_alone_and_as_a_table(lab):
    """It refuses a list that mixes a text with a field, and the policy is then never registered."""
    for namespaces in ("a", "abc"):
        rules = [
            {"name": f"{name}-{each}", "preset": name, "namespaces": [each], "writers": {"users": ["ci"]}}
            | {"guards": EVERY_GUARD, "selector": SELECTOR}
            for name in PRESETS
            for each in namespaces
        ]
        webhooks = build_webhooks(Settings(load_policy(policy_text(*rules))))
        configuration = {"metadata": {"name": "compiles"}, "webhooks": webhooks}
        reply = lab.api.call("POST", WEBHOOK_CONFIGURATIONS, configuration, dryRun="All")
        assert reply.code == 201, [line[-200:] for line in reply.message.splitlines() if "ERROR" in line]


def test_a_reverted_addition_to_a_secret_does_not_pass_at_the_second_apply(lab):
    lab.policy(rule(action="revert", guards=["additions"]))
    thing = lab.applied(make("v1", "Secret", "key", stringData={"a": "1"}))
    before = thing.get()
    for _ in range(2):
        assert thing.apply(make("v1", "Secret", "key", stringData={"b": "2"}), ALICE, "other").ok() == before

"""`guards: [deletes]`."""

import json

import pytest

from tests.support.lab import (
    KEDA,
    ON_CALL,
    OPERATOR,
    assert_denied,
    assert_untouched,
    assert_warned,
    override_annotations,
    policy_text,
    rule,
)
from tests.support.objects import config_map, make

GUARDS = ["changes", "deletes"]


def delete(thing, user="alice"):
    return thing.api.call("DELETE", thing.path, user=user)


@pytest.mark.parametrize("action", ["deny", "revert"])
def test_an_outsiders_delete_is_denied_under_either_action(lab, action):
    lab.policy(rule(guards=GUARDS, action=action))
    thing = lab.applied(config_map())
    before = thing.get()
    assert_denied(delete(thing), "would delete", 'remove it from what "operator" deploys')
    assert_denied(lab.api.call("DELETE", thing.collection, user="root", groups=["system:masters"]), "would delete")
    replaced = lab.kubectl("replace", "--force", "-f", "-", stdin=json.dumps(config_map(a="mine")))
    assert replaced.returncode == 1 and "would delete" in replaced.stderr
    assert thing.get() == before
    assert {(each["outcome"], each["object"]["name"]) for each in lab.findings(3)} == {("denied", "settings")}


@pytest.mark.parametrize(("mode", "warns"), [("audit", False), ("warn", True)])
def test_the_other_modes_record_it(lab, mode, warns):
    lab.policy(rule(guards=GUARDS), mode=mode)
    reply = delete(lab.applied(config_map()))
    assert_warned(reply, "enforcing would deny this deletion") if warns else assert_untouched(reply)
    assert [each["outcome"] for each in lab.findings()] == ["would-deny"]


def test_the_writer_an_allowed_user_and_other_peoples_objects_make_no_call(lab):
    lab.policy(rule(guards=GUARDS, allow=[{"users": [KEDA], "names": ["scratch-*"]}]))
    own, scratch, kept = (lab.applied(config_map(name)) for name in ("own", "scratch-1", "kept"))
    held = lab.applied(config_map("held"), manager="someone")
    held.patch({"metadata": {"finalizers": ["example.com/hold"]}}, user=OPERATOR, manager="operator").ok()
    with lab.no_calls():
        assert_untouched(delete(own, OPERATOR))
        assert_untouched(delete(scratch, KEDA))
        assert_untouched(delete(held))
    assert_denied(delete(kept, KEDA), 'add to the allow list of rule "ops": {users:')


def test_an_allow_entry_for_some_fields_allows_no_delete(lab):
    lab.policy(rule(guards=GUARDS, allow=[{"users": [KEDA], "fields": [".spec.replicas"]}]))
    assert_denied(delete(lab.applied(config_map()), KEDA), "would delete")


def test_a_namespace_that_the_manager_deploys_is_guarded(lab):
    lab.policy(rule(guards=GUARDS))
    namespace = lab.applied(make("v1", "Namespace", f"{lab.namespace}-own", {"team": "a"}))
    assert_denied(delete(namespace), "would delete")


def test_anyone_may_clean_up_in_a_namespace_that_is_going(lab):
    lab.policy(rule(guards=GUARDS))
    thing = lab.applied(config_map())
    lab.api.call("DELETE", f"/api/v1/namespaces/{lab.namespace}").ok()
    assert_untouched(delete(thing))


def test_an_override_lets_a_delete_through(lab):
    lab.policy(rule(guards=GUARDS))
    thing = lab.applied(config_map())
    thing.annotate(override_annotations()).ok()
    assert_denied(delete(thing), "you lack the verb")
    assert_warned(delete(thing, ON_CALL), "override in use: this write deletes the object")


def test_without_the_guard_deletes_are_not_even_registered(lab):
    lab.policy(rule())
    operations = {
        name for hook in lab.registration()["webhooks"] for each in hook["rules"] for name in each["operations"]
    }
    assert "DELETE" not in operations
    assert_untouched(delete(lab.applied(config_map())))


@pytest.mark.parametrize("keys", [rule(writers=None), {"name": "helm", "preset": "helm"}])
def test_the_guard_needs_writers(lab, keys):
    done = lab.cli("check", "-", stdin=policy_text(keys | {"guards": GUARDS}))
    assert done.returncode == 1 and "needs writers, as a delete names no manager" in done.stdout + done.stderr

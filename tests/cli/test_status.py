import asyncio
import json

from tests.support.lab import OPERATOR, policy_text, rule
from tests.support.objects import binding, config_map, make, owned_by, role_to_read
from webhook.cli.session import Session
from webhook.kube.client import connect
from webhook.kube.credentials import Connection
from webhook.policy.load import digest_of
from webhook.sandbox.processes import wait_for
from webhook.state.registration import PATH as REGISTRATION


def status(lab, *flags):
    done = lab.cli("status", "-o", "json", *flags)
    answer = json.loads(done.stdout)
    assert done.returncode == (0 if answer["ready"] else 1)
    return answer


def test_ready_shows_each_replicas_policy_and_certificate(lab):
    text = policy_text(rule(name="fresh"))
    lab.installation.write_policy(text).ok()
    answer = status(lab, "--wait")
    assert answer["ready"] and answer["roundTrip"]
    [replica] = answer["replicas"]
    assert replica["policy"] == digest_of(text) and replica["certificateExpiry"]
    shown = lab.cli("status").stdout
    assert shown.startswith("Ready\n") and replica["name"] in shown and "CERTIFICATE EXPIRES" in shown
    with lab.paused():
        assert "capped at audit" in status(lab)["reasons"][0]


def test_an_unreachable_webhook_never_looks_ready(bare):
    assert "no replica is running" in str(status(bare)["reasons"])
    # Healthy by its own account, but not where the Service leads.
    bare.start(behind_service=True).wait_ready()
    answer = status(bare, "--wait", "--timeout", "2s")
    assert [replica["problems"] for replica in answer["replicas"]] == [[]]
    assert not answer["roundTrip"] and "cannot reach the webhook" in answer["reasons"][0]
    bare.api.call("DELETE", REGISTRATION).ok()
    assert "no MutatingWebhookConfiguration" in status(bare)["reasons"][0]


def test_missing_rights_for_parents_come_with_the_yaml_that_grants_them(live):
    teams = {"name": "teams", "labels": ["team"]}
    live.policy(inherit=[teams])
    parent = live.created(make("example.com/v1", "Gadget", "gadget", {"team": "a"})).get()
    live.created(owned_by(config_map(), parent))
    wait_for("the finding", lambda: (answer := status(live))["ready"] and "gadgets" in str(answer["warnings"]))

    live.policy(inherit=[teams | {"parents": ["*", "*.example.com"]}])
    assert status(live)["unreadableParents"] == ["gadgets.example.com"]
    live.policy(inherit=[teams | {"parents": ["*.example.com"]}])
    answer = status(live)
    assert not answer["ready"] and answer["unreadableParents"] == ["gadgets.example.com"]
    assert live.cli("status").stdout.endswith(answer["grant"])
    live.plane.kubectl("apply", "-f", "-", stdin=answer["grant"])
    assert status(live, "--wait")["ready"]
    assert live.created(owned_by(config_map("second"), parent)).labels() == {"team": "a"}
    live.plane.kubectl("delete", "-f", "-", stdin=answer["grant"])


def test_a_made_up_owner_neither_fails_status_nor_earns_a_grant(lab):
    lab.policy(inherit=[{"name": lab.namespace, "labels": ["team"], "required": True}])
    made_up = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "none", "uid": "1"}}
    assert lab.thing(owned_by(config_map(), made_up)).create().code == 403
    answer = wait_for("the finding", lambda: "nodes" in str((found := status(lab, "--wait"))["warnings"]) and found)
    assert answer["ready"] and answer["grant"] is None and answer["unreadableParents"] == []
    assert '"alice" gave as the owner' in answer["warnings"][0]


def test_it_is_not_ready_while_a_required_rule_refuses_a_controller_its_children(lab):
    teams = {"name": lab.namespace, "labels": ["team"], "required": True}
    lab.policy(inherit=[teams])
    child = lab.thing(owned_by(config_map(), lab.created(make("example.com/v1", "Gadget", "gadget")).get()))
    assert child.create(user=OPERATOR).code == 403
    answer = wait_for("the finding", lambda: "gadgets" in str((found := status(lab))["reasons"]) and found)
    assert f'stops "{OPERATOR}" from creating configmaps' in str(answer["reasons"]) and answer["grant"] is None

    lab.policy(inherit=[teams | {"parents": ["deployments.apps"]}])
    child.create(user=OPERATOR).ok()
    assert status(lab, "--wait")["ready"]


def test_a_user_who_may_not_read_the_registration_learns_of_the_off_switch_from_the_replicas(lab):
    kubeconfig = lab.kubeconfig_of("reader")
    role = role_to_read(lab.namespace, "", "configmaps")
    for manifest in (role, binding(lab.namespace, "ServiceAccount", "reader", lab.namespace)):
        lab.created(manifest, user=None)
    lab.policy(rule())

    async def is_paused():
        async with connect(Connection(str(kubeconfig))) as client:
            session = Session(client)
            assert await session.configuration() is None
            return (await session.settings()).paused

    with lab.paused():
        wait_for("the switch", lambda: asyncio.run(is_paused()))
    wait_for("its end", lambda: not asyncio.run(is_paused()))

"""What a command cannot find out, it says. It never takes that for an empty answer."""

import asyncio
import json

import pytest

from tests.cli.test_habits import assert_one_line
from tests.support.lab import Thing, policy_text, rule, running_site
from tests.support.objects import binding, config_map, make, role_to_read
from webhook.kube import client
from webhook.kube.credentials import Connection
from webhook.sandbox.installation import CONFIG_MAPS
from webhook.sandbox.processes import wait_for
from webhook.state.registration import PATH as REGISTRATION


def install_elsewhere(bare, text):
    """With its webhook configuration deleted, as the off switch says."""
    home = bare.new_namespace()
    bare.created(make("v1", "ConfigMap", "fieldguard") | {"data": {"policy.yaml": text}}, home)
    bare.api.call("DELETE", REGISTRATION).ok()
    return home


def test_finding_no_policy_is_an_error_that_says_how_to_name_the_namespace(bare):
    home = install_elsewhere(bare, policy_text(rule()))
    bare.applied(config_map())
    for command, code in ((["backfill", "--prune", "--apply"], 1), (["scan"], 2)):
        done = bare.cli(*command, "-n", bare.namespace)
        assert_one_line(done, "no policy was found in the namespace fieldguard-system")
        assert done.returncode == code and "FIELDGUARD_NAMESPACE=" in done.stderr
    named = bare.cli("scan", "-n", bare.namespace, "-o", "json", env={"FIELDGUARD_NAMESPACE": home})
    assert json.loads(named.stdout)["rules"] == [{"name": "ops", "objects": 1}]


def test_a_user_who_may_not_read_the_webhooks_is_told_how_to_name_the_namespace(bare):
    kubeconfig = bare.kubeconfig_of("tenant")
    assert_one_line(bare.cli("scan", "--kubeconfig", kubeconfig), "FIELDGUARD_NAMESPACE=")
    bare.created(role_to_read(bare.namespace, "", "configmaps"), user=None)
    bare.created(binding(bare.namespace, "ServiceAccount", "tenant", bare.namespace), user=None)
    wait_for("the right", lambda: "no policy was found" in bare.cli("scan", "--kubeconfig", kubeconfig).stderr)


@pytest.mark.parametrize("data", [{}, {"policy.yaml": "protect: ["}], ids=["no data", "never valid"])
def test_a_config_map_without_a_usable_policy_is_no_empty_policy(bare, data):
    bare.api.call("POST", CONFIG_MAPS, {"metadata": {"name": "fieldguard"}, "data": data}).ok()
    done = bare.cli("backfill", "--prune", "--apply", "-n", bare.namespace)
    assert done.returncode == 1 and "error: no policy was found" in done.stderr


def test_a_policy_with_no_rules_is_no_error(bare):
    home = {"FIELDGUARD_NAMESPACE": install_elsewhere(bare, "protect: []")}
    for command in (["backfill", "configmaps", "--prune", "--apply"], ["scan"]):
        assert bare.cli(*command, "-n", bare.namespace, env=home).returncode == 0


def test_an_api_group_that_is_down_is_named(bare):
    # No such Service exists, so the API server dials nothing.
    spec = {"group": "down.example.com", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 1}
    spec |= {"service": {"namespace": bare.namespace, "name": "gone"}, "insecureSkipTLSVerify": True}
    services = "/apis/apiregistration.k8s.io/v1/apiservices"
    bare.api.call("POST", services, {"metadata": {"name": "v1.down.example.com"}, "spec": spec}).ok()
    try:
        wait_for("the group", lambda: "down.example.com" in json.dumps(bare.api.get("/apis")))
        for command in (["init"], ["scan", "--policy", "-"]):
            done = bare.cli(*command, "-n", bare.namespace, stdin=policy_text(rule()))
            assert done.returncode == 0 and "warning: left out the types of down.example.com/v1" in done.stderr
        assert_one_line(bare.cli("owners", "things/a"), "unless it is in down.example.com/v1")
    finally:
        bare.api.call("DELETE", f"{services}/v1.down.example.com").ok()


@pytest.mark.slow
def test_a_list_that_expires_starts_again_and_gives_each_object_once(monkeypatch):
    monkeypatch.setattr(client, "PAGE_SIZE", 2)
    with running_site(serve=False, flags=["--etcd-compaction-interval=1s", "--watch-cache=false"]) as site:
        api, path = site.plane.api, "/api/v1/namespaces/default/configmaps"
        things = [Thing(api, make("v1", "ConfigMap", name), "default") for name in "abcde"]
        for thing in things:
            thing.create().ok()

        def let_it_expire():
            token = api.get(path, limit="2")["metadata"]["continue"]
            things[0].patch({"data": {"later": "write"}}).ok()
            wait_for("a compaction", lambda: api.call("GET", path, limit="2", **{"continue": token}).code == 410)

        async def names():
            async with client.connect(Connection(str(site.plane.kubeconfig))) as connected:
                items = connected.pages(path)
                first = await anext(items)
                let_it_expire()
                return [item["metadata"]["name"] for item in (first, *[item async for item in items])]

        assert asyncio.run(names()) == list("abcde")

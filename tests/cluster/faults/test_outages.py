import asyncio
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.support import argocd
from tests.support.lab import ALICE, KEDA, OPERATOR, assert_denied, assert_untouched, assert_warned, policy_text, rule
from tests.support.network import relay, repeating
from tests.support.objects import config_map, deployment, make, owned_by, widget
from webhook.kube import watch
from webhook.kube.client import connect
from webhook.kube.credentials import Connection
from webhook.sandbox.api import Api
from webhook.sandbox.processes import free_port, wait_for
from webhook.state.registration import PATH as REGISTRATION

STEAL = {"data": {"a": "x"}}
TEAMS = {"name": "teams", "labels": ["team"]}
FLOW_CONTROL = "/apis/flowcontrol.apiserver.k8s.io/v1"


def api_with(bare, token):
    return Api(bare.plane.port, ssl.create_default_context(cafile=bare.plane.ca_file), token)


def new_child(bare, parent, name, **options):
    return bare.thing(owned_by(config_map(name), parent)).create(**options)


def test_with_the_server_dead_under_fail_only_thefts_fail_and_the_api_server_restarts(bare):
    replica = bare.start().wait_ready()
    selected = {"matchLabels": {"strict": "yes"}}
    bare.policy(
        rule(allow=[{"users": [KEDA], "fields": [".spec.replicas"]}]),
        rule(name="everyone", managers=["kube-apiserver", "api-priority*"], writers={"users": []}),
        rule(name="by-name", managers=["tool"], writers=None),
        rule(name="auditing", managers=["audited"], mode="audit"),
        rule(name="elsewhere", managers=["strict"], namespaceSelector=selected),
        {"name": "flux", "preset": "flux"},
        inherit=[TEAMS, TEAMS | {"name": "must", "required": True, "namespaceSelector": selected}],
        failurePolicy="Fail",
    )
    strict = bare.new_namespace("strict", selected["matchLabels"])
    replica.process.kill()
    bare.plane.api_server.kill()
    bare.plane.start_api_server()

    thing, web = bare.applied(config_map()), bare.applied(deployment())
    for reply in (thing.patch(STEAL), web.scale(0), bare.applied(config_map(), strict, manager="strict").patch(STEAL)):
        assert reply.code == 500 and "failed calling webhook" in reply.message
    assert_untouched(thing.patch({"data": {"new": "1"}}))
    assert_untouched(thing.patch(STEAL, user=OPERATOR))
    assert_untouched(web.scale(3, KEDA))
    assert_untouched(bare.created(config_map("named"), manager="tool").patch(STEAL, manager=None, agent="tool/1"))
    for manager in ("audited", "strict", "unprotected"):
        assert_untouched(bare.applied(config_map(manager), manager=manager).patch(STEAL))
    by_flux = bare.applied(config_map("flux"), user=ALICE, manager="kustomize-controller")
    assert_untouched(by_flux.patch({"data": {"new": "1"}}))

    parent = bare.created(widget(labels={"team": "a"})).get()
    assert_untouched(new_child(bare, parent, "child"))
    assert bare.thing(owned_by(config_map("child"), parent), strict).create().code == 500

    bare.api.call("DELETE", REGISTRATION).ok()
    wait_for("the uninstall", lambda: web.scale(0).code == 200)


def test_it_outlives_the_api_server_and_catches_up(bare):
    replica = bare.start().wait_ready()
    bare.policy(rule())
    thing = bare.applied(config_map())
    bare.plane.api_server.kill()
    wait_for("it to notice", lambda: replica.metric("fieldguard_cluster_errors_total", task="watch"))
    assert replica.fetch("/healthz")[0] == replica.fetch("/readyz")[0] == 200
    latecomer = bare.start(behind_service=True)
    wait_for("liveness", lambda: latecomer.fetch("/healthz")[0] == 200)
    assert "the policy has not been read yet" in latecomer.fetch("/readyz")[1]

    bare.plane.start_api_server()
    assert_denied(thing.patch(STEAL))
    latecomer.wait_ready()
    bare.policy(rule(mode="warn"))
    assert_warned(thing.patch(STEAL), "enforcing would deny")


def test_when_the_link_goes_silent_look_ups_give_up_in_time_and_watches_recover(bare):
    port, token = free_port(), bare.plane.token_for("fieldguard-system", "fieldguard")
    with relay("127.0.0.1", port, lambda: ("127.0.0.1", bare.plane.port)) as link:
        bare.start(kubeconfig=bare.plane.write_kubeconfig("relayed", {"token": token}, port)).wait_ready()
        bare.policy(rule(), {"name": "hpa", "preset": "hpa"}, inherit=[TEAMS], failurePolicy="Fail")
        thing, parent = bare.applied(config_map()), bare.created(widget(labels={"team": "a"})).get()
        web = bare.created(deployment())
        web.scale(5, KEDA, "keda").ok()
        with repeating(lambda: thing.patch({"data": {"free": "1"}}).code) as innocent:
            link.go_silent()
            # These are the webhook's own words, so it answered before the API server gave up on it.
            assert_warned(new_child(bare, parent, "slow"), "did not answer in time")
            assert_warned(web.scale(1), "reverted .spec.replicas", "protection stays")
            assert_denied(thing.patch(STEAL))
            changed = policy_text(rule(mode="warn"), inherit=[TEAMS])
            bare.installation.write_policy(changed).ok()
            link.recover()
            wait_for("the change", lambda: thing.patch(STEAL, dryRun="All").code == 200, 60)
        assert set(innocent) == {200}
        wait_for("look-ups", lambda: not new_child(bare, parent, "later", dryRun="All").warnings, 60)
        wait_for("the findings of the outage", lambda: "denied" in bare.cli("report").stdout, 60)


@contextmanager
def answering_429(bare):
    """Our account shares a level of one seat with a request that never finishes sending."""
    level = {"type": "Limited", "limited": {"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0}}
    level["limited"]["limitResponse"] = {"type": "Reject"}
    schema = bare.api.get(f"{FLOW_CONTROL}/flowschemas/fieldguard")["spec"]
    schema |= {"matchingPrecedence": 100, "priorityLevelConfiguration": {"name": "jail"}}
    for plural, spec in (("prioritylevelconfigurations", level), ("flowschemas", schema)):
        bare.api.call("POST", f"{FLOW_CONTROL}/{plural}", {"metadata": {"name": "jail"}, "spec": spec}).ok()
    token = bare.plane.token_for("fieldguard-system", "fieldguard")
    ours, holders = api_with(bare, token), []

    def is_jailed():
        # One 429 proves little, as a request of the server's own may have had the seat for a moment.
        if holders and all(ours.call("GET", "/api/v1/namespaces/default").code == 429 for _ in range(5)):
            return True
        raw = socket.create_connection(("127.0.0.1", bare.plane.port))
        holders.append(
            ssl.create_default_context(cafile=bare.plane.ca_file).wrap_socket(raw, server_hostname="127.0.0.1")
        )
        head = "POST /api/v1/namespaces/default/events HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n"
        holders[-1].sendall(f"{head}Authorization: Bearer {token}\r\n\r\n".encode())
        return False

    try:
        wait_for("429", is_jailed, 10)
        yield
    finally:
        for holder in holders:
            holder.close()
        for plural in ("flowschemas", "prioritylevelconfigurations"):
            bare.api.call("DELETE", f"{FLOW_CONTROL}/{plural}/jail").ok()


def test_it_rides_out_429(bare):
    bare.start().wait_ready()
    bare.policy(rule(), inherit=[TEAMS])
    thing, parent = bare.applied(config_map()), bare.created(widget(labels={"team": "a"})).get()
    changed = policy_text(rule(name="changed"), inherit=[TEAMS])
    with answering_429(bare):
        assert_warned(new_child(bare, parent, "during"), "needs the labels of Widget/widget")
        assert_denied(thing.patch(STEAL))
        bare.installation.write_policy(changed).ok()
        wait_for("a failed write", lambda: bare.replica.metric("fieldguard_cluster_errors_total", task="findings"))
    bare.installation.wait_for_policy(changed)
    wait_for("look-ups", lambda: not new_child(bare, parent, "after", dryRun="All").warnings)
    wait_for("the findings of the outage", lambda: "denied" in bare.cli("report").stdout)


def test_look_ups_do_not_queue_behind_the_writes_that_wait_for_them(bare):
    bare.start().wait_ready()
    bare.policy(inherit=[TEAMS | {"required": True}])
    ours = api_with(bare, bare.plane.token_for("fieldguard-system", "fieldguard"))
    level = bare.api.get(f"{FLOW_CONTROL}/prioritylevelconfigurations/fieldguard")["metadata"]["uid"]
    assert ours.call("GET", "/api/v1/namespaces/default").headers["X-Kubernetes-Pf-Prioritylevel-Uid"] == level

    parent = bare.created(widget(labels={"team": "a"})).get()
    account = {"user": OPERATOR, "groups": ["editors", "system:serviceaccounts"]}
    with ThreadPoolExecutor(60) as pool:
        replies = list(pool.map(lambda index: new_child(bare, parent, f"child-{index}", **account), range(240)))
    assert [reply.ok()["metadata"]["labels"] for reply in replies] == [{"team": "a"}] * 240


def test_a_rotated_token_is_picked_up(bare, tmp_path):
    anchor = bare.created(make("v1", "Secret", "anchor"), "fieldguard-system")
    request = {"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": "Secret", "name": "anchor"}}}
    tokens = "/api/v1/namespaces/fieldguard-system/serviceaccounts/fieldguard/token"
    old = bare.api.call("POST", tokens, request).ok()["status"]["token"]
    (tmp_path / "token").write_text(old)
    bare.start(kubeconfig=bare.plane.write_kubeconfig("rotating", {"tokenFile": str(tmp_path / "token")})).wait_ready()

    (tmp_path / "token").write_text(bare.plane.token_for("fieldguard-system", "fieldguard"))
    bare.api.call("DELETE", anchor.path).ok()
    wait_for("the old token to fail", lambda: api_with(bare, old).call("GET", "/api").code == 401)
    bare.policy(inherit=[TEAMS])
    parent = bare.created(widget(labels={"team": "a"})).get()
    assert new_child(bare, parent, "child").ok()["metadata"]["labels"] == {"team": "a"}


@pytest.mark.parametrize("expired", [True, False], ids=["410", "bookmarks"])
def test_a_watch_resumes(bare, monkeypatch, expired):
    monkeypatch.setattr(watch, "WATCH_SECONDS", 4)
    thing, seen, errors, resumed_at = bare.applied(config_map()), [], [], []
    real_watch = watch._watch

    async def watch_from(client, collection, selector, version, on_change):
        resumed_at.append(version)
        # Version 1 is long out of the API server's cache.
        return await real_watch(
            client, collection, selector, "1" if expired and len(resumed_at) == 1 else version, on_change
        )

    async def on_change(obj, _version):
        seen.append(obj["data"]["a"])

    async def scenario():
        async with connect(Connection(str(bare.plane.kubeconfig))) as client, asyncio.timeout(30):
            following = asyncio.create_task(
                watch.follow(client, thing.collection, thing.name, on_change, errors.append)
            )
            while len(resumed_at) < 2:
                bare.applied(config_map("neighbour", tick=str(asyncio.get_running_loop().time())))
                await asyncio.sleep(0.2)
            thing.patch({"data": {"a": "2"}}).ok()
            while seen[-1] != "2":
                await asyncio.sleep(0.05)
            following.cancel()

    monkeypatch.setattr(watch, "_watch", watch_from)
    asyncio.run(scenario())
    assert errors == []
    assert seen == (["1", "1", "2"] if expired else ["1", "2"])
    assert expired or int(resumed_at[1]) > int(resumed_at[0])


def test_an_outage_under_fail_does_not_stop_an_argocd_sync_by_hand(bare):
    replica = bare.start()
    bare.policy(
        {"name": "argocd", "preset": "argocd", "guards": ["changes", "additions", "deletes"]}, failurePolicy="Fail"
    )
    with argocd.serving(bare.plane, argocd.CRDS):
        app, deployed = argocd.application(bare), argocd.sync(bare, config_map("deployed"), "server-side")
        status = {"status": {"operationState": {"phase": "Failed"}, "health": {"status": "Healthy"}}}
        app.patch(status, user=argocd.CONTROLLER, manager=None, agent="argocd-application-controller/v0").ok()
        replica.process.kill()
        assert "failed calling webhook" in bare.api.call("DELETE", deployed.path, user="alice").message
        app.patch({"operation": {"sync": {}}, "status": {"operationState": None}}).ok()


@pytest.mark.slow
def test_the_control_plane_restarts_with_the_server_down_and_rules_for_kube_system(bare):
    everywhere = {"namespaces": ["*", "kube-system"], "guards": ["changes", "additions", "deletes"]}
    replica = bare.start().wait_ready()
    bare.policy(
        rule(managers=["*"], **everywhere),
        observe=[{"name": "seen", "namespaces": ["kube-system"]}],
        failurePolicy="Fail",
    )
    coredns, guarded = bare.applied(config_map("coredns"), "kube-system"), bare.applied(config_map())
    assert_denied(coredns.patch(STEAL))
    # The API server writes this one again as it starts, so its own write takes a field back.
    own = bare.thing(config_map("kube-apiserver-legacy-service-account-token-tracking"), "kube-system")
    wait_for("the API server's ConfigMap", lambda: bare.api.call("GET", own.path).code == 200)
    own.patch({"data": {"since": "no date"}}, user=OPERATOR, manager="operator").ok()
    replica.process.kill()
    bare.plane.api_server.kill()
    bare.plane.start_api_server()

    assert guarded.patch(STEAL).code == 500
    wait_for("the API server's own write", lambda: own.get()["data"]["since"] != "no date")
    assert_untouched(coredns.patch(STEAL))
    assert_untouched(coredns.apply(user="eks:addon-manager", manager="eks", force=True))
    assert_untouched(bare.api.call("DELETE", coredns.path, user=ALICE))

"""The follower through outages: of the webhook, of the API server, and its own."""

import json
import re
import signal
import ssl
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

import pytest

from tests.support.following import (
    FOLLOWER,
    WRITES,
    follower_of,
    following,
    grant,
    relabel,
    requests,
    settle,
    status_of,
    until_team,
    with_constants,
)
from tests.support.lab import OPERATOR, Lab, running_site
from tests.support.network import relay
from tests.support.objects import binding, make, owned_by, pod_spec, widget
from webhook.sandbox.installation import CONFIG_MAPS
from webhook.sandbox.processes import free_port, wait_for

FLOW_CONTROL = "flowcontrol.apiserver.k8s.io/v1"


def family(lab, size=1):
    grant(lab, "example.com", "widgets")
    lab.policy(inherit=[following(lab, children=["pods", "widgets.example.com"])])
    parent = lab.created(widget("parent", labels={"team": "a"}))
    pods = (make("v1", "Pod", f"pod-{number}", spec=pod_spec()) for number in range(size))
    return parent, [lab.created(owned_by(each, parent.get())) for each in pods]


def count(lab, team):
    return len(lab.listed("/api/v1/{}/pods", labelSelector=f"team={team}"))


@contextmanager
def refusing_patches(lab, times, retry_after):
    """Yields a kubeconfig whose first patches get 429, and the times of all patches."""
    plane, patched_at = lab.plane, []
    trust = ssl.create_default_context(cafile=plane.ca_file)

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            is_for_a_pod = self.command == "PATCH" and "/pods/" in self.path
            patched_at.extend([time.monotonic()] * is_for_a_pod)
            if is_for_a_pod and len(patched_at) <= times:
                self.wfile.write(f"HTTP/1.0 429 Busy\r\nRetry-After: {retry_after}\r\n\r\n".encode())
                return
            with closing(HTTPSConnection("127.0.0.1", plane.port, context=trust)) as onward, suppress(OSError):
                onward.request(self.command, self.path, body, dict(self.headers) | {"Accept-Encoding": "identity"})
                response = onward.getresponse()
                self.wfile.write(f"HTTP/1.0 {response.status} Relayed\r\n\r\n".encode())
                while chunk := response.read1():
                    self.wfile.write(chunk)

        do_GET = do_POST = do_PUT = do_PATCH = relay

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(plane.directory / "serving.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield plane.write_kubeconfig("busy", {"token": plane.admin_token}, server.server_port), patched_at
        finally:
            server.shutdown()


@pytest.mark.smoke
def test_what_a_replace_drops_while_the_webhook_is_down_comes_back(bare):
    bare.start().wait_ready()
    parent, pods = family(bare, 3)
    child = bare.applied(owned_by(widget("child"), parent.get()))
    with follower_of(bare) as follower:
        settle(follower)
        bare.replica.process.kill()
        child.edit(lambda obj: obj["metadata"].update(labels={}, annotations={}), user=OPERATOR).ok()
        relabel(parent, team="b")
        wait_for("it to wait", lambda: follower.metric("fieldguard_follower_oldest_item_age_seconds") > 2)
        assert child.labels() == {} and follower.metric(WRITES) == 0 and follower.logged(message="webhook failed")
        bare.start().wait_ready()
        until_team("b", child, *pods)
        relabel(parent, team="c")
        until_team("c", child)


def test_after_a_kill_half_way_two_followers_finish_the_work(bare):
    bare.start().wait_ready()
    parent, pods = family(bare, 150)
    with follower_of(bare) as follower:
        relabel(parent, team="b")
        wait_for("the first write", lambda: follower.metric(WRITES))
    assert 0 < count(bare, "b") < len(pods) == count(bare, "a") + count(bare, "b")
    with follower_of(bare) as first, follower_of(bare) as second:
        wait_for("the rest", lambda: count(bare, "b") == len(pods), 90)
        relabel(parent, team="c")
        wait_for("the next change", lambda: count(bare, "c") == len(pods), 90)
        assert len(status_of(bare)["followers"]) == 2
        assert first.logged(message="backed off") == second.logged(message="backed off") == []
        first.process.send(signal.SIGTERM)
        assert first.process.wait() == 0 and len(status_of(bare)["followers"]) == 1


@pytest.mark.cluster
def test_a_restart_of_the_api_server_and_the_expired_watches_after_it():
    with running_site() as site:
        lab = Lab(site)
        parent, [child] = family(lab)
        with follower_of(lab) as follower:
            settle(follower)
            site.plane.api_server.kill()
            wait_for("it to notice", lambda: follower.logged(message="watch failed"))
            follower.process.send(signal.SIGSTOP)
            site.plane.start_api_server()
            relabel(parent, team="b")
            # A new API server knows no version from before its start, so this change is in no watch.
            site.plane.api_server.kill()
            site.plane.start_api_server()
            follower.process.send(signal.SIGCONT)
            until_team("b", child)
            relabel(parent, team="a")
            until_team("a", child)


def test_a_sweep_finds_the_change_of_a_parent_that_it_may_read_and_not_watch(bare):
    bare.start().wait_ready()
    rules = [{"apiGroups": ["example.com"], "resources": ["gizmos"], "verbs": ["get"]}]
    bare.applied(make("rbac.authorization.k8s.io/v1", "ClusterRole", "get-gizmos", rules=rules), user=None)
    bare.applied(binding("get-gizmos", "ServiceAccount", "fieldguard-follower", "fieldguard-system"), user=None)
    bare.policy(inherit=[following(bare, children=["pods"])])
    parent = bare.created(make("example.com/v1", "Gizmo", bare.namespace, {"team": "a"}))
    child = bare.created(owned_by(make("v1", "Pod", "pod", spec=pod_spec()), parent.get()))
    with follower_of(bare, with_constants(SWEEP_SECONDS=2)) as follower:
        wait_for("its first read", lambda: follower.metric("fieldguard_follower_lookups_total"))
        relabel(parent, team="b")
        until_team("b", child)


def test_with_a_full_queue_it_keeps_only_names_and_reads_each_child_again(bare):
    bare.start().wait_ready()
    _, pods = family(bare, 10)
    with follower_of(bare, with_constants(MAX_AT_HAND=0)) as follower:
        settle(follower)
        for each in pods:
            each.remove("/metadata/labels", subresource="/status").ok()
        until_team("a", *pods)


def test_it_reopens_no_watch_while_it_is_idle(bare):
    """The server's watches are short. They are made shorter here, so that the follower's would show if they were."""
    bare.start().wait_ready()
    parent, [child] = family(bare)
    with follower_of(bare, with_constants("kube.watch", WATCH_SECONDS=1)) as follower:
        settle(follower)
        before = requests(bare, "WATCH|LIST|GET", "pods", "widgets", "customresourcedefinitions")
        time.sleep(3)
        assert requests(bare, "WATCH|LIST|GET", "pods", "widgets", "customresourcedefinitions") == before
        relabel(parent, team="b")
        until_team("b", child)


@pytest.mark.slow
def test_it_notices_that_its_idle_watches_have_gone_dead(bare):
    bare.start().wait_ready()
    parent, [child] = family(bare)
    port = free_port()
    relayed = bare.plane.write_kubeconfig("relayed", {"token": bare.plane.admin_token}, port)
    with (
        relay("127.0.0.1", port, lambda: ("127.0.0.1", bare.plane.port)) as link,
        follower_of(bare, with_constants("kube.watch", SILENCE=3), kubeconfig=relayed) as follower,
    ):
        settle(follower)
        link.go_silent()
        link.recover()
        relabel(parent, team="b")
        until_team("b", child)


def test_it_stops_asking_for_a_change_that_the_webhook_does_not_make(bare):
    """Only the follower may read this parent."""
    bare.start().wait_ready()
    grant(bare, "example.com", "gadgets")
    bare.policy(inherit=[following(bare, children=["pods"])])
    parent = bare.created(make("example.com/v1", "Gadget", "gadget", {"team": "a"}))
    child = bare.created(owned_by(make("v1", "Pod", "pod", spec=pod_spec()), parent.get()))
    with follower_of(bare, with_constants("follower.attempts", MAX_INEFFECTIVE=2)) as follower:
        [failure] = wait_for("its first try", lambda: follower.logged(message="child failed"))
        settle(follower)
        assert follower.metric(WRITES) == 2 and child.labels() == {}
        assert "fieldguard may not get gadgets.example.com" in failure["error"]


def test_it_waits_as_long_as_a_busy_api_server_asks(bare):
    """Flow control cannot be made to refuse on demand, so a stand-in before the API server answers the patches."""
    bare.start().wait_ready()
    parent, [child] = family(bare)
    with refusing_patches(bare, times=4, retry_after=2) as (busy, patched_at), follower_of(bare, kubeconfig=busy):
        relabel(parent, team="b")
        until_team("b", child)
    assert len(patched_at) == 5 and all(later - earlier >= 1.9 for earlier, later in pairwise(patched_at))


def test_its_requests_have_their_own_level_below_the_webhooks(bare):
    with follower_of(bare):
        pass
    schemas, levels = (
        [bare.api.get(f"/apis/{FLOW_CONTROL}/{plural}/{name}") for name in ("fieldguard", "fieldguard-follower")]
        for plural in ("flowschemas", "prioritylevelconfigurations")
    )
    headers = bare.api.call("GET", "/api/v1/pods", user=FOLLOWER, groups=["system:serviceaccounts"]).headers
    assert schemas[1]["metadata"]["uid"] in headers.values() and levels[1]["metadata"]["uid"] in headers.values()
    webhook, follower = (each["spec"]["limited"]["nominalConcurrencyShares"] for each in levels)
    assert follower < webhook
    kept = re.search(r'lower_limit_seats\{priority_level="fieldguard-follower"\} (\d+)', bare.api.get("/metrics"))
    assert int(kept[1]) > 0, "it must keep a seat while an admin's lists take all that can be lent"


def test_an_entry_of_format_1_is_read_and_a_later_one_is_kept(bare):
    bare.start().wait_ready()
    family(bare, 0)
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    entry = {"version": 1, "release": "0.1.0", "policy": "other", "closedTypes": {}, "time": now}
    data = {"first": json.dumps(entry), "later": '{"version": 2}', "damaged": "{"}
    bare.api.call("POST", CONFIG_MAPS, {"metadata": {"name": "fieldguard-followers"}, "data": data}).ok()
    answer = status_of(bare)
    assert answer["followers"] == [{"name": "first"} | entry] and "no follower goes by policy" in str(answer["reasons"])
    with follower_of(bare):
        assert status_of(bare, "--wait")["ready"]
        stored = bare.api.get(f"{CONFIG_MAPS}/fieldguard-followers")["data"]
        assert stored["later"] == data["later"] and "damaged" not in stored

"""`follow: true`, at admission and in the follower."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.cli.test_nesting import make_deep
from tests.support.following import (
    FOLLOWER,
    LOOK_UPS,
    WRITES,
    follower_of,
    following,
    grant,
    relabel,
    requests,
    settle,
    status_of,
    until_team,
)
from tests.support.lab import OPERATOR, Lab, assert_untouched
from tests.support.mutator import LATER
from tests.support.objects import config_map, crd, deployment, make, owned_by, pod_spec, widget
from tests.support.other_webhook import serving
from tests.support.storage import claim, stateful_set
from webhook.kube.urls import WEBHOOK_CONFIGURATIONS
from webhook.sandbox.processes import wait_for

WIDGETS = "widgets.example.com"
ERRORS = "fieldguard_follower_errors_total"
CONTACT = "example.com/contact"


def pod(name="pod", labels=None):
    return make("v1", "Pod", name, labels, spec=pod_spec())


@pytest.fixture(scope="module")
def follower(quiet_site):
    """It takes up each test's policy as it comes."""
    lab = Lab(quiet_site)
    lab.policy()
    grant(lab, "example.com", "widgets")
    grant(lab, "", "configmaps")
    with follower_of(lab) as running:
        yield running


@contextmanager
def other_webhook(lab, thing, response, sign):
    """It gives this response to each update in the namespace, which then shows `sign`."""
    with serving(lab.plane, lambda _route, _review: response) as client_config:
        group = thing.manifest["apiVersion"].rpartition("/")[0]
        hook = {
            "name": "other.example.com",
            "admissionReviewVersions": ["v1"],
            "clientConfig": client_config(""),
            "sideEffects": "None",
            "failurePolicy": "Ignore",
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": lab.namespace}},
            "rules": [{"operations": ["UPDATE"], "apiGroups": [group], "apiVersions": ["v1"], "resources": ["*"]}],
        }
        manifest = make("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", LATER, webhooks=[hook])
        lab.api.call("POST", WEBHOOK_CONFIGURATIONS, manifest).ok()
        try:
            wait_for("the other webhook", lambda: sign in str(thing.patch({}, dryRun="All").body))
            yield
        finally:
            lab.api.call("DELETE", f"{WEBHOOK_CONFIGURATIONS}/{LATER}")
            wait_for("it to go", lambda: sign not in str(thing.patch({}, dryRun="All").body))


def injecting(lab, workload):
    patch = json.dumps([{"op": "add", "path": "/spec/template/metadata/annotations", "value": {"sidecar": "1"}}])
    response = {"allowed": True, "patchType": "JSONPatch", "patch": base64.b64encode(patch.encode()).decode()}
    return other_webhook(lab, workload, response, "sidecar")


def may(lab, right):
    return lab.kubectl("auth", "can-i", *right.split(), f"--as={FOLLOWER}", user=None).returncode == 0


def told(lab, reason):
    """The message of the namespace's first Event for this reason."""
    selector = f"reason={reason}"
    return wait_for("the Event", lambda: lab.listed("/api/v1/{}/events", fieldSelector=selector), 60)[0]["message"]


def adopt(lab, follower, *rules, **keys):
    adopted = len(follower.logged(message="policy adopted"))
    lab.policy(inherit=rules, **keys)
    wait_for("the follower's policy", lambda: len(follower.logged(message="policy adopted")) > adopted)
    settle(follower)


@pytest.mark.parametrize("follows", [True, False])
def test_a_replace_that_drops_a_label_set_by_hand_gets_the_parents(lab, follows):
    lab.policy()
    child = lab.applied(owned_by(config_map(), lab.created(widget(labels={"team": "a"})).get()))
    relabel(child, team="by-hand")
    lab.policy(inherit=[following(lab, follow=follows)])
    assert_untouched(child.patch({"data": {"a": "2"}}))
    assert child.labels() == {"team": "by-hand"}
    child.put(child.manifest, user=OPERATOR, manager="operator").ok()
    assert child.labels() == ({"team": "a"} if follows else {})


def test_a_parents_changes_reach_the_whole_tree_in_one_write_each(lab, follower):
    adopt(lab, follower, following(lab, annotations=[CONTACT], children=["pods", WIDGETS]))
    top = lab.created(widget("top", labels={"team": "a", "other": "1"}))
    middle = lab.created(owned_by(widget("middle"), top.get()))
    tree = [middle, *(lab.created(owned_by(pod(f"pod-{number}"), middle.get())) for number in range(12))]
    own = lab.created(owned_by(pod("own", {"team": "own"}), middle.get()))
    for team in ("b", None, "c"):
        settle(follower)
        before = follower.metric(WRITES)
        relabel(top, team=team)
        until_team(team, *tree)
        settle(follower)
        assert follower.metric(WRITES) - before == len(tree) and own.labels() == {"team": "own"}
    top.annotate({CONTACT: "c@example.com"}).ok()
    wait_for("the annotation", lambda: own.get()["metadata"].get("annotations") == {CONTACT: "c@example.com"})
    assert middle.labels() == {"team": "c"} and "fieldguard-mend" not in str(lab.listed("/api/v1/{}/pods"))
    assert "c@example.com" not in follower.process.log.read_text()


def test_claims_follow_their_stateful_set_and_keep_its_values_when_it_is_gone(lab, follower):
    lab.namespace = lab.new_namespace(labels={"team": "shop"})
    adopt(lab, follower, following(lab, parents=["*", "namespaces"], children=["persistentvolumeclaims"]))
    data = lab.created(claim("data-db-0", {"app": "db"}))
    database = lab.created(stateful_set(labels={"team": "data"}))
    until_team("data", data)
    lab.api.call("DELETE", database.path).ok()
    other = lab.created(claim("scratch", {}))
    for team in ("mall", None):
        relabel(lab.thing(make("v1", "Namespace", lab.namespace)), team=team)
        until_team(team, other)
        settle(follower)
        assert data.labels()["team"] == "data"


def test_a_linked_parent_in_another_namespace_comes_changes_and_goes(lab, follower):
    elsewhere = lab.new_namespace()
    link = {"parent": WIDGETS, "name": ".data.name", "namespace": ".data.namespace"}
    adopt(lab, follower, following(lab, links=[link], children=["configmaps"]))
    child = lab.created(make("v1", "ConfigMap", "proxy", data={"name": "first", "namespace": elsewhere}))
    first = lab.created(widget("first", labels={"team": "a"}), elsewhere)
    until_team("a", child)
    relabel(first, team="b")
    until_team("b", child)
    second = lab.created(widget("second", labels={"team": "c"}), elsewhere)
    child.patch({"data": {"name": "second"}}).ok()
    until_team("c", child)
    lab.api.call("DELETE", second.path).ok()
    settle(follower)
    assert child.labels() == {"team": "c"}


def test_it_acts_only_for_a_rule_that_follows_and_enforces(lab, follower):
    tiers = {"name": "tiers", "labels": ["tier"], "namespaces": [lab.namespace]}
    teams = following(lab, children=["pods"])
    adopt(lab, follower, teams, tiers)
    parent = lab.created(widget(labels={"team": "a", "tier": "a"}))
    child = lab.created(owned_by(pod(), parent.get()))
    adopt(lab, follower, teams | {"mode": "warn"}, tiers)
    relabel(parent, team="b", tier="b")
    adopt(lab, follower, tiers)
    assert child.labels() == {"team": "a", "tier": "a"}
    adopt(lab, follower, teams, tiers)
    until_team("b", child)
    assert child.labels()["tier"] == "a"


def test_not_knowing_removes_nothing_and_nor_does_an_owner_that_is_gone(lab, follower):
    adopt(lab, follower, following(lab, children=["pods"]))
    parent, doomed = (lab.created(widget(name, labels={"team": "a"})) for name in ("parent", "doomed"))
    names = {"moved": parent, "orphaned": parent, "garbage": doomed}
    moved, orphaned, garbage = (lab.created(owned_by(pod(name), names[name].get())) for name in names)
    unreadable = lab.created(make("example.com/v1", "Gadget", "gadget"))
    lab.api.call("DELETE", doomed.path).ok()
    moved.patch(owned_by({"metadata": {}}, unreadable.get())).ok()
    orphaned.remove("/metadata/ownerReferences").ok()
    settle(follower)
    adopt(lab, follower, following(lab, name="again", children=["pods"]))
    assert moved.labels() == garbage.labels() == orphaned.labels() == {"team": "a"}
    answer = wait_for("the report", lambda: (found := status_of(lab))["grant"] and found)
    assert "needs to get, list, watch gadgets.example.com" in str(answer["reasons"])


def test_a_change_of_anything_else_costs_no_look_up(lab, follower):
    adopt(lab, follower, following(lab, labels=["team", "nobody-has-this"], children=["pods"]))
    parent = lab.created(widget(labels={"team": "a"}))
    child = lab.created(owned_by(pod(), parent.get()))
    relabel(parent, team="b")
    until_team("b", child)
    settle(follower)
    before = follower.metric(LOOK_UPS), follower.metric(WRITES)
    for number in map(str, range(5)):
        child.patch({"status": {"message": number}}, subresource="/status").ok()
        relabel(child, other=number)
        relabel(parent, other=number)
    settle(follower)
    assert (follower.metric(LOOK_UPS), follower.metric(WRITES)) == before


def test_it_backs_off_from_an_operator_that_keeps_removing_the_key(lab, follower):
    adopt(lab, follower, following(lab, children=["pods"]))
    parent = lab.created(widget(labels={"team": "a"}))
    fought, calm = (lab.created(owned_by(pod(name), parent.get())) for name in ("fought", "calm"))
    for _ in range(6):
        until_team("a", fought)
        # A Pod's labels can be written through its status, where admission puts nothing back.
        fought.remove("/metadata/labels", subresource="/status", user=OPERATOR).ok()

    def warned():
        rows = json.loads(lab.cli("report", "-n", lab.namespace, "-o", "json").stdout)["findings"]
        return [row for row in rows if row["outcome"] == "warned"]

    [row] = wait_for("the finding", warned)
    assert (row["user"], row["field"], row["example"]["name"]) == (FOLLOWER, ".metadata.labels.team", "fought")
    assert "put pods in the rule's exceptChildren" in row["detail"] and fought.labels() == {}
    assert "a program has undone the change" in told(lab, "BackedOff")
    relabel(parent, team="b")
    until_team("b", fought, calm)


def test_it_makes_no_write_of_which_another_webhook_would_make_a_rollout(lab, follower):
    adopt(lab, follower, following(lab, annotations=[CONTACT], children=["deployments.apps"]))
    parent = lab.created(widget(labels={"team": "a"}))
    child = lab.created(owned_by(deployment(), parent.get()))
    before = child.get()
    with injecting(lab, child):
        failures = follower.metric(ERRORS, task="child")
        parent.patch({"metadata": {"labels": {"team": "b"}, "annotations": {CONTACT: "b"}}}).ok()
        wait_for("it to refuse", lambda: follower.metric(ERRORS, task="child") > failures)
        assert child.get() == before
    until_team("b", child)
    assert child.get()["spec"] == before["spec"]


def test_a_key_that_would_move_a_pod_is_reported_once_and_never_asked_for(lab, follower):
    adopt(lab, follower, following(lab, labels=["team", "tier"], children=["pods"]))
    parent = lab.created(widget(labels={"team": "a"}))
    child, before = lab.created(owned_by(pod(), parent.get())), follower.metric(WRITES)
    lab.created(make("v1", "Service", "front", spec={"clusterIP": "None", "selector": {"team": "a"}}))
    for tier in ("1", "2"):
        relabel(parent, team="b", tier=tier)
        wait_for("the other key", lambda tier=tier: child.labels().get("tier") == tier)
    settle(follower)
    assert child.labels()["team"] == "a" and follower.metric(WRITES) - before == 2
    assert "Service/front selects this Pod" in told(lab, "LeftOut")
    assert [line["object"]["namespace"] for line in follower.logged(message="left out")].count(lab.namespace) == 1


def test_refused_writes_are_tried_until_they_pass_and_the_event_names_who_refuses(lab, follower):
    adopt(lab, follower, following(lab, children=["pods"]))
    parent = lab.created(widget(labels={"team": "a"}))
    child, before = lab.created(owned_by(pod(), parent.get())), follower.metric(WRITES, result="failed")
    with other_webhook(lab, child, {"allowed": False, "status": {"code": 403, "message": "a-value"}}, "a-value"):
        relabel(parent, team="b")
        message = told(lab, "BackedOff")
        assert follower.metric(WRITES, result="failed") - before in (5, 6)
    assert 'admission webhook "other.example.com" refuses' in message and "program" not in message
    until_team("b", child)
    assert "a-value" not in message + follower.process.log.read_text()


@pytest.mark.parametrize(("lost", "left"), [("patch configmaps", "get"), ("get configmaps", "patch")])
def test_it_names_a_right_that_it_has_lost_and_goes_on_when_that_is_back(lab, follower, lost, left):
    adopt(lab, follower, following(lab, children=["configmaps"]))
    parent = lab.created(widget(labels={"team": "a"}))
    child = lab.created(owned_by(config_map(), parent.get()))
    settle(follower)
    try:
        grant(lab, "", "configmaps", verbs=["list", "watch", left])
        wait_for("the loss", lambda: not may(lab, lost))
        relabel(parent, team="b")
        wait_for("the report", lambda: "configmaps, and may not" in str(status_of(lab)["reasons"]))
        assert left == "patch" or f"the follower may not {lost}" in told(lab, "BackedOff")
        assert follower.logged(message="rights failed") and child.labels() == {"team": "a"}
    finally:
        grant(lab, "", "configmaps")
    until_team("b", child)


def test_a_change_that_came_while_it_could_not_read_the_parent_arrives_later(lab, follower):
    adopt(lab, follower, following(lab, children=["pods"]))
    parent = lab.created(widget(labels={"team": "a"}))
    child, before = lab.created(owned_by(pod(), parent.get())), follower.metric(LOOK_UPS, result="forbidden")
    settle(follower)
    try:
        grant(lab, "example.com", "widgets", verbs=["list", "watch"])
        wait_for("the loss", lambda: not may(lab, f"get {WIDGETS}"))
        relabel(parent, team="b")
        wait_for("the refusal", lambda: follower.metric(LOOK_UPS, result="forbidden") > before)
    finally:
        grant(lab, "example.com", "widgets")
    until_team("b", child)


@pytest.mark.parametrize("size", [150, pytest.param(1500, marks=pytest.mark.slow)])
def test_relabelling_one_deployment_costs_the_same_however_many_there_are(lab, follower, size):
    def family(number):
        web = deployment(f"web-{number}", labels={"team": "a"})
        thing = lab.thing(web)
        replicas = owned_by(make("apps/v1", "ReplicaSet", thing.name, spec=web["spec"]), thing.create().ok())
        lab.created(owned_by(pod(thing.name, {"app": thing.name}), lab.thing(replicas).create().ok()))
        return thing

    def cost(thing, team):
        settle(follower)
        kinds = ("pods", "replicasets", "deployments")
        before, mended = requests(lab, "GET|LIST|PATCH", *kinds), follower.metric(WRITES, result="mended")
        relabel(thing, team=team)
        wait_for("both children", lambda: follower.metric(WRITES, result="mended") == mended + 2)
        settle(follower)
        return requests(lab, "GET|LIST|PATCH", *kinds) - before

    adopt(lab, follower, following(lab, children=["replicasets.apps", "pods"]))
    first = family(0)
    alone = cost(first, "b")
    with ThreadPoolExecutor(4) as pool:
        last = list(pool.map(family, range(1, size)))[-1]
    # The webhook's reads count too. Reads that happen to overlap are shared, so the count may vary a little.
    assert alone < 25 and max(cost(first, "c"), cost(last, "c")) <= alone + 4
    for path in ("/api/v1/{}/pods", "/apis/apps/v1/{}/replicasets", "/apis/apps/v1/{}/deployments"):
        lab.api.call("DELETE", path.format(f"namespaces/{lab.namespace}")).ok()


def test_it_sees_a_link_that_a_binding_sets_and_reads_nothing_for_a_status(lab, follower):
    adopt(lab, follower, following(lab, links=[{"parent": WIDGETS, "name": ".spec.nodeName"}], children=["pods"]))
    lab.created(widget("node", labels={"team": "a"}))
    child = lab.created(pod())
    settle(follower)
    binding = {"metadata": {"name": child.name}, "target": {"name": "node"}}
    lab.api.call("POST", f"{child.path}/binding", binding).ok()
    until_team("a", child)
    settle(follower)
    before = follower.metric(LOOK_UPS)
    for number in map(str, range(5)):
        child.patch({"status": {"message": number}}, subresource="/status").ok()
    settle(follower)
    assert follower.metric(LOOK_UPS) == before


def test_one_child_that_is_nested_too_deeply_stops_no_other(lab, follower):
    adopt(lab, follower, following(lab, children=["configmaps"]))
    parent = lab.created(widget(labels={"team": "a"}))
    deep, plain = (lab.created(owned_by(config_map(name), parent.get())) for name in ("deep", "plain"))
    try:
        make_deep(deep, 1100)
        relabel(parent, team="b")
        until_team("b", plain)
        lab.policy()
        relabel(parent, team="c")
        lab.policy(inherit=[following(lab, name="again", children=["configmaps"])])
        until_team("c", plain)
    finally:
        lab.kubectl("delete", "cm", "deep", user=None)


def test_a_type_may_come_and_go_and_one_that_is_closed_stops_no_other(lab, follower):
    group = f"{lab.namespace}.example.com"
    grant(lab, group, "relics")
    parent = lab.created(widget(labels={"team": "0"}))
    adopt(lab, follower, following(lab, children=["secrets", f"relics.{group}", "pods"]))
    other = lab.created(owned_by(pod(), parent.get()))
    for version in ("v1", "v2"):
        definition = lab.created(crd(group, "Relic", (version,)), user=None)
        relic = lab.thing(owned_by(make(f"{group}/{version}", "Relic", "relic"), parent.get()))
        wait_for("the definition", lambda relic=relic: relic.create().code == 201)
        relabel(parent, team=version)
        until_team(version, relic, other)
        lab.api.call("DELETE", definition.path).ok()
        wait_for("it to go", lambda path=definition.path: lab.api.call("GET", path).code == 404)
    assert "no rights on secrets" in str((answer := status_of(lab))["warnings"]) and answer["ready"]


def test_status_asks_for_a_follower_and_prints_its_role_and_pods_stay_the_same(live):
    group = f"{live.namespace}.example.com"
    live.created(crd(group, "Relic"), user=None)
    children = ["replicasets.apps", "pods", f"relics.{group}"]
    live.policy(inherit=[following(live, children=children)])
    assert "no follower is running" in str(status_of(live)["reasons"])
    web = live.created(deployment(labels={"team": "a"}))
    pods = wait_for("the Pods", lambda: len(found := live.listed("/api/v1/{}/pods")) == 2 and found)
    [before] = live.listed("/apis/apps/v1/{}/replicasets")
    with follower_of(live):
        answer = wait_for("the report", lambda: (found := status_of(live))["grant"] and found)
        assert not answer["ready"] and len(answer["followers"]) == 1 and "to-follower" in answer["grant"]
        relabel(web, team="b")
        until_team("b", *map(live.thing, (pod(each["metadata"]["name"]) for each in pods)))
        [after] = live.listed("/apis/apps/v1/{}/replicasets")
        assert after["spec"] == before["spec"] and len(live.listed("/api/v1/{}/pods")) == 2
        live.plane.kubectl("apply", "-f", "-", stdin=answer["grant"])
        assert status_of(live, "--wait")["ready"]


def test_with_no_children_named_it_follows_the_types_that_it_may(lab, follower):
    adopt(lab, follower, following(lab))
    parent = lab.created(widget(labels={"team": "a"}))
    child = lab.created(owned_by(pod(), parent.get()))
    relabel(parent, team="b")
    until_team("b", child)
    settle(follower)
    answer = wait_for("the report", lambda: "leaves out" in str(found := status_of(lab)) and found)
    [closed] = (each["closedTypes"] for each in answer["followers"])
    assert answer["ready"] and closed["nodes"] == 403 and not {"pods", "secrets"} & closed.keys()

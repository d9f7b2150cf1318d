"""Namespaces, volume claims and annotations, with the real controllers where they play a part."""

import json

from tests.support.lab import assert_untouched, assert_warned
from tests.support.objects import config_map, deployment, make, owned_by, pod_spec, widget
from tests.support.storage import claim, stateful_set
from webhook.inherit.maps import ANNOTATIONS
from webhook.sandbox.processes import wait_for

PODS, CLAIMS, SETS = "/api/v1/{}/pods", "/api/v1/{}/persistentvolumeclaims", "/apis/apps/v1/{}/replicasets"
CONTACT = "example.com/contact"
EVERYTHING = {"labels": ["team"], "parents": ["*", "namespaces"], "children": ["pods", "persistentvolumeclaims"]}


def inheriting(lab, **keys):
    lab.policy(inherit=[{"name": "attribution", "namespaces": [lab.namespace], **keys}])


def mark_namespace(lab, **metadata):
    lab.api.call("PATCH", f"/api/v1/namespaces/{lab.namespace}", {"metadata": metadata}, patch="merge").ok()


def noted(manifest, annotations):
    return manifest | {"metadata": manifest["metadata"] | {"annotations": annotations}}


def once_there_are(lab, count, path):
    return wait_for(f"{count} of {path}", lambda: len(found := lab.listed(path)) == count and found, 90)


def test_with_one_rule_every_pod_and_every_claim_carries_the_team(live):
    mark_namespace(live, labels={"team": "shop"})
    inheriting(live, **EVERYTHING)
    scratch = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": claim("")["spec"]}}}
    for manifest in (
        deployment(replicas=1),
        stateful_set("cache"),
        stateful_set("orders-db", {"team": "data"}, ("data", "write-ahead-log"), replicas=2),
        stateful_set("queue", {"team": "ops"}, persistentVolumeClaimRetentionPolicy={"whenDeleted": "Delete"}),
        make("batch/v1", "Job", "once", spec={"template": {"spec": pod_spec() | {"restartPolicy": "Never"}}}),
        make("v1", "Pod", "debug", {"team": "own"}, spec=pod_spec() | {"volumes": [scratch]}),
        make("v1", "Pod", "bare", spec=pod_spec()),
        claim("uploads"),
        claim("backup-orders-db-0", {"app": "orders-db"}),
    ):
        assert_untouched(live.thing(manifest).create())

    pods = [pod["metadata"] for pod in once_there_are(live, 8, PODS)]
    assert sorted((pod.get("generateName", pod["name"]).split("-")[0], pod["labels"]["team"]) for pod in pods) == [
        *(("bare", "shop"), ("cache", "shop"), ("debug", "own"), ("once", "shop")),
        *(("orders", "data"), ("orders", "data"), ("queue", "ops"), ("web", "shop")),
    ]
    assert {
        each["metadata"]["name"]: each["metadata"]["labels"]["team"] for each in once_there_are(live, 9, CLAIMS)
    } == {
        **{f"{name}-orders-db-{number}": "data" for name in ("data", "write-ahead-log") for number in (0, 1)},
        **dict.fromkeys(("data-cache-0", "uploads", "backup-orders-db-0"), "shop"),
        "data-queue-0": "ops",
        "debug-scratch": "own",
    }


def test_a_pod_gets_todays_annotation_and_not_the_copy_on_an_old_replica_set(live):
    mark_namespace(live, annotations={CONTACT: "first"})
    inheriting(live, annotations=["*"], parents=["*", "namespaces"], children=["pods", "*.apps"])
    web = live.applied(deployment(replicas=1))
    [first] = once_there_are(live, 1, PODS)
    assert first["metadata"]["annotations"] == {CONTACT: "first"}
    assert live.listed(SETS)[0]["metadata"]["annotations"][CONTACT] == "first"

    mark_namespace(live, annotations={CONTACT: "second"})
    web.scale(2).ok()
    assert sorted(pod["metadata"]["annotations"][CONTACT] for pod in once_there_are(live, 2, PODS)) == [
        "first",
        "second",
    ]

    assert live.cli("backfill", "pods,deploy", "-n", live.namespace, "--apply").returncode == 0
    assert [pod["metadata"]["annotations"] for pod in live.listed(PODS)] == [{CONTACT: "second"}] * 2
    wait_for("the controller's copy", lambda: live.listed(SETS)[0]["metadata"]["annotations"][CONTACT] == "second")


def test_only_what_could_inherit_calls_the_webhook(lab):
    mark_namespace(lab, labels={"team": "a"})
    inheriting(lab, labels=["team"], parents=["namespaces"], exceptChildren=["secrets"])
    access = {"spec": {"user": "x", "resourceAttributes": {"namespace": lab.namespace, "verb": "get"}}}
    with lab.no_calls():
        assert lab.created(make("v1", "Secret", "excepted")).labels() == {}
        assert lab.created(make("example.com/v1", "Gizmo", lab.namespace)).labels() == {}
        lab.created(config_map("complete", {"team": "own"})).patch({"data": {"a": "x"}}).ok()
        path = f"/apis/authorization.k8s.io/v1/namespaces/{lab.namespace}/localsubjectaccessreviews"
        lab.api.call("POST", path, access).ok()
    assert lab.created(make("v1", "ServiceAccount", "no-fields")).labels() == {"team": "a"}


def test_one_rules_parents_do_not_widen_anothers(lab):
    mark_namespace(lab, labels={"team": "a", "tier": "core"})
    lab.policy(inherit=[{"name": "wide", **EVERYTHING}, {"name": "owners", "labels": ["tier"]}])
    with lab.no_calls():
        lab.created(config_map())
    assert lab.created(claim("uploads")).labels() == {"team": "a"}


def test_an_annotation_is_put_back_and_its_value_is_told_to_nobody(lab):
    secret = "pager-0123456789"
    inheriting(lab, annotations=[CONTACT], children=["configmaps"])
    child = lab.applied(owned_by(config_map(), lab.created(noted(widget(), {CONTACT: secret})).get()))
    before = child.get()
    reply = child.put(child.manifest, manager="operator")
    assert_warned(reply, f"put back the annotation {CONTACT}")
    assert child.get() == before and before["metadata"]["annotations"] == {CONTACT: secret}

    assert [finding["outcome"] for finding in lab.findings(2)] == ["inherited", "restored"]
    events = once_there_are(lab, 2, "/api/v1/{}/events")
    report = wait_for("the report", lambda: CONTACT in (text := lab.cli("report", "-o", "json").stdout) and text)
    told = [reply.warnings, events, report, lab.replica.logged(), lab.replica.fetch("/metrics")]
    assert secret not in json.dumps([told, before["metadata"]["managedFields"]])


def test_a_copy_never_takes_the_annotations_past_the_limit(lab):
    inheriting(lab, annotations=["example.com/*"], required=True, children=["configmaps"])
    large = {"example.com/large": "é" * 50_000}
    parent = lab.created(noted(widget(), large | {CONTACT: "a"})).get()
    room = ANNOTATIONS.max_bytes - len(f"own{CONTACT}aexample.com/large") - 100_000

    fitting = lab.thing(owned_by(noted(config_map("fits"), {"own": "x" * room}), parent)).create()
    assert fitting.ok()["metadata"]["annotations"].keys() == {"own", CONTACT, *large}
    for name, size in (("over", room + 1), ("full", 256 * 1024 - len("own"))):
        reply = lab.thing(owned_by(noted(config_map(name), {"own": "x" * size}), parent)).create()
        assert_warned(reply, "left out the annotation", "example.com/large", "size limit")
        assert reply.ok()["metadata"]["annotations"].keys() == ({"own", CONTACT} if name == "over" else {"own"})

    done = lab.cli("backfill", "cm/over", "-n", lab.namespace, "--apply")
    assert done.returncode == 0 and "left out annotation example.com/large" in done.stderr

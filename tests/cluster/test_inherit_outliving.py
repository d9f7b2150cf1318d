"""Not knowing changes nothing: a child keeps its values when its parent is gone or cannot be read."""

import pytest

from tests.support.lab import OPERATOR, assert_denied, assert_warned
from tests.support.objects import config_map, deployment, make, owned_by, pod_spec, widget
from tests.support.storage import claim, stateful_set
from webhook.sandbox.processes import wait_for

PODS = "/api/v1/{}/pods"
LINK = {"parent": "widgets.example.com", "name": ".metadata.annotations.parent"}
CHILDREN = ["configmaps", "persistentvolumeclaims", "pods", "replicasets.apps", "gadgets.example.com"]


def teams(lab, **keys):
    rule = {"name": "teams", "labels": ["team"], "parents": ["*", "namespaces"], "children": CHILDREN}
    return rule | {"follow": True, "namespaces": [lab.namespace]} | keys


def label_namespace(lab, team):
    lab.thing(make("v1", "Namespace", lab.namespace)).patch({"metadata": {"labels": {"team": team}}}).ok()


def synced(thing):
    """The team, after the patch that the follower sends."""
    return thing.patch({}, manager="fieldguard-mend-follow").ok()["metadata"].get("labels", {}).get("team")


def linked(name, parent):
    manifest = config_map(name)
    manifest["metadata"]["annotations"] = {"parent": parent}
    return manifest


@pytest.mark.parametrize("fallback", ["shop", None])
def test_only_prune_clears_what_a_parent_that_is_gone_gave(lab, fallback):
    label_namespace(lab, fallback)
    lab.policy(inherit=[teams(lab, links=[LINK], parents=["*", "namespaces"] if fallback else ["*"])])
    parent, database = lab.created(widget(labels={"team": "a"})), lab.created(stateful_set(labels={"team": "a"}))
    orphan = lab.created(owned_by(config_map("orphan"), parent.get()))
    custom = lab.created(owned_by(make("example.com/v1", "Gadget", "custom", spec={}), parent.get()))
    others = [claim("data-db-0", {"app": "db"}), linked("linked", "widget"), owned_by(config_map(), parent.get())]
    children = [orphan, custom, *map(lab.created, others)]
    for each in (orphan, custom):
        each.remove("/metadata/ownerReferences").ok()
    for each in (parent, database):
        lab.api.call("DELETE", each.path).ok()

    for child in children:
        assert synced(child) == "a"
        assert_warned(child.remove("/metadata/labels/team"), "put back the label team")
        assert synced(child) == "a"
    assert "--prune" not in lab.cli("scan", "-n", lab.namespace).stdout
    done = lab.cli("backfill", "-n", lab.namespace, "--apply")
    assert "Nothing to change" in done.stdout and done.stderr.count("kept label team") == len(children)
    lab.cli("backfill", "cm,pvc,gadgets", "-n", lab.namespace, "--apply", "--prune")
    assert [child.labels().get("team") for child in children] == [fallback] * len(children)


def test_a_new_parent_takes_over_and_a_farther_one_does_not(lab):
    label_namespace(lab, "shop")
    lab.policy(inherit=[teams(lab, links=[LINK])])
    first, second, far = (lab.created(widget(name, labels={"team": name})) for name in ("first", "second", "far"))
    child = lab.created(owned_by(linked("child", far.name), first.get()))
    child.remove("/metadata/ownerReferences").ok()
    assert synced(child) == "first"
    child.patch(owned_by({"metadata": {}}, second.get())).ok()
    assert synced(child) == "second"
    second.remove("/metadata/labels").ok()
    assert synced(child) == "far"


def test_the_pods_of_an_orphaned_deployment_keep_the_team_and_new_ones_get_it(live):
    label_namespace(live, "shop")
    live.policy(inherit=[teams(live)])
    live.created(deployment(replicas=1, labels={"team": "a"}))
    wait_for("the Pod", lambda: live.listed(PODS))
    assert live.kubectl("delete", "deployment/web", "--cascade=orphan").returncode == 0
    [replica_set] = (
        live.thing(make("apps/v1", "ReplicaSet", each["metadata"]["name"]))
        for each in live.listed("/apis/apps/v1/{}/replicasets")
    )
    replica_set.scale(2).ok()
    pods = wait_for("another Pod", lambda: len(found := live.listed(PODS)) == 2 and found)
    things = [replica_set, *(live.thing(make("v1", "Pod", each["metadata"]["name"])) for each in pods)]
    assert list(map(synced, things)) == ["a"] * 3


def with_a_record_of_version_1(lab, manifest):
    """These marks are what 22cc7d3 wrote for `team=a`."""
    child = lab.created(manifest)
    entries = child.get()["metadata"]["managedFields"]
    entries[0]["fieldsV1"] = {
        "f:metadata": {"f:annotations": {"f:fieldguard.io/inherited-v1.88599922892a.ca978112ca1b": {}}}
    }
    child.patch({"metadata": {"managedFields": entries}}).ok()
    assert "inherited-v2" not in str(child.get())
    return child


def test_a_record_of_version_1_is_followed_and_learns_its_source(lab):
    label_namespace(lab, "a")
    lab.policy(inherit=[teams(lab)])
    parent, database = lab.created(widget(labels={"team": "a"})), lab.created(stateful_set(labels={"team": "a"}))
    manifests = [owned_by(config_map(name), parent.get()) for name in ("owned", "migrated")]
    manifests += [config_map("bare"), claim("data-db-0", {"app": "db"})]
    owned, migrated, bare, data = (with_a_record_of_version_1(lab, each) for each in manifests)
    assert synced(migrated) == "a"
    migrated.remove("/metadata/ownerReferences").ok()
    lab.api.call("DELETE", database.path).ok()
    parent.patch({"metadata": {"labels": {"team": "b"}}}).ok()
    label_namespace(lab, "shop")
    assert list(map(synced, (owned, migrated, bare, data))) == ["b", "a", "shop", "a"]


@pytest.mark.parametrize("second_rule", [None, {"required": False}, {"required": True}], ids=str)
def test_nothing_stands_in_for_an_unreadable_owner(lab, second_rule):
    label_namespace(lab, "shop")
    rules = [teams(lab)]
    if second_rule is not None:
        rules = [teams(lab, parents=["*"]), teams(lab, name="second", parents=["namespaces"], **second_rule)]
    lab.policy(inherit=rules)
    unreadable = lab.created(make("example.com/v1", "Gadget", "gadget", {"team": "a"})).get()
    reply = lab.thing(owned_by(config_map("new"), unreadable)).create()
    assert "labels" not in reply.ok()["metadata"] and len(reply.warnings) == 1

    child = lab.created(owned_by(config_map(), lab.created(widget(labels={"team": "a"})).get()))
    child.put(owned_by(config_map(), unreadable), user=OPERATOR, manager="operator").ok()
    assert child.labels() == {"team": "a"}


@pytest.mark.parametrize("priority_class", ["system-node-critical", "system-cluster-critical"])
def test_required_never_blocks_a_critical_pod(bare, priority_class):
    def pod(name, owner, **spec):
        return bare.thing(owned_by(make("v1", "Pod", name, spec=pod_spec() | spec), owner))

    replica = bare.start().wait_ready()
    bare.policy(inherit=[teams(bare, required=True, children=["pods"])])
    parent = bare.created(widget(labels={"team": "a"})).get()
    unreadable = bare.created(make("example.com/v1", "Gadget", "gadget")).get()
    assert pod("up", parent, priorityClassName=priority_class).create().ok()["metadata"]["labels"] == {"team": "a"}
    assert_warned(pod("unread", unreadable, priorityClassName=priority_class).create(), "may not get gadgets")
    assert_denied(pod("ordinary", unreadable).create())

    replica.process.kill()
    assert pod("ordinary", parent).create().code == 500
    pod("down", parent, priorityClassName=priority_class).create().ok()

"""Parents that are no owners."""

import json

import pytest
import yaml

from tests.support.forking import run_cli
from tests.support.lab import ROOT, assert_denied, assert_untouched, policy_text
from tests.support.objects import binding, config_map, crd, deployment, make, owned_by, role_to_read, widget
from webhook.sandbox.processes import wait_for

WIDGETS = "widgets.example.com"
BY_LABEL = {"parent": WIDGETS, "name": ".metadata.labels.parent"}
TEAMS = {"name": "teams", "labels": ["team"]}


def linking(lab, *links, **keys):
    lab.policy(inherit=[TEAMS | {"links": links, **keys}])


def example(lab, name, group, kind):
    """Puts a shipped example in force, with a stand-in for the type that it links to."""
    lab.thing(crd(group, kind)).create(user=None)
    lab.thing(role_to_read(name, group, "*")).create(user=None)
    lab.thing(binding(name, "ServiceAccount", "fieldguard", "fieldguard-system")).create(user=None)
    lab.plane.kubectl("wait", "--for=condition=Established", f"crd/{kind.lower()}s.{group}")
    text = yaml.safe_load((ROOT / f"manifests/examples/{name}.yaml").read_text())["data"]["policy.yaml"]
    [rule] = yaml.safe_load(text)["inherit"]
    for namespace in rule["namespaces"]:
        lab.thing(make("v1", "Namespace", namespace)).create()
    lab.policy(inherit=[rule])
    return rule


def test_a_link_comes_after_the_owners_and_before_the_namespace(lab):
    lab.namespace = lab.new_namespace(labels=dict.fromkeys("abcd", "namespace"))
    top = lab.created(widget("top", labels=dict.fromkeys("abc", "top"))).get()
    lab.created(owned_by(widget("linked", labels=dict.fromkeys("ab", "linked")), top))
    owner = lab.created(widget("owner", labels={"a": "owner"})).get()
    linking(lab, BY_LABEL, labels=list("abcd"), parents=["*", "namespaces"], children=["configmaps"])
    child = lab.created(owned_by(config_map(labels={"parent": "linked"}), owner))
    assert child.labels() == {"parent": "linked", "a": "owner", "b": "linked", "c": "top", "d": "namespace"}


def test_an_ancestors_link_counts_and_a_cycle_ends(lab):
    lab.created(widget("first", labels={"parent": "second"}))
    lab.created(widget("second", labels={"parent": "first", "team": "a"}))
    linking(lab, BY_LABEL, labels=["t*"], required=True, children=["configmaps"])
    assert lab.created(owned_by(config_map(), lab.thing(widget("first")).get())).labels() == {"team": "a"}
    assert lab.created(config_map("to-nothing", {"parent": "gone"})).labels() == {"parent": "gone"}


def test_only_an_object_with_the_fields_calls_the_webhook_or_can_be_blocked(lab):
    linking(lab, BY_LABEL | {"parent": "gadgets.example.com"})
    with lab.no_calls():
        assert_untouched(lab.thing(config_map()).create())
    linking(lab, BY_LABEL | {"parent": "gadgets.example.com"}, required=True)
    assert_untouched(lab.thing(config_map("unlinked")).create())
    reply = lab.thing(config_map("linked", {"parent": "a-value"})).create()
    assert_denied(reply, "may not get gadgets.example.com")
    assert "a-value" not in reply.message


def test_any_field_can_name_the_parent_of_a_cluster_scoped_object(lab):
    lab.policy()
    parent = lab.created(widget(labels={"team": "a"}))
    uses = {"uses": [{"as": "other", "name": "x"}, {"as": "parent", "name": "widget", "in": lab.namespace}]}
    older = lab.created(make("example.com/v1", "Gizmo", f"{lab.namespace}-older", spec=uses))
    link = {"parent": WIDGETS, "name": '.spec.uses[as="parent"].name', "namespace": '.spec.uses[as="parent"].in'}
    linking(lab, link, children=["gizmos.example.com"])
    newer = lab.created(make("example.com/v1", "Gizmo", f"{lab.namespace}-newer", spec=uses))
    assert newer.labels() == {"team": "a"}
    for number, odd in enumerate(["text", {"uses": 7}, {"uses": [7, {"as": "parent", "name": {}}]}]):
        assert lab.created(make("example.com/v1", "Gizmo", f"{lab.namespace}-{number}", spec=odd)).labels() == {}

    parent.patch({"metadata": {"labels": {"team": "b"}}}).ok()
    found = {each["name"]: each["problems"] for each in json.loads(lab.cli("scan", "-o", "json").stdout)["objects"]}
    assert [found[each.name][0]["type"] for each in (older, newer)] == ["unlabelled", "stale"]
    lab.cli("backfill", "gizmos", "--apply")
    assert older.labels() == newer.labels() == {"team": "b"}


def test_without_namespace_a_link_stays_in_the_objects_own(lab):
    elsewhere = lab.new_namespace()
    lab.created(widget(labels={"team": "secret"}), elsewhere)
    lab.created(widget(labels={"team": "here"}))
    linking(lab, {"parent": WIDGETS, "name": ".data.parent"}, children=["configmaps"])
    assert lab.created(config_map(parent=f"{elsewhere}/widget")).labels() == {}
    assert lab.created(config_map("near", parent=f"{lab.namespace}/widget")).labels() == {"team": "here"}


def test_the_example_for_envoy_gateway(live):
    group, prefix = "gateway.networking.k8s.io", "gateway.envoyproxy.io/owning-gateway"
    definition = crd(group, "Gateway")
    definition["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved, a stand-in"}
    live.created(definition, user=None)
    [proxies] = example(live, "envoy-gateway", group, "Gateway")["namespaces"]
    live.created(make(f"{group}/v1", "Gateway", "public", {"tenant": "shop"}))
    labels = {f"{prefix}-name": "public", f"{prefix}-namespace": live.namespace}
    assert live.created(deployment("envoy", 1, labels), proxies).labels()["tenant"] == "shop"
    [pod] = wait_for("the proxy", lambda: live.api.get(f"/api/v1/namespaces/{proxies}/pods")["items"])
    assert pod["metadata"]["labels"]["tenant"] == "shop"


def test_the_example_for_a_helm_based_operator(lab):
    [workloads] = example(lab, "helm-operator", "cache.example.com", "Cache")["namespaces"]
    lab.created(make("cache.example.com/v1", "Cache", "orders", {"team": "shop"}))
    child = deployment()
    child["metadata"]["annotations"] = {"operator-sdk/primary-resource": f"{lab.namespace}/orders"}
    assert lab.created(child, workloads).labels() == {"team": "shop"}


def test_scan_suggests_a_link_for_children_that_have_no_ancestor(lab):
    lab.policy(inherit=[TEAMS | {"children": ["configmaps"]}])
    lab.created(config_map(labels={"app.kubernetes.io/name": "proxy", "example.com/owning-widget-name": "widget"}))
    said = " ".join(lab.cli("scan", "-n", lab.namespace).stderr.split())
    assert "none of the configmaps has an ancestor" in said and '["example.com/owning-widget-name"]' in said
    lab.created(owned_by(config_map("owned"), lab.created(widget()).get()))
    assert "ancestor" not in lab.cli("scan", "-n", lab.namespace).stderr


@pytest.mark.parametrize(
    ("link", "said"),
    [
        ({"namespace": ".metadata.labels.place"}, "name the rule's namespaces"),
        ({"uid": ".spec.parents[*].uid"}, "is not one field"),
        ({"name": ".spec.parent"}, "every create calls fieldguard"),
        ({"name": ".spec.parents[*].name"}, "is not one field"),
        ({"parent": "*.example.com"}, "cannot be a glob"),
    ],
)
def test_check_speaks_of_a_link_that_is_unsafe_or_cannot_work(tmp_path, link, said):
    (tmp_path / "policy.yaml").write_text(policy_text(inherit=[TEAMS | {"links": [BY_LABEL | link]}]))
    done = run_cli("check", tmp_path / "policy.yaml")
    assert said in " ".join((done.stdout + done.stderr).split())

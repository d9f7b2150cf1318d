"""`parents` and `pausedWhen`, and the sentence that says where a change belongs."""

from functools import reduce

import pytest

from tests.support import flux
from tests.support.lab import (
    FLUX,
    OPERATOR,
    assert_denied,
    assert_untouched,
    assert_warned,
    rule,
)
from tests.support.objects import IMAGE, WIDGET_SCALE, config_map, crd, deployment, in_container, make, owned_by, widget
from tests.support.operators import WIDGETS, child_of, custom, widget_and_child
from tests.support.waivers import waived_fields

ROBOT = "system:serviceaccount:ci:robot"
EVERY_GUARD = ["changes", "additions", "deletes"]
CHANGE = {"data": {"a": "x"}}
PAUSED = {"field": '.metadata.annotations["example.com/paused"]', "equals": "true"}
NO_OWNERS = {"metadata": {"ownerReferences": None}}


@pytest.mark.parametrize("controller", [True, False])
def test_it_protects_whoever_set_the_reference_and_names_the_parent(lab, controller):
    lab.policy(WIDGETS)
    _, child = widget_and_child(lab, config_map(), manager="kr8s", controller=controller)
    child.patch({"data": {"theirs": "1"}}, user=ROBOT, manager="another").ok()
    reply = child.patch(CHANGE)
    assert_denied(reply, '.data.a (owner "kr8s"', "ConfigMap/settings belongs to Widget/of-settings.")
    assert "Ways forward:\n  - change Widget/of-settings\n" in reply.message
    assert_untouched(child.patch({"data": {"theirs": "2"}}))


def test_other_objects_make_no_call(lab):
    lab.policy(WIDGETS | {"guards": EVERY_GUARD})
    parent = lab.created(widget())
    gadget = lab.created(make("example.com/v1", "Gadget", "gadget"))
    others = [
        lab.applied(config_map("orphan")),
        child_of(lab, gadget, config_map("of-a-gadget")),
        child_of(lab, parent, config_map("made-by-hand"), "kubectl-create", "alice"),
    ]
    with lab.no_calls():
        for other in others:
            assert_untouched(other.patch({"data": {"a": "x", "new": "1"}}))
            lab.api.call("DELETE", other.path, user="alice").ok()


def test_an_operators_own_writes_make_no_call_under_any_name(lab):
    lab.policy(WIDGETS | {"guards": EVERY_GUARD}, {"name": "all", "preset": "operators"}, failurePolicy="Fail")
    _, web = widget_and_child(lab, deployment())
    web.patch({"metadata": {"labels": {"a": "1", "b": "1"}}}, user=OPERATOR, manager="other").ok()
    web.annotate({"a": "1", "b": "1"}).ok()
    nameless = {"user": OPERATOR, "manager": None, "agent": "second-name"}
    with lab.no_calls():
        web.patch(in_container(image="app:2"), "strategic", **nameless).ok()
        web.annotate({"a": None}, **nameless).ok()
        web.apply(owned_by(deployment(image="app:3"), lab.thing(widget("of-web")).get()), ROBOT, "third", True).ok()
        web.scale(0, OPERATOR, "operator").ok()
        web.patch({"status": {"replicas": 1}}, subresource="/status", **nameless).ok()
        web.patch(NO_OWNERS, **nameless).ok()
        lab.api.call("DELETE", web.path, user=OPERATOR).ok()


def test_who_is_an_outsider(lab):
    lab.policy(WIDGETS)
    _, child = widget_and_child(lab, config_map())
    assert_denied(child.patch(CHANGE, manager="operator"))
    assert_denied(child.patch(CHANGE, user=ROBOT), "change Widget/of-settings", "add to the allow list")
    assert_denied(child.patch(CHANGE, user=ROBOT, manager=None, agent="k9s"))
    lab.policy(WIDGETS | {"writers": {"users": [OPERATOR]}})
    assert_denied(child.patch(CHANGE, user=ROBOT, manager="robot"))
    assert_denied(child.patch(CHANGE, user=ROBOT, manager="operator"), 'if "operator" itself signs in as')
    assert_untouched(child.patch(CHANGE, user=OPERATOR, manager="second-name"))


def test_beside_managers_it_only_narrows(lab):
    lab.policy(rule(parents=["*.example.com"]))
    _, child = widget_and_child(lab, deployment())
    orphan = lab.applied(deployment("orphan"))
    assert_denied(child.scale(5, ROBOT, "robot"))
    assert_untouched(orphan.scale(5))
    assert_untouched(orphan.patch(in_container(image="app:2"), "strategic"))


def test_giving_the_reference_to_another_name_is_recorded_though_the_guarded_field_goes_back(lab):
    lab.policy(WIDGETS | {"fields": [".data.a"]})
    _, child = widget_and_child(lab, config_map())
    renamed = [entry | {"manager": "mine"} for entry in child.get()["metadata"]["managedFields"]]
    assert_warned(child.patch({"metadata": {"managedFields": renamed}}, manager="mine"), "no longer guarded")


def test_every_guard_action_and_mode(lab):
    _, web = widget_and_child(lab, deployment())
    belongs, edit = "Deployment/web belongs to Widget/of-web", in_container(image="app:2", workingDir="/new")
    lab.policy(WIDGETS | {"guards": EVERY_GUARD})
    assert_denied(web.scale(0), ".spec.replicas", belongs)
    assert_denied(web.patch(in_container(workingDir="/new"), "strategic"), "would add fields", belongs)
    assert_denied(lab.api.call("DELETE", web.path, user="alice"), "would delete", "- change Widget/of-web")
    before = web.get()
    lab.policy(WIDGETS | {"guards": EVERY_GUARD, "action": "revert"})
    assert_warned(web.patch(edit, "strategic"), f"reverted {IMAGE}", belongs, "instead, change Widget/of-web")
    assert_warned(web.scale(5), "reverted .spec.replicas", belongs)
    reply = web.patch(NO_OWNERS)
    assert_warned(reply, "reverted .metadata.ownerReferences")
    assert "no longer" not in "".join(reply.warnings)
    assert web.get() == before
    lab.policy(WIDGETS, mode="warn")
    assert_warned(web.patch(edit, "strategic"), "enforcing would deny", belongs)
    lab.policy(WIDGETS, mode="audit")
    assert_untouched(web.scale(5))
    assert "would-deny" in [each["outcome"] for each in lab.findings(8)]


def test_a_pause_on_the_object_or_an_ancestor_lets_edits_pass_with_a_finding(lab):
    marks = [PAUSED, {"field": ".spec.extra.paused", "equals": True}, {"field": '.spec.parts[name="hold"]'}]
    lab.policy(WIDGETS | {"pausedWhen": marks})
    top = lab.created(widget("top"))
    parent = child_of(lab, top, widget("parent"))
    web, edit = child_of(lab, parent, deployment()), in_container(image="app:2")
    pauses = [
        (web, {"metadata": {"annotations": {"example.com/paused": "true"}}}, {"metadata": {"annotations": None}}),
        (parent, {"spec": {"extra": {"paused": True}}}, {"spec": {"extra": {"paused": False}}}),
        (top, {"spec": {"parts": [{"name": "hold"}]}}, {"spec": {"parts": [{"name": "other"}]}}),
    ]
    for holder, pause, resume in pauses:
        holder.patch(pause).ok()
        assert_warned(web.patch(edit, "strategic", dryRun="All"), "passes, and is recorded", "is paused by")
        assert_warned(web.scale(5, dryRun="All"), "is paused by")
        holder.patch(resume).ok()
        assert_denied(web.patch(edit, "strategic"), "pause it first, with .metadata.annotations")
    web.patch(edit | pauses[0][1], "strategic").ok()
    assert IMAGE in waived_fields(lab, 1)


def test_a_parent_that_is_gone_waives_and_one_that_cannot_be_read_does_not(lab):
    lab.policy({"name": "all", "parents": ["*.example.com"], "pausedWhen": [PAUSED]})
    parent, child = widget_and_child(lab, config_map())
    lab.api.call("DELETE", parent.path).ok()
    parent.create().ok()
    assert_warned(child.patch(CHANGE), "passes, and is recorded", "Widget/of-settings, which is gone")
    gadget = lab.created(make("example.com/v1", "Gadget", "secret"))
    gadget.annotate({"example.com/paused": "true"}).ok()
    reply = child_of(lab, gadget, config_map("other")).patch(CHANGE)
    assert_denied(reply, "belongs to Gadget/secret.", "protection stays", "may not get gadgets.example.com")


def test_a_parent_that_is_nested_too_deeply_lifts_nothing(lab):
    lab.policy(WIDGETS | {"pausedWhen": [{"field": ".spec.extra.paused"}, {"field": ".metadata", "equals": "x"}]})
    parent, child = widget_and_child(lab, config_map())
    parent.patch({"spec": {"extra": reduce(lambda inner, _: {"a": inner}, range(400), {})}}).ok()
    try:
        assert_denied(child.patch(CHANGE), "belongs to Widget/of-settings")
    finally:
        lab.api.call("DELETE", parent.path).ok()


def test_a_scaled_object_that_cannot_be_read_passes_with_a_finding(lab):
    lab.policy(WIDGETS)
    lab.thing(crd("example.com", "Dial", subresources={"scale": WIDGET_SCALE})).create(user=None)
    dial = custom(lab, "example.com", "Dial")
    dial.patch({"spec": {"size": 1}}, user=OPERATOR, manager="operator").ok()
    assert_warned(dial.scale(2), "passes, and is recorded", "it may have a parent, but fieldguard may not get dials")


@pytest.mark.parametrize("way", ["removed", "renamed", "unowned", "joined"])
def test_an_edit_of_the_owner_references_is_no_silent_way_out(lab, way):
    lab.policy(WIDGETS | {"fields": [".data"], "pausedWhen": [PAUSED]}, failurePolicy="Fail")
    _, child = widget_and_child(lab, config_map())
    paused = lab.created(widget("paused"))
    paused.annotate({"example.com/paused": "true"}).ok()
    metadata = child.get()["metadata"]
    [reference], [entry] = metadata["ownerReferences"], metadata["managedFields"]
    [other] = owned_by(config_map(), paused.get())["metadata"]["ownerReferences"]
    change = {
        "removed": {"ownerReferences": None},
        "renamed": {"ownerReferences": [reference | {"kind": "Gadget"}]},
        "unowned": {"managedFields": [entry | {"fieldsV1": {"f:data": entry["fieldsV1"]["f:data"]}}]},
        "joined": {"ownerReferences": [other | {"controller": False}, reference]},
    }[way]
    assert_warned(child.patch({"metadata": change}), "passes, and is recorded", "guarded")
    assert waived_fields(lab, 1) <= {".metadata.ownerReferences", ".metadata.managedFields"}
    if way == "joined":
        assert_denied(child.patch(CHANGE), "belongs to Widget/of-settings")


def test_under_any_rule_a_message_follows_the_owners_up_to_the_deploy_tool_and_reads_each_once(lab):
    lab.policy(rule(pausedWhen=[{"field": ".spec.extra.paused"}]))
    shop = lab.applied(widget("shop", labels=flux.labels_of(lab.namespace)), user=FLUX, manager=flux.MANAGER)
    web = child_of(lab, shop, deployment())
    replicas = child_of(lab, web, deployment("web-7d9") | {"kind": "ReplicaSet"})
    child = child_of(lab, replicas, config_map())
    assert_denied(
        replicas.scale(5),
        "ReplicaSet/web-7d9 belongs to Deployment/web, which belongs to Widget/shop, which Flux deploys from the "
        "Kustomization apps.",
        "- change Widget/shop in Git",
    )
    before = lab.replica.metric("fieldguard_lookups_total")
    assert_denied(child.edit(lambda obj: obj.update(CHANGE)), "ConfigMap/settings belongs to ReplicaSet/web-7d9, which")
    assert lab.replica.metric("fieldguard_lookups_total") - before == 3


def test_a_long_line_of_owners_fits_a_warning_and_a_circle_ends(lab):
    lab.policy(rule(), mode="warn")
    line = [lab.created(widget("top"))]
    for letter in "abc":
        line.append(child_of(lab, line[-1], widget(letter * 90)))
    assert_warned(child_of(lab, line[-1], config_map()).patch(CHANGE), "it belongs to Widget/top")
    references = owned_by(widget(), line[1].get())["metadata"]["ownerReferences"]
    line[0].patch({"metadata": {"ownerReferences": references}}).ok()
    assert_warned(line[1].patch({"spec": {"size": 9}}), "belongs to Widget/top")

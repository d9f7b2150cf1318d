"""`preset: operators`: it denies what a described operator undoes, and only warns of the rest."""

import pytest

from tests.support.lab import OPERATOR, assert_denied, assert_untouched, assert_warned, override_annotations
from tests.support.objects import IMAGE, config_map, container_of, deployment, in_container, make, pod_spec
from tests.support.operators import PRESET, STRIMZI_PAUSE, bridge_and_child, child_of, custom, widget_and_child
from tests.support.waivers import waived_fields
from webhook.sandbox.processes import wait_for

NEW_IMAGE = in_container(image="app:2")
ADD_ENV = in_container(env=[{"name": "DEBUG", "value": "1"}])
ADD_LABEL = {"metadata": {"labels": {"mine": "yes"}}}


def test_for_an_unknown_operator_it_warns_and_denies_nothing(lab):
    lab.policy(PRESET | {"guards": ["changes", "additions", "deletes"]})
    _, web = widget_and_child(lab, deployment(labels={"tier": "web"}))
    web.patch(in_container(workingDir="/a"), "strategic", user=OPERATOR, manager="second-name").ok()
    assert web.patch(NEW_IMAGE, "strategic").warnings == [
        f"fieldguard: the operator may undo the change to {IMAGE}, or trip over it "
        '(owner "operator", parent Widget, rule "operators")',
        "fieldguard: instead, change Widget/of-web",
        "fieldguard: Deployment/web belongs to Widget/of-web",
    ]
    assert_warned(web.patch(in_container(workingDir="/b"), "strategic"), 'trip over it (owner "second-name"')
    assert_warned(web.patch(ADD_ENV, "strategic"), "the addition of", "trip over it", "Widget/of-web")
    assert_warned(web.scale(5), ".spec.replicas, or trip over it", "Widget/of-web")
    assert_warned(web.patch({"metadata": {"labels": {"tier": "other"}}}), "the change to .metadata.labels.tier")
    with lab.no_calls():
        assert_untouched(web.patch(ADD_LABEL, manager="kubectl-label"))
        assert_untouched(web.patch({"metadata": {"labels": {"mine": "no", "more": "yes"}}}, manager="kubectl-label"))
    assert_warned(web.patch({"metadata": {"ownerReferences": None}}, dryRun="All"), "may no longer be guarded")
    assert_warned(lab.api.call("DELETE", web.path, user="alice"), "may undo the deletion of the object")


def test_by_default_deleting_a_child_gets_a_warning_that_fails_open_unless_an_entry_denies_it(lab):
    lab.policy(PRESET, failurePolicy="Fail")
    hooks = [hook for hook in lab.registration()["webhooks"] if hook["failurePolicy"] == "Fail"]
    assert hooks and not any("DELETE" in rule["operations"] for hook in hooks for rule in hook["rules"])
    (_, settings), (_, web) = widget_and_child(lab, config_map()), widget_and_child(lab, deployment())
    _, pod = widget_and_child(lab, make("v1", "Pod", "worker", spec=pod_spec()))
    plain = lab.applied(config_map("plain"))
    with lab.no_calls():
        for thing, user in ((pod, "alice"), (plain, "alice"), (web, OPERATOR)):
            assert_untouched(lab.api.call("DELETE", thing.path, user=user))
    assert_warned(lab.api.call("DELETE", settings.path, user="alice"), "may undo the deletion", "Widget/of-settings")
    lab.policy(PRESET | {"entries": [ENTRY | {"edits": [{"fate": "harmful", "guards": ["deletes"]}]}]})
    settings.create(user=OPERATOR, manager="operator").ok()
    assert_denied(lab.api.call("DELETE", settings.path, user="alice"), "trips over it")


def test_one_write_gets_one_message(lab):
    lab.policy(PRESET | {"entries": [ENTRY]})
    _, web = widget_and_child(lab, deployment(labels={"tier": "web"}))
    doubtful = in_container(workingDir="/a") | {"metadata": {"labels": {"tier": "other"}}}
    denied = web.patch(doubtful | in_container(workingDir="/a", env=[{"name": "NEW", "value": "1"}]), "strategic")
    assert_denied(denied, '(owner "operator", parent Widget, rule "operators")')
    assert denied.warnings == []
    [warning] = [line for line in web.patch(doubtful, "strategic").warnings if "may undo" in line]
    assert "the edit of .metadata.labels.tier" in warning and "workingDir" in warning


def test_deleting_or_labelling_a_pod_is_routine_and_changing_its_operators_label_is_not(lab):
    lab.policy(PRESET | {"guards": ["changes", "additions", "deletes"]})
    _, pod = widget_and_child(lab, make("v1", "Pod", "worker", {"app": "a"}, spec=pod_spec()))
    assert_untouched(pod.patch({"metadata": {"labels": {"debugging": "true"}}}))
    assert_warned(pod.patch({"metadata": {"labels": {"app": "quarantined"}}}), "may undo")
    assert_untouched(lab.api.call("DELETE", pod.path, user="alice"))


def test_it_denies_what_strimzi_undoes_until_that_is_paused_as_the_message_says(lab):
    lab.policy(PRESET)
    bridge, web = bridge_and_child(lab, deployment())
    for edit in (ADD_ENV, ADD_LABEL, NEW_IMAGE):
        reply = web.patch(edit, "strategic")
        assert_denied(reply, "Deployment/web belongs to KafkaBridge/main.", "Strimzi undoes such an edit")
    assert_denied(web.scale(5), "- change KafkaBridge/main")
    assert_untouched(web.annotate(override_annotations(hours=-1)))
    _, *command = reply.message.partition("pause Strimzi first: `")[2].partition("`")[0].split()
    assert lab.kubectl(*command).returncode == 0
    assert bridge.get()["metadata"]["annotations"] == {STRIMZI_PAUSE: "true"}
    assert_warned(web.patch(NEW_IMAGE, "strategic"), "KafkaBridge/main is paused by")
    assert waived_fields(lab, 1) == {IMAGE}


def test_it_reverts_only_what_is_undone(lab):
    lab.policy(PRESET | {"action": "revert"})
    _, web = bridge_and_child(lab, deployment())
    _, unknown = widget_and_child(lab, deployment("other"))
    for thing in (web, unknown):
        thing.patch(NEW_IMAGE, "strategic").ok()
    assert [container_of(each.get())["image"] for each in (web, unknown)] == ["app:1", "app:2"]


def test_a_known_pause_mark_counts_under_parents_too_and_a_general_one_only_under_the_preset(lab):
    bridge, web = bridge_and_child(lab, deployment())
    parent, child = widget_and_child(lab, config_map())
    bridge.annotate({STRIMZI_PAUSE: "true"}).ok()
    parent.annotate({"crossplane.io/paused": "true"}).ok()
    lab.policy({"name": "mine", "parents": ["kafkabridges.kafka.strimzi.io", "widgets.example.com"]})
    assert_warned(web.scale(5), "is paused by")
    assert_denied(child.patch({"data": {"a": "x"}}))
    lab.policy(PRESET)
    assert_warned(child.patch({"data": {"a": "x"}}), "is paused by")


def test_it_only_warns_while_it_cannot_tell_whether_an_ancestor_is_paused(lab):
    lab.policy(PRESET)
    bridge, web = bridge_and_child(lab, deployment())
    top = custom(lab, "cluster.x-k8s.io", "Cluster").get()
    reference = {"apiVersion": top["apiVersion"], "kind": "Cluster", "name": "main", "uid": top["metadata"]["uid"]}
    bridge.patch({"metadata": {"ownerReferences": [reference]}}).ok()
    assert_warned(web.scale(5), "may undo", "Cluster/main may be paused, but fieldguard may not get")


def test_an_except_fields_annotation_under_the_operators_name_is_recorded(lab):
    lab.policy(PRESET)
    _, child = widget_and_child(lab, config_map())
    assert_warned(child.annotate({"fieldguard.io/except-fields": ".data"}, manager="operator"), "no longer guarded")


def test_the_pods_of_a_built_in_controller_make_no_call(lab):
    lab.policy(PRESET)
    replicas = lab.applied(deployment() | {"kind": "ReplicaSet"})
    pod = child_of(
        lab, replicas, make("v1", "Pod", "web-1", {"app": "web"}, spec=pod_spec()), "kube-controller-manager"
    )
    with lab.no_calls():
        pod.patch({"metadata": {"labels": {"app": "other"}}, "spec": pod_spec(image="app:2")}, "strategic").ok()
        replicas.patch(ADD_LABEL).ok()


def test_the_real_controllers_children(live):
    live.policy(PRESET)
    live.created(deployment(), manager="kubectl-create")
    live.created(make("v1", "Service", "web", spec={"selector": {"app": "web"}, "ports": [{"port": 80}]}))
    [replicas] = wait_for("a ReplicaSet", lambda: live.listed("/apis/apps/v1/{}/replicasets"))
    [slice_] = wait_for("a slice", lambda: live.listed("/apis/discovery.k8s.io/v1/{}/endpointslices"))
    web = live.thing(deployment())
    wait_for("its revision", lambda: web.get()["metadata"].get("annotations"))
    name = replicas["metadata"]["name"]
    refusal = live.kubectl("scale", f"replicaset/{name}", "--replicas=5").stderr
    assert f"ReplicaSet/{name} belongs to Deployment/web." in refusal and "- change Deployment/web" in refusal
    assert live.kubectl("scale", "deployment/web", "--replicas=5").stderr == ""
    assert live.kubectl("label", f"replicaset/{name}", "mine=yes").stderr == ""
    edit = '{"ports": [{"port": 81}]}'
    refusal = live.kubectl("patch", "endpointslice", slice_["metadata"]["name"], "--type=merge", "-p", edit).stderr
    assert "denied" in refusal and "belongs to Service/web." in refusal


@pytest.mark.parametrize("change", [{"selector": None}, {"type": "ExternalName", "externalName": "example.com"}])
def test_an_endpoint_slice_is_free_once_its_controller_leaves_it_alone(live, change):
    live.policy(PRESET)
    service = live.created(make("v1", "Service", "web", spec={"selector": {"app": "web"}, "ports": [{"port": 80}]}))
    [stored] = wait_for("a slice", lambda: live.listed("/apis/discovery.k8s.io/v1/{}/endpointslices"))
    slice_ = live.thing(make("discovery.k8s.io/v1", "EndpointSlice", stored["metadata"]["name"]))
    edit = {"ports": [{"port": 81}]}
    assert_denied(slice_.patch(edit))
    service.patch({"spec": change}).ok()
    assert_untouched(slice_.patch(edit))
    # The controller takes Services in turn, so it has seen the edit by the time that it serves another.
    live.created(make("v1", "Service", "next", spec={"selector": {"app": "web"}, "ports": [{"port": 80}]}))
    wait_for("another slice", lambda: len(live.listed("/apis/discovery.k8s.io/v1/{}/endpointslices")) == 2)
    assert slice_.get()["ports"][0]["port"] == 81


ENTRY = {
    "name": "The widget operator",
    "parents": ["widgets.example.com"],
    "edits": [
        {"fate": "undone", "guards": ["additions"], "fields": [".spec.template.spec.containers[*].env"]},
        {"fate": "undone", "guards": ["additions"], "fields": [".metadata.labels"]},
        {"fate": "harmful", "resources": ["deployments.apps"], "fields": [".spec.replicas"]},
        {"fate": "lasts", "fields": [".spec.template.spec.containers[*].image"]},
    ],
}


def test_a_rules_own_entries_decide_and_come_before_the_shipped_ones(lab):
    lasting = {"name": "Ours", "parents": ["kafkabridges.kafka.strimzi.io"], "edits": ENTRY["edits"][3]}
    lab.policy(PRESET | {"entries": [ENTRY, lasting]})
    parent, web = widget_and_child(lab, deployment())
    assert_denied(web.patch(ADD_ENV, "strategic"), "The widget operator undoes such an edit")
    assert_denied(web.patch(ADD_LABEL, manager="kubectl-label"))
    assert_denied(web.scale(5), "The widget operator does not undo such an edit, and trips over it")
    assert_untouched(web.patch(NEW_IMAGE, "strategic"))
    assert_warned(web.patch(in_container(workingDir="/a"), "strategic"), "the addition of")
    parent.annotate({"crossplane.io/paused": "true"}).ok()
    assert_warned(web.scale(5), "is paused by")
    _, bridged = bridge_and_child(lab, deployment("bridged"))
    assert_untouched(bridged.patch(NEW_IMAGE, "strategic"))
    assert_denied(bridged.scale(5), "Strimzi undoes")

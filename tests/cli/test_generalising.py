"""How far `report --suggest` generalises from one hand edit of an operator's child."""

import time

import pytest

from tests.cli.test_fights import stored
from tests.cli.test_learning import OBSERVE, backdate, learned, merge
from tests.cli.test_report import report
from tests.support.lab import OPERATOR, assert_denied, assert_untouched, assert_warned
from tests.support.objects import config_map, deployment, make, pod_spec, widget
from tests.support.operators import PRESET, child_of
from webhook.sandbox.processes import wait_for

BY_OPERATOR = {"user": OPERATOR, "manager": "operator"}


@pytest.fixture
def parent(lab):
    lab.policy(PRESET, observe=OBSERVE)
    return lab.created(widget("main"))


def label(**labels):
    return {"metadata": {"labels": labels}}


def undo(child, edit, undoing):
    child.patch(edit).ok()
    child.patch(undoing, **BY_OPERATOR).ok()


def learn(lab, count=1):
    learned(lab, count)
    merge(lab)
    assert report(lab, "--suggest", "-n", lab.namespace) == {"protect": []}


def service(name, **spec):
    return make("v1", "Service", name, {"app": "a"}, spec={"ports": [{"port": 80}], "selector": {"app": "a"}} | spec)


def test_an_edit_stands_only_for_children_with_the_same_label_keys(lab, parent):
    def family(owner):
        roles = {"app": {"role": "app"}, "web": {"role": "web"}, "ca": {}}
        return [
            child_of(lab, owner, config_map(f"{owner.name}-{role}", {"by": "a"} | more)) for role, more in roles.items()
        ]

    undo(family(parent)[0], label(by="b"), label(by="a"))
    learn(lab)
    app, web, ca = family(lab.created(widget("later")))
    assert_denied(app.patch(label(role="x")))
    assert_denied(web.patch(label(by="b")))
    assert_warned(ca.patch(label(by="b")), "may undo")


def test_a_headless_service_stands_for_another_only_in_its_selector_and_ports(lab, parent):
    spec = {"publishNotReadyAddresses": True}
    headless = child_of(lab, parent, service("main-nodes", clusterIP="None", **spec))
    other = child_of(lab, parent, service("main", **spec))
    edits = {"externalIPs": ["192.0.2.1"]}, {"selector": {"app": "b"}}
    undo(headless, {"spec": edits[0] | edits[1]}, {"spec": {"externalIPs": None, "selector": {"app": "a"}}})
    learn(lab, 2)
    assert_denied(headless.patch({"spec": edits[0]}))
    assert_denied(other.patch({"spec": edits[1]}))
    assert_warned(other.patch({"spec": edits[0]}), "may undo")


def test_a_service_stands_for_one_with_other_label_keys(lab, parent):
    first, monitored = (child_of(lab, parent, service(name)) for name in ("main", "main-monitoring"))
    monitored.patch(label(monitored="yes"), **BY_OPERATOR).ok()
    undo(first, {"spec": {"selector": {"app": "b"}}}, {"spec": {"selector": {"app": "a"}}})
    learn(lab)
    assert_denied(monitored.patch({"spec": {"selector": {"app": "b"}}}))


def test_a_pods_label_stands_only_for_itself(lab, parent):
    pod = child_of(lab, parent, make("v1", "Pod", "main-1", {"role": "a", "app": "a"}, spec=pod_spec()))
    undo(pod, label(role="b"), label(role="a"))
    learn(lab)
    assert_denied(pod.patch(label(role="b")))
    assert_warned(pod.patch(label(app="b")), "may undo")


def test_a_service_account_follows_the_children_that_are_labelled_like_it(lab, parent):
    labels = {"app": "a", "tier": "a"}
    account = child_of(lab, parent, make("v1", "ServiceAccount", "main", labels))
    undo(account, label(app="b"), label(app="a"))
    learn(lab)
    assert_warned(account.patch(label(tier="b"), dryRun="All"), "may undo")
    undo(child_of(lab, parent, config_map("main", labels)), label(app="b"), label(app="a"))
    lab.policy(PRESET, observe=OBSERVE)
    learn(lab, 2)
    assert_denied(account.patch(label(tier="b")))


def test_the_label_that_finds_a_config_map_and_a_hash_stand_only_for_themselves(lab, parent):
    marks = {"labels": {"cluster": "main", "app": "a"}, "annotations": {"input-hash": "1", "note": "a"}}
    child = child_of(lab, parent, make("v1", "ConfigMap", "main", metadata=marks | {"name": "main"}))
    undo(child, {"metadata": {"labels": {"cluster": "x"}, "annotations": {"input-hash": "x"}}}, {"metadata": marks})
    learn(lab, 2)
    assert_denied(child.patch(label(cluster="x")))
    assert_warned(child.patch(label(app="x")), "may undo")
    assert_warned(child.annotate({"note": "x"}), "may undo")


def test_an_annotation_stands_for_the_others_but_not_for_a_creation_time(lab, parent):
    notes = {"owner": "a", "note": "a", "example.com/createdAt": "then"}
    child = child_of(lab, parent, make("v1", "ConfigMap", "main", metadata={"name": "main", "annotations": notes}))
    undo(child, {"metadata": {"annotations": {"owner": "x"}}}, {"metadata": {"annotations": notes}})
    learn(lab)
    assert_denied(child.annotate({"note": "x"}))
    assert_warned(child.annotate({"example.com/createdAt": "now"}), "may undo")


def test_an_annotation_that_gives_the_operator_an_order_teaches_nothing(lab, parent):
    child = child_of(lab, parent, config_map())
    for value, options in (("now", {}), (None, BY_OPERATOR)):
        child.annotate({"example.com/rotate": value}, **options).ok()
    wait_for("the finding", lambda: stored(lab, "undone"))
    assert report(lab, "--suggest", "-n", lab.namespace) == {"protect": []}


def test_in_secrets_that_hold_only_configuration_one_file_stands_for_the_others(lab, parent):
    first, second = (child_of(lab, parent, make("v1", "Secret", name, data={f"{name}.yaml": "MQ=="})) for name in "ab")
    undo(first, {"data": {"a.yaml": "Mg=="}}, {"data": {"a.yaml": "MQ=="}})
    learn(lab)
    assert_denied(second.patch({"data": {"b.yaml": "Mg=="}}))


def test_a_scale_to_zero_that_was_undone_is_learned_though_it_leaves_no_owner(lab, parent):
    child = child_of(lab, parent, deployment())
    assert_warned(child.scale(0), "may undo")
    child.patch({"spec": {"replicas": 2}}, **BY_OPERATOR).ok()
    wait_for("the warning's row", lambda: stored(lab, "warned"))
    merge(lab)
    assert_denied(child.scale(5))


def test_a_later_write_to_a_sibling_shows_that_an_edit_lasts_unless_the_operator_fails(lab, parent):
    child = child_of(lab, parent, config_map())
    child.patch({"data": {"added": "x"}}).ok()
    backdate(child, minutes=5)
    assert report(lab, "--suggest", "-n", lab.namespace) == {"protect": []}

    child_of(lab, parent, deployment())
    for failing in ({"conditions": [{"type": "ReconcileSuccess", "status": "False"}]}, {"phase": "Failed"}):
        parent.patch({"status": failing}, subresource="/status", **BY_OPERATOR).ok()
        assert report(lab, "--suggest", "-n", lab.namespace) == {"protect": []}
        parent.patch({"status": None}, subresource="/status", **BY_OPERATOR).ok()
    merge(lab)
    assert_untouched(child.patch({"data": {"another": "x"}}))


def test_a_changed_password_that_lasts_does_not_stand_for_a_removed_one(lab, parent):
    secrets = (make("v1", "Secret", name, data={"password": "MQ=="}) for name in "ab")
    first, second = (child_of(lab, parent, secret) for secret in secrets)
    first.patch({"data": {"password": "Mg=="}}).ok()
    backdate(first, days=1)
    merge(lab)
    assert report(lab, "--suggest", "-n", lab.namespace) == {"protect": []}
    assert_untouched(second.patch({"data": {"password": "Mg=="}}, dryRun="All"))
    assert_warned(second.patch({"data": {"password": None}}), "may undo")


def test_labels_that_came_back_with_the_one_that_finds_the_child_teach_nothing(lab, parent):
    labels = {"cluster": "main", "app": "a"}
    child = child_of(lab, parent, config_map("main", labels))
    undo(child, {"metadata": {"labels": None}}, label(**labels))
    wait_for("the warning's rows", lambda: stored(lab, "warned") == 2)
    merge(lab)
    assert_denied(child.patch(label(cluster=None)))
    assert_warned(child.patch(label(app=None)), "may undo")


def test_an_edit_that_was_undone_only_after_a_long_time_is_not_denied(lab, parent):
    child = child_of(lab, parent, config_map())
    child.patch({"data": {"a": "x"}}).ok()
    backdate(child, hours=1)
    child.patch({"data": {"a": "1"}}, **BY_OPERATOR).ok()
    learn(lab)
    assert_warned(child.patch({"data": {"b": "x"}}), "replaces the object when Widget/main changes")


def test_a_label_that_someone_removed_does_not_make_a_child_unlike_the_others(lab, parent):
    labels = {"app": "a", "tier": "a"}
    first, second = (child_of(lab, parent, config_map(f"main-{name}", labels)) for name in ("first", "second"))
    first.patch(label(tier=None)).ok()
    undo(first, {"data": {"a": "x"}}, {"data": {"a": "1"}})
    learned(lab, 1)
    merge(lab)
    assert_denied(second.patch({"data": {"b": "x"}}))


def test_a_removal_that_lasts_stands_for_changes_too(lab, parent):
    child = child_of(lab, parent, config_map())
    child.patch({"data": {"a": None}}).ok()
    wait_for("the warning's row", lambda: stored(lab, "warned"))
    time.sleep(1.1)  # managedFields have whole seconds.
    child.patch(label(touched="yes"), **BY_OPERATOR).ok()
    [rule] = report(lab, "--suggest", "-n", lab.namespace)["protect"]
    lasts = {"fate": "lasts", "resources": ["configmaps"], "guards": ["changes"], "fields": [".data"]}
    assert rule["entries"][0]["edits"] == [lasts]


def test_a_label_that_lasts_does_not_stand_for_the_one_that_finds_the_child(lab, parent):
    child = child_of(lab, parent, config_map("main", {"cluster": "main", "app": "a", "tier": "a"}))
    child.patch(label(app="b")).ok()
    wait_for("the warning's row", lambda: stored(lab, "warned"))
    time.sleep(1.1)  # managedFields have whole seconds.
    child.patch({"data": {"a": "new"}}, **BY_OPERATOR).ok()
    merge(lab)
    assert_untouched(child.patch(label(tier="b")))
    assert_warned(child.patch(label(cluster="b")), "may undo")

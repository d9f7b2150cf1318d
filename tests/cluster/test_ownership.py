"""Where what managedFields shows is not what happened."""

import base64

import pytest

from tests.support.lab import ALICE, OPERATOR, assert_denied, assert_untouched, assert_warned, rule
from tests.support.objects import config_map, container_of, deployment, in_container, make, widget

STEAL = {"data": {"a": "stolen"}}


@pytest.mark.parametrize("action", ["deny", "revert"])
@pytest.mark.parametrize("owner_applies", [True, False])
@pytest.mark.parametrize(
    "write",
    [
        lambda thing: thing.patch(STEAL, manager="operator"),
        lambda thing: thing.patch(STEAL, manager=None, agent="operator/v1.2"),
        lambda thing: thing.apply(config_map(a="stolen", b="2"), user=ALICE, force=True),
        lambda thing: thing.apply(config_map(b="2", a=""), user=ALICE, force=True),
    ],
    ids=["option", "user agent", "apply", "apply of an empty value"],
)
def test_a_borrowed_name_gains_nothing(lab, action, owner_applies, write):
    lab.policy(rule(action=action, fields=[".data.a"]))
    thing = lab.applied(config_map()) if owner_applies else lab.created(config_map(), user=OPERATOR, manager="operator")
    owned = thing.fields_of("operator")
    (assert_denied if action == "deny" else assert_warned)(write(thing), ".data.a")
    assert thing.get()["data"] == {"a": "1", "b": "2"}
    assert owned[0] in thing.fields_of("operator")


def test_an_unforced_apply_that_conflicts_never_reaches_us(lab):
    lab.policy(rule(action="revert"))
    thing = lab.applied(config_map())
    with lab.no_calls():
        assert thing.apply(config_map(a="2"), user=ALICE, manager="other").code == 409


def test_adding_a_key_to_an_owned_empty_map_is_no_theft_unless_it_is_atomic(lab):
    lab.policy(rule())
    manifest = deployment(labels={})
    manifest["spec"]["template"]["spec"]["nodeSelector"] = {}
    container_of(manifest)["resources"] = {"limits": {}}
    web = lab.applied(manifest)
    assert_untouched(web.patch({"metadata": {"labels": {"x": "y"}}}))
    assert_untouched(web.patch(in_container(resources={"limits": {"cpu": "1"}}), "strategic"))
    assert_denied(web.patch({"spec": {"template": {"spec": {"nodeSelector": {"a": "b"}}}}}), ".nodeSelector")


def test_removing_ones_own_last_key_is_no_theft_of_the_map(lab):
    lab.policy(rule(allow=[{"users": [ALICE], "fields": [".metadata.labels.x"]}]))
    thing = lab.created(config_map(labels={"x": "1"}), user=OPERATOR, manager="operator")
    assert_untouched(thing.patch({"metadata": {"labels": {"x": "2"}}}))
    assert_untouched(thing.remove("/metadata/labels/x"))


def test_removing_keys_that_nobody_owns_is_no_theft_of_their_map(lab):
    lab.policy(rule())
    secret = lab.created(make("v1", "Secret", "key", data={"a": "eA=="}), user=OPERATOR, manager="operator")
    secret.remove("/metadata/managedFields/0/fieldsV1/f:data/f:a", user=OPERATOR).ok()
    assert_untouched(secret.remove("/data"))


def test_changing_a_default_beneath_an_owned_empty_block_is_no_theft(lab):
    lab.policy(rule())
    manifest = deployment()
    manifest["spec"]["strategy"] = {}
    assert_untouched(lab.applied(manifest).patch({"spec": {"strategy": {"rollingUpdate": {"maxSurge": 3}}}}))


def test_a_field_owned_at_its_zero_value_is_put_back_to_absent(lab):
    lab.policy(rule(action="revert"))
    manifest = deployment()
    manifest["spec"]["paused"] = False
    web = lab.applied(manifest)
    before = web.get()
    assert_warned(web.patch({"spec": {"paused": True}}), ".spec.paused")
    assert web.get() == before


def test_folding_into_ancient_changes_is_no_theft_but_forging_it_is(lab):
    lab.policy(rule(managers=["a-operator"]))
    thing = lab.created(config_map(), user=OPERATOR, manager="a-operator")
    rename = [{"op": "replace", "path": "/metadata/managedFields/0/manager", "value": "ancient-changes"}]
    assert_denied(thing.patch(rename, "json"))
    lab.policy(rule(managers=["a-operator"]), mode="warn")
    for index in range(12):
        assert_untouched(thing.patch({"data": {f"key-{index}": "x"}}, manager=f"writer-{index}"))
    assert thing.fields_of("ancient-changes") and not thing.fields_of("a-operator")


def test_a_revert_that_alone_would_have_caused_a_fold_is_a_no_op(lab):
    lab.policy(rule(managers=["a-operator"], action="revert"))
    thing = lab.created(config_map(), user=OPERATOR, manager="a-operator")
    for index in range(9):
        thing.patch({"data": {f"key-{index}": "x"}}, manager=f"writer-{index}").ok()
    before = thing.get()
    assert_warned(thing.patch(STEAL, manager="z-thief"), ".data.a")
    assert thing.get() == before


@pytest.mark.parametrize("action", ["deny", "revert"])
@pytest.mark.parametrize("owned_as", ["stringData", "data"])
@pytest.mark.parametrize("way", ["data", "stringData", "apply", "removal"])
def test_secrets_are_guarded_through_data_and_string_data(lab, action, owned_as, way):
    lab.policy(rule(action=action, fields=[".data"]))
    encoded = base64.b64encode(b"hunter2").decode()
    manifest = make("v1", "Secret", "key", **{owned_as: {"token": "hunter2" if owned_as == "stringData" else encoded}})
    secret = lab.applied(manifest)
    with lab.no_calls():
        assert_untouched(secret.patch({"data": {"other": "eA=="}}))
    reply = {
        "data": lambda: secret.patch({"data": {"token": "eA=="}}),
        "stringData": lambda: secret.patch({"stringData": {"token": "x"}}),
        "apply": lambda: secret.apply(make("v1", "Secret", "key", stringData={"token": "x"}), ALICE, "other", True),
        "removal": lambda: secret.remove("/data/token"),
    }[way]()
    (assert_denied if action == "deny" else assert_warned)(reply, ".data.token")
    assert secret.get()["data"] == {"token": encoded, "other": "eA=="}
    assert_untouched(secret.apply())


def test_a_stale_write_gets_its_409_and_no_finding(lab):
    lab.policy(rule())
    thing = lab.applied(config_map())
    stale = thing.get()
    thing.apply(config_map(a="newer", b="2")).ok()
    assert thing.put(stale).code == 409
    stale["metadata"]["resourceVersion"] = "0" + stale["metadata"]["resourceVersion"]
    assert thing.put(stale).code == 409


@pytest.mark.parametrize("spell", [lambda v: "0" + v, lambda v: "0", lambda v: "00", lambda v: ""])
def test_a_version_that_only_looks_stale_is_guarded(lab, spell):
    lab.policy(rule())
    thing = lab.applied(config_map())
    obj = thing.get() | STEAL
    obj["metadata"]["resourceVersion"] = spell(obj["metadata"]["resourceVersion"])
    assert_denied(thing.put(obj), ".data.a")


def test_an_owner_in_another_version(lab):
    lab.policy(rule(action="revert"))
    thing = lab.applied(widget())
    before = thing.get()
    assert_warned(lab.thing(widget(version="v2")).patch({"spec": {"colour": "blue"}}), ".spec.colour")
    assert thing.get() == before

    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "maxReplicas": 5, "targetCPUUtilizationPercentage": 50}
    lab.applied(make("autoscaling/v1", "HorizontalPodAutoscaler", "web", spec=spec))
    as_v2 = lab.thing(make("autoscaling/v2", "HorizontalPodAutoscaler", "web"))
    change = [{"op": "replace", "path": "/spec/metrics/0/resource/target/averageUtilization", "value": 90}]
    assert_denied(as_v2.patch(change, "json"), ".spec.targetCPUUtilizationPercentage", "owned as autoscaling/v1")
    assert_untouched(as_v2.patch({"metadata": {"labels": {"x": "y"}}}))


def test_duplicate_list_keys(lab):
    lab.policy(rule(action="revert"))
    twice = [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]
    web = lab.created(deployment(env=twice), user=OPERATOR, manager="operator")
    assert_untouched(web.patch({"metadata": {"labels": {"x": "y"}}}))
    change = [{"op": "replace", "path": "/spec/template/spec/containers/0/env/1/value", "value": "3"}]
    assert_denied(web.patch(change, "json"), "more than once")


def test_an_object_of_twenty_thousand_keys(lab):
    lab.policy(rule(action="revert"), failurePolicy="Fail")
    data = {f"k{index}": "1" for index in range(20_000)}
    thing = lab.applied(config_map(**data))
    with lab.no_calls():
        assert_untouched(thing.patch({"metadata": {"labels": {"x": "y"}}}))
    before = thing.get()
    reply = thing.patch({"data": dict.fromkeys(data, "2")})
    assert_warned(reply, "and 19995 more fields")
    assert thing.get() == before and sum(map(len, reply.warnings)) < 4096

    lab.policy(rule())
    denial = thing.patch({"data": dict.fromkeys(data, "2")})
    assert_denied(denial, "and 19980 more")
    assert len(denial.message) < 4096

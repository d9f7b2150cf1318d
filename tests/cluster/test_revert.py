"""What a revert puts back, and what it refuses to try."""

import json

import pytest

from tests.support.lab import OPERATOR, assert_denied, assert_untouched, assert_warned, rule
from tests.support.mutator import EARLIER, mutating
from tests.support.objects import config_map, container_of, deployment, in_container, make

CONTAINER = "/spec/template/spec/containers/0"
PROBE = {"httpGet": {"port": 80}}


@pytest.fixture(autouse=True)
def reverting(lab):
    lab.policy(rule(action="revert"))


def test_a_removed_item_returns_whole_at_its_index_with_all_its_owners(lab):
    manifest = deployment()
    manifest["spec"]["template"]["spec"]["containers"] += [{"name": name, "image": "x"} for name in ("mid", "last")]
    web = lab.applied(manifest)
    sidecar = {"spec": {"template": {"spec": {"containers": [{"name": "mid", "workingDir": "/tmp"}]}}}}
    web.patch(sidecar, "strategic", manager="tuner").ok()
    before = web.get()
    assert_warned(web.remove("/spec/template/spec/containers/1"), 'containers[name="mid"]')
    assert web.get() == before


def test_from_a_removed_list_or_map_only_the_protected_entries_return(lab):
    web = lab.applied(deployment(labels={"kept": "1"}))
    additions = in_container(env=[{"name": "MINE", "value": "1"}]) | {"metadata": {"labels": {"mine": "1"}}}
    web.patch(additions, "strategic").ok()
    removals = [{"op": "remove", "path": path} for path in (f"{CONTAINER}/env", "/metadata/labels")]
    stored = web.patch(removals, "json").ok()
    assert [item["name"] for item in container_of(stored)["env"]] == ["A", "B"]
    assert stored["metadata"]["labels"] == {"kept": "1"}
    assert web.fields_of("kubectl-patch") == []


def test_one_env_var_may_go_while_another_comes(lab):
    web = lab.applied(deployment())
    reply = web.patch(in_container(env=[{"name": "A", "$patch": "delete"}, {"name": "C", "value": "3"}]), "strategic")
    assert sorted(item["name"] for item in container_of(reply.ok())["env"]) == ["A", "B", "C"]


def test_co_owners_get_a_field_back_too(lab):
    thing = lab.applied(config_map())
    thing.apply(manager="sharer").ok()
    before = thing.get()
    assert_warned(thing.patch({"data": {"a": "x"}}), ".data.a")
    assert thing.get() == before


def test_a_wipe_with_a_change_keeps_the_change_and_the_protected_owner(lab):
    thing = lab.applied(config_map())
    owned = thing.fields_of("operator")
    stored = thing.patch({"metadata": {"managedFields": [{}]}, "data": {"a": "x", "new": "1"}}).ok()
    assert stored["data"] == {"a": "1", "b": "2", "new": "1"} and thing.fields_of("operator") == owned


def test_the_owners_next_apply_after_a_partial_revert_is_a_no_op(lab):
    web = lab.applied(deployment(ports=[{"containerPort": 9000}, {"containerPort": 80}]))
    patch = in_container(image="app:2", ports=[{"containerPort": 10000}, {"containerPort": 443}])
    stored = web.patch(patch, "strategic").ok()
    assert web.apply().ok()["metadata"]["managedFields"][0] == stored["metadata"]["managedFields"][0]
    assert container_of(web.get())["image"] == "app:1"


def replace(path, value):
    return {"op": "add", "path": CONTAINER + path, "value": value}


def swap(old, new, value):
    return [{"op": "remove", "path": CONTAINER + old}, replace(new, value)]


@pytest.mark.parametrize(
    ("container", "patch"),
    [
        ({}, swap("/env/0/value", "/env/0/valueFrom", {"fieldRef": {"fieldPath": "metadata.name"}})),
        ({"livenessProbe": PROBE}, swap("/livenessProbe/httpGet", "/livenessProbe/tcpSocket", {"port": 80})),
        ({"ports": [{"name": "http", "containerPort": 80}]}, [replace("/ports/0/containerPort", 81)]),
        ({}, [replace("/name", "renamed")]),
        (
            {"ports": [{"name": "http", "containerPort": 80}]},
            [replace("/ports/0/name", "web"), replace("/ports/-", {"name": "http", "containerPort": 81})],
        ),
        (
            {"resources": {"limits": {"cpu": "1"}}},
            [replace("/resources", {"limits": {"cpu": "4"}, "requests": {"cpu": "2"}})],
        ),
        (
            {"securityContext": {"allowPrivilegeEscalation": False}},
            [replace("/securityContext", {"allowPrivilegeEscalation": True, "privileged": True})],
        ),
    ],
    ids=["valueFrom", "probe", "port renumbered", "container renamed", "port name reused", "limits", "privileged"],
)
def test_what_might_come_out_invalid_is_denied_with_the_reason(lab, container, patch):
    web = lab.applied(deployment(**container))
    assert_denied(web.patch(patch, "json"), "cannot be reverted, because")
    assert_untouched(web.patch(patch, "json", user=OPERATOR))


def test_a_changed_type_with_its_new_neighbours_is_denied(lab):
    manifest = deployment()
    manifest["spec"]["strategy"] = {"type": "Recreate"}
    assert_denied(
        lab.applied(manifest).patch({"spec": {"strategy": {"type": "RollingUpdate"}}}), "depend on each other"
    )
    service = lab.applied(make("v1", "Service", "web", spec={"type": "ClusterIP", "ports": [{"port": 80}]}))
    assert_denied(service.patch({"spec": {"type": "NodePort"}}), "depend on each other")


def test_a_mount_does_not_return_without_its_volume(lab):
    manifest = deployment()
    web = lab.applied(manifest)
    web.patch({"spec": {"template": {"spec": {"volumes": [{"name": "v", "emptyDir": {}}]}}}}).ok()
    web.apply(deployment(volumeMounts=[{"name": "v", "mountPath": "/v"}])).ok()
    removals = [{"op": "remove", "path": p} for p in (f"{CONTAINER}/volumeMounts", "/spec/template/spec/volumes")]
    assert_denied(web.patch(removals, "json"), "without its volume")


def test_a_removed_block_returns_whole_unless_managers_share_it(lab):
    web = lab.applied(deployment(livenessProbe=PROBE))
    before = web.get()
    assert_warned(web.remove(f"{CONTAINER}/livenessProbe"), "livenessProbe")
    assert web.get() == before
    web.patch(in_container(livenessProbe={"periodSeconds": 3}), "strategic").ok()
    assert_denied(web.remove(f"{CONTAINER}/livenessProbe"), "several managers")


def test_a_denial_never_makes_a_forcing_client_recreate_the_object(lab):
    lab.policy(rule())
    thing = lab.applied(config_map(), manager="operator")
    uid = thing.get()["metadata"]["uid"]
    done = lab.kubectl("apply", "--force", "-f", "-", stdin=json.dumps(config_map(a="x", b="2")))
    assert "Forbidden" in done.stderr and thing.get()["metadata"]["uid"] == uid

    gadget = lab.applied(make("example.com/v1", "Gadget", "g", spec={"it is immutable field": 1}))
    denial = gadget.remove("/spec")
    assert_denied(denial, "immutable")
    assert "is immutable" not in denial.message and "immutable field" not in denial.message


@pytest.mark.parametrize("patch", [{"a": "1"}, {"a": "1", "b": "stolen"}], ids=["alone", "beside a theft"])
def test_a_value_that_another_webhook_rewrites_leaves_the_requester_no_share(lab, patch):
    with mutating(lab, EARLIER, data={"a": "mirror/1"}):
        thing = lab.applied(config_map())
        before = thing.get()
        thing.patch({"data": patch}).ok()
        assert thing.get() == before
        assert thing.apply(config_map(a="2", b="2")).code == 200

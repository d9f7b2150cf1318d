"""Writes that move ownership, yet change nothing that the owner would mind."""

import copy

import pytest

from tests.support.lab import ALICE, KEDA, OPERATOR, assert_denied, assert_untouched, assert_warned, rule
from tests.support.objects import config_map, container_of, deployment, make, widget

FINALIZER = "example.com/hold"
SPELLED = {"restore": False, "interval": "10m", "cpu": "1000m", "steps": [{"pause": "1h", "weight": 0}], "size": 2}
RESPELLED = {"interval": "10m0s", "cpu": "1", "steps": [{"pause": "1h0m0s"}], "size": 2}


def normalised_by_the_server():
    field_ref = {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
    manifest = deployment(labels={}, env=[field_ref])
    manifest["spec"]["minReadySeconds"] = 0
    return manifest


@pytest.mark.parametrize("action", ["deny", "revert"])
def test_a_forced_apply_of_the_same_manifest_passes_and_the_owner_keeps_its_fields(lab, action):
    lab.policy(rule(action=action))
    web = lab.applied(normalised_by_the_server())
    before, owned = web.get(), web.fields_of("operator")
    assert_untouched(web.apply(user=ALICE, manager="other", force=True))
    assert web.get()["spec"] == before["spec"] and web.fields_of("operator") == owned

    changed = normalised_by_the_server()
    container_of(changed)["image"] = "app:2"
    reply = web.apply(changed, user=ALICE, manager="other", force=True)
    (assert_denied if action == "deny" else assert_warned)(reply, ".image")
    assert "minReadySeconds" not in reply.message + "".join(reply.warnings)


@pytest.mark.parametrize("owner_applies", [True, False])
def test_relabelling_entries_with_a_newer_api_version_passes(lab, owner_applies):
    """As `flux migrate` does."""
    lab.policy(rule())
    (lab.applied if owner_applies else lab.created)(widget(), user=OPERATOR, manager="operator")
    thing = lab.thing(widget(version="v2"))
    owned = thing.fields_of("operator")
    relabel = [{"op": "replace", "path": "/metadata/managedFields/0/apiVersion", "value": "example.com/v2"}]
    assert_untouched(thing.patch(relabel, "json", manager=None, agent="flux"))
    assert thing.fields_of("operator") == owned
    assert thing.get()["metadata"]["managedFields"][0]["apiVersion"] == "example.com/v2"


def typed_put(thing, spec, **options):
    def change(obj):
        obj["metadata"]["finalizers"], obj["spec"] = [FINALIZER], copy.deepcopy(spec)

    return thing.edit(change, **({"user": KEDA, "manager": None, "agent": "keda"} | options))


@pytest.mark.parametrize("action", ["deny", "revert"])
def test_a_typed_round_trip_passes_and_the_owners_spelling_goes_back(lab, action):
    lab.policy(rule(action=action))
    thing = lab.applied(make("example.com/v1", "Gadget", "scaled", spec=SPELLED))
    owned = thing.fields_of("operator")
    assert_untouched(typed_put(thing, RESPELLED))
    stored = thing.get()
    assert (stored["spec"], stored["metadata"]["finalizers"]) == (SPELLED, [FINALIZER])
    assert thing.fields_of("operator") == owned
    assert_untouched(thing.apply())


@pytest.mark.parametrize("change", [{"size": 3}, {"interval": "11m0s"}, {"steps": [{"pause": "2h0m0s"}]}])
def test_a_real_change_beside_a_round_trip_is_caught(lab, change):
    lab.policy(rule())
    denial = typed_put(lab.applied(make("example.com/v1", "Gadget", "scaled", spec=SPELLED)), RESPELLED | change)
    assert_denied(denial, f".spec.{next(iter(change))}")
    assert ".spec.restore" not in denial.message


def test_kubectl_has_no_types_so_it_means_what_it_sends(lab):
    lab.policy(rule())
    thing = lab.applied(make("example.com/v1", "Gadget", "scaled", spec=SPELLED))
    assert_denied(thing.remove("/spec/restore"), ".spec.restore")


@pytest.mark.parametrize("manifest", [config_map(a="1"), make("v1", "Secret", "key", data={"a": "MQ=="})])
def test_an_owner_known_by_its_user_agent_may_write_twice_in_one_second(lab, manifest):
    lab.policy(rule(writers=None))
    by_agent = {"manager": None, "agent": "operator/v1.2"}
    thing = lab.created(manifest, **by_agent)
    for value in ("Mg==", "Mw==", "NA==", "NQ=="):
        assert_untouched(thing.patch({"data": {"a": value}}, **by_agent))
    assert_denied(thing.patch({"data": {"a": "Ng=="}}, manager=None, agent="other"), ".data.a")

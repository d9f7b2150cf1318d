"""Ways to end an object's protection. Each is closed, or leaves a finding."""

import sys

import pytest

from tests.support.lab import OPERATOR, assert_denied, assert_untouched, assert_warned, override_annotations, rule
from tests.support.objects import config_map, make
from webhook.fields.nesting import MAX_DEPTH

STEAL = {"data": {"a": "stolen"}}


@pytest.mark.parametrize(("mode", "outcome"), [("enforce", "waived"), ("warn", "would-waive")])
def test_leaving_the_selector_passes_with_a_warning_and_a_finding(lab, mode, outcome):
    lab.policy(rule(selector={"matchLabels": {"tier": "core"}}), mode=mode)
    thing = lab.applied(config_map())
    with lab.no_calls():
        assert_untouched(thing.patch({"metadata": {"labels": {"tier": "core"}}}))
        assert_untouched(thing.patch({"metadata": {"labels": {"other": "x"}}}))
    assert_warned(thing.remove("/metadata/labels/tier"), ".metadata.labels.tier", "no longer guarded")
    assert [each["outcome"] for each in lab.findings()] == [outcome]


def test_an_updater_stays_out_of_ancient_changes(lab):
    lab.policy(rule(managers=["a-operator"]))
    thing = lab.created(config_map(), user=OPERATOR, manager="a-operator")
    owned = thing.fields_of("a-operator")
    for index in range(25):
        assert_untouched(thing.patch({"data": {f"key-{index}": "x"}}, manager=f"writer-{index}"))
        assert thing.fields_of("a-operator") == owned
    assert not thing.fields_of("writer-0")
    assert_denied(thing.patch(STEAL), ".data.a")


@pytest.mark.parametrize("action", ["deny", "revert"])
def test_a_theft_is_caught_though_owner_and_thief_are_folded_together(lab, action):
    lab.policy(rule(managers=["a-operator"], action=action))
    thing = lab.created(config_map(), user=OPERATOR, manager="a-operator")
    for index in range(9):
        thing.patch({"data": {f"key-{index}": "x"}}, manager=f"writer-{index}").ok()
    # The two oldest updaters are folded. As when all write within one second, the thief is one of them.
    later = "2100-01-01T00:00:00Z"
    redating = [{"op": "replace", "path": f"/metadata/managedFields/{n}/time", "value": later} for n in range(1, 10)]
    thing.patch(redating, "json").ok()
    owned = thing.fields_of("a-operator")
    (assert_denied if action == "deny" else assert_warned)(thing.patch(STEAL), ".data.a")
    assert thing.get()["data"]["a"] == "1" and thing.fields_of("a-operator") == owned


def test_a_revert_is_announced_though_other_rules_have_used_up_the_warnings(lab):
    names = [f"warned-{index}" for index in range(12)]
    lab.policy(*(rule(name=name, mode="warn", fields=[".data"]) for name in names), rule(action="revert"))
    data = {f"key-{index}-{'x' * 80}": "1" for index in range(9)}
    reply = lab.applied(config_map(**data)).patch({"data": dict.fromkeys(data, "2")})
    assert reply.warnings[0].startswith("fieldguard: reverted .data")


def test_an_override_that_was_left_behind_adds_no_note(lab):
    lab.policy(rule())
    thing = lab.applied(config_map())
    thing.annotate(override_annotations(hours=-1)).ok()
    denial = thing.patch(STEAL)
    assert_denied(denial, ".data.a")
    assert "expired" not in denial.message


def nested(depth, key, padded=False):
    """As text, since Python's own encoder runs out of stack. A padded one never closes two maps in a row."""
    return f'{{"{key}":' * depth + "{}" + (',"f:z":{}' * padded + "}") * depth


def add_entry(thing, fields):
    entry = f'{{"manager":"deep","operation":"Update","apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{fields}}}'
    return thing.patch(f'[{{"op":"add","path":"/metadata/managedFields/-","value":{entry}}}]'.encode(), "json")


@pytest.mark.parametrize("depth", [MAX_DEPTH + 1, 1100, 5000])
def test_a_write_past_the_nesting_limit_is_denied(lab, depth):
    lab.policy(rule())
    thing = lab.applied(config_map())
    assert_denied(add_entry(thing, nested(depth, "f:a")), f"more than {MAX_DEPTH} levels deep")
    assert_untouched(add_entry(thing, nested(MAX_DEPTH - 10, "f:a")))
    gadget = lab.applied(make("example.com/v1", "Gadget", "deep", spec={"size": 1}))
    assert_denied(gadget.patch(f'{{"extra":{nested(depth, "a")}}}'.encode()), "levels deep")


@pytest.fixture
def deep_stack():
    """For the test's own parsing of the replies."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(5000)
    yield
    sys.setrecursionlimit(limit)


@pytest.mark.usefixtures("deep_stack")
@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize("action", ["deny", "revert"])
def test_an_object_that_is_past_the_limit_stays_protected(lab, action, padded):
    lab.policy(rule(action=action, exceptNamespaces=[lab.namespace]))
    thing = lab.applied(config_map())
    add_entry(thing, nested(1100, "f:a", padded)).ok()
    lab.policy(rule(action=action))
    assert_denied(thing.patch(STEAL), ".data.a")
    assert_untouched(thing.patch({"data": {"new": "1"}}))

"""The order of rules, and of webhooks, does not change what a child gets."""

import itertools
import json

import pytest

from tests.support.lab import assert_denied, assert_untouched
from tests.support.mutator import EARLIER, LATER, mutating
from tests.support.objects import config_map, make, owned_by, widget

TEAMS = {"name": "teams", "labels": ["team"], "children": ["configmaps"]}


def references_to(owner):
    return owned_by(config_map(), owner)["metadata"]["ownerReferences"]


def outcomes(lab, count):
    found = lab.findings(count)
    return [each["outcome"] for each in found if not each["dryRun"]]


@pytest.mark.parametrize("required", list(itertools.product([False, True], repeat=2)), ids=str)
def test_the_first_rule_wins_whatever_is_required_and_backfill_agrees(lab, required):
    top = lab.created(make("example.com/v1", "Gizmo", lab.namespace, {"team": "top"})).get()
    middle = lab.created(owned_by(widget(labels={"team": "middle", "tier": "middle"}), top)).get()
    first, second = {"name": "first", "parents": ["gizmos.example.com"]}, {"labels": ["team", "tier"]}
    lab.policy(
        inherit=[TEAMS | each | {"required": is_so} for each, is_so in zip((first, second), required, strict=True)]
    )
    assert lab.created(owned_by(config_map(), middle)).labels() == {"team": "top", "tier": "middle"}
    assert [finding["rule"] for finding in lab.findings(2)] == ["first", "teams"]
    assert json.loads(lab.cli("backfill", "cm", "-n", lab.namespace, "-o", "json").stdout)["objects"] == []


@pytest.mark.parametrize("when", [EARLIER, LATER])
def test_under_required_an_owner_from_another_webhook_counts(lab, when):
    lab.policy(inherit=[TEAMS | {"required": True}])
    with mutating(lab, when, ownerReferences=references_to(lab.created(widget(labels={"team": "a"})).get())):
        assert lab.created(config_map()).labels() == {"team": "a"}
    unreadable = lab.created(make("example.com/v1", "Gadget", "gadget", {"team": "a"})).get()
    with mutating(lab, when, ownerReferences=references_to(unreadable)):
        assert_denied(lab.thing(config_map("second")).create(), "may not get gadgets.example.com")
    assert outcomes(lab, 2) == ["inherited", "denied"]
    assert_untouched(lab.thing(config_map("no-owner")).create())


def test_a_late_owner_beats_the_namespace(lab):
    lab.namespace = lab.new_namespace(labels={"team": "namespace", "tier": "namespace"})
    lab.policy(inherit=[TEAMS | {"labels": ["team", "tier"], "parents": ["*", "namespaces"], "required": True}])
    with mutating(lab, LATER, ownerReferences=references_to(lab.created(widget(labels={"team": "a"})).get())):
        assert lab.created(config_map()).labels() == {"team": "a", "tier": "namespace"}
    assert lab.created(config_map("no-owner")).labels() == {"team": "namespace", "tier": "namespace"}


def test_a_required_rule_in_audit_records_each_child_once(lab):
    lab.namespace = lab.new_namespace(labels={"team": "a"})
    lab.policy(inherit=[TEAMS | {"parents": ["*", "namespaces"], "required": True}], mode="audit")
    calls = lab.calls()
    assert lab.created(config_map()).labels() == {}
    assert outcomes(lab, 1) == ["would-inherit"] and lab.calls() == calls + 1


def test_without_required_a_late_owner_costs_no_call_and_backfill_mends_it(lab):
    lab.policy(inherit=[TEAMS])
    assert {hook["reinvocationPolicy"] for hook in lab.registration()["webhooks"]} == {"Never"}
    references = references_to(lab.created(widget(labels={"team": "a"})).get())
    with mutating(lab, LATER, ownerReferences=references), lab.no_calls():
        child = lab.created(config_map())
    lab.cli("backfill", "cm", "-n", lab.namespace, "--apply")
    assert child.labels() == {"team": "a"}

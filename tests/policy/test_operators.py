"""The operators' entries in presets.yaml."""

import pytest
import yaml

from tests.support.lab import policy_text
from webhook.fields.patterns import parse_pattern
from webhook.policy.load import load_policy
from webhook.policy.operators import OPERATORS, SHIPPED, Fate
from webhook.policy.presets import OPERATOR_ENTRIES
from webhook.policy.problems import PolicyError
from webhook.policy.resources import spelling_problem


@pytest.mark.parametrize("operator", OPERATORS, ids=lambda operator: operator.name)
def test_an_entry_spells_its_resources_and_fields_as_a_policy_must(operator):
    lists = [operator.parents, *(mark.resources for mark in operator.paused_when)]
    lists += [names for edits in operator.edits for names in (edits.parents, edits.resources)]
    assert [problem for names in lists if names for name in names.patterns if (problem := spelling_problem(name))] == []
    fields = [mark.field for mark in operator.paused_when]
    fields += [field for edits in operator.edits for field in edits.fields or ()]
    assert all(parse_pattern(field).steps for field in fields)


def test_what_leads_to_a_denial_names_its_managers_and_resources():
    denying = [
        (operator, edits)
        for operator in OPERATORS
        for edits in operator.edits
        if edits.fate in (Fate.UNDONE, Fate.HARMFUL)
    ]
    assert denying
    assert all(edits.resources and not operator.managers.matches_all for operator, edits in denying)


def test_crossplanes_mark_counts_on_any_custom_kind_with_no_entry():
    [mark] = SHIPPED.pause_marks("databases.example.com")
    assert mark.is_general and mark.operator == "Crossplane"


@pytest.mark.parametrize(
    "resource",
    ["deployments.apps", "statefulsets.apps", "flinkdeployments.flink.apache.org", "kafkanodepools.kafka.strimzi.io"],
)
def test_kinds_that_no_mark_pauses(resource):
    assert SHIPPED.pause_marks(resource) == ()


def test_a_built_in_parent_is_covered_only_for_the_children_that_an_entry_names():
    children = {parent: names.patterns for parent, names in SHIPPED.built_in_children.items()}
    assert children["services"] == ("endpointslices.discovery.k8s.io",)
    assert children["deployments.apps"] == ("replicasets.apps", "configmaps", "services")
    assert children["ingresses.networking.k8s.io"] == ("certificates.cert-manager.io",)
    assert "replicasets.apps" not in children


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("edits: [{fate: undon}]", "did you mean 'undone'"),
        ("edits: [{fate: lasts, field: [.spec]}]", "did you mean 'fields'"),
        ("edits: [{fate: lasts, fields: [spec]}]", "starts with a dot"),
        ("edits: [{fate: undone, resources: []}]", "name at least one"),
        ("edits: [{fate: undone, parents: [others.example.com]}]", "add it to the entry's parents"),
        ("edits: [{fate: undone, parents: [services]}]", "needs resources"),
        ("pausedWhen: [{field: .spec.paused}]", "needs equals"),
    ],
)
def test_a_mistake_in_an_entry_is_named(keys, words):
    entry = f"{{name: Cache, parents: [caches.example.com, services], {keys}}}"
    with pytest.raises(PolicyError, match=words):
        load_policy(policy_text({"name": "ops", "preset": "operators", "entries": [yaml.safe_load(entry)]}))


def test_a_pause_marks_value_has_the_type_that_its_field_takes():
    marks = [{"field": field, "equals": True} for field in (".spec.paused", ".metadata.labels.paused")]
    entry = {"name": "Cache", "parents": ["caches.example.com"], "pausedWhen": marks}
    [rule] = load_policy(policy_text({"name": "ops", "preset": "operators", "entries": [entry]})).protect
    assert [mark.equals for mark in rule.operators.own[0].paused_when] == [True, "true"]


def test_entries_need_the_preset_and_a_policy_can_hold_the_shipped_ones():
    rule = {"name": "ops", "preset": "operators", "entries": OPERATOR_ENTRIES}
    assert len(load_policy(policy_text(rule)).protect[0].operators.own) == len(OPERATORS)
    with pytest.raises(PolicyError, match="needs `preset: operators`"):
        load_policy(policy_text(rule | {"preset": "flux"}))

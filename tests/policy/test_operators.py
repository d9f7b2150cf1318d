"""The operators' entries in presets.yaml."""

import pytest

from webhook.fields.patterns import parse_pattern
from webhook.policy.operators import OPERATORS, Fate, built_in_children, pause_marks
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
    denying = [(operator, edits) for operator in OPERATORS for edits in operator.edits if edits.fate is Fate.UNDONE]
    assert denying
    assert all(edits.resources and not operator.managers.matches_all for operator, edits in denying)


@pytest.mark.parametrize(
    ("resource", "command"),
    [
        ("kafkas.kafka.strimzi.io", "kubectl annotate X --overwrite strimzi.io/pause-reconciliation=true"),
        ("machines.cluster.x-k8s.io", "kubectl annotate X --overwrite cluster.x-k8s.io/paused=true"),
        ("clusters.cluster.x-k8s.io", """kubectl patch X --type=merge -p '{"spec": {"paused": true}}'"""),
        ("prometheuses.monitoring.coreos.com", """kubectl patch X --type=merge -p '{"spec": {"paused": true}}'"""),
        ("clusters.postgresql.cnpg.io", "kubectl annotate X --overwrite cnpg.io/reconciliationLoop=disabled"),
        ("kibanas.kibana.k8s.elastic.co", "kubectl annotate X --overwrite eck.k8s.elastic.co/managed=false"),
    ],
)
def test_the_command_that_pauses(resource, command):
    mark = pause_marks(resource)[0]
    assert mark.command("X") == command
    assert mark.how("X").startswith(f"Pause {mark.operator} with")


def test_crossplanes_mark_counts_on_any_custom_kind_with_no_entry():
    [mark] = pause_marks("databases.example.com")
    assert mark.is_general and mark.how("X").startswith("If Crossplane manages it")


@pytest.mark.parametrize(
    "resource",
    ["deployments.apps", "statefulsets.apps", "flinkdeployments.flink.apache.org", "kafkanodepools.kafka.strimzi.io"],
)
def test_kinds_that_no_mark_pauses(resource):
    assert pause_marks(resource) == ()


def test_a_built_in_parent_is_covered_only_for_the_children_that_an_entry_names():
    children = built_in_children()
    assert children["services"] == ("endpointslices.discovery.k8s.io",)
    assert children["deployments.apps"] == ("replicasets.apps", "configmaps", "services")
    assert children["ingresses.networking.k8s.io"] == ("certificates.cert-manager.io",)
    assert "replicasets.apps" not in children

"""The night of an incident, with the role that the manual gives to those on call."""

import json

import pytest
import yaml

from tests.cli.printed import run_printed
from tests.support.charts import App
from tests.support.lab import ROOT, assert_denied, assert_warned, rule
from tests.support.objects import IMAGE, binding, container_of, in_container, make, role_to_read, widget
from tests.test_docs import blocks
from webhook.sandbox.processes import wait_for


def account_with(lab, *rules):
    """Its user name and its kubeconfig. Besides the rules, it may write anything."""
    role = role_to_read(lab.namespace, "*", "deployments", "widgets", "gizmos", "services", "namespaces")
    role["rules"][0]["verbs"] = ["get", "patch"]
    role["rules"] += rules
    lab.created(role, user=None)
    lab.created(binding(lab.namespace, "ServiceAccount", "on-call", lab.namespace), user=None)
    user = f"system:serviceaccount:{lab.namespace}:on-call"
    wait_for(
        "the role", lambda: not lab.plane.kubectl("auth", "can-i", "get", "svc", f"--as={user}", check=False).returncode
    )
    return user, lab.kubeconfig_of("on-call")


@pytest.fixture
def on_call(lab):
    [role] = (each for each in map(yaml.safe_load, blocks(ROOT / "docs/incidents.md", "yaml")) if "rules" in each)
    return account_with(lab, *role["rules"])


def test_the_role_opens_whatever_a_rule_can_guard(lab, on_call):
    lab.policy(rule())
    user, kubeconfig = on_call
    labels, change = {"tier": "a"}, {"metadata": {"labels": {"tier": "b"}}}
    for manifest in (
        widget(labels=labels),
        make("v1", "Service", "web", labels, spec={"clusterIP": "None"}),
        make("example.com/v1", "Gizmo", lab.namespace, labels),
        make("v1", "Namespace", f"{lab.namespace}-guarded", labels),
    ):
        thing = lab.applied(manifest)
        assert_denied(thing.patch(change, user=user))
        command = ("override", f"{manifest['kind']}/{thing.name}", "-n", lab.namespace, "--kubeconfig", kubeconfig)
        assert lab.cli(*command, "--reason", "incident 42").returncode == 0
        assert_warned(thing.patch(change, user=user), "override in use")


def test_clearing_names_what_was_taken_and_the_command_mends_the_next_upgrade(lab, on_call, tmp_path):
    lab.policy({"name": "charts", "preset": "helm"})
    user, kubeconfig = on_call
    app = App(lab, 4, tmp_path).upgrade()
    command = ("override", "deploy/web", "-n", lab.namespace, "--kubeconfig", kubeconfig)
    assert lab.cli(*command, "--reason", "incident 42").returncode == 0
    app.deployment.patch(in_container(image="app:hot"), "strategic", user=user).ok()

    cleared = lab.cli(*command, "--clear")
    assert (cleared.returncode, cleared.stderr) == (0, "") and IMAGE in cleared.stdout
    assert 'held (rule "charts"): by "kubectl-patch"\n' in cleared.stdout
    [taken] = json.loads(lab.cli(*command, "--clear", "-o", "json").stdout)["objects"][0]["taken"]
    assert (taken["manager"], taken["fields"]) == ("kubectl-patch", [IMAGE])
    run_printed(lab, cleared.stdout)
    assert container_of(app.upgrade("app:2").deployment.get())["image"] == "app:2"
    assert_denied(app.deployment.patch(in_container(image="app:again"), "strategic", user=user))
    assert lab.cli(*command, "--clear").stdout == f"deployments.apps/web -n {lab.namespace}: override ended\n"


def test_clearing_with_no_right_to_read_the_policy_goes_by_the_presets(lab):
    lab.policy()
    _, kubeconfig = account_with(lab)
    lab.applied(widget(), manager="helm").patch({"spec": {"size": 9}}).ok()
    done = lab.cli("override", "widget/widget", "-n", lab.namespace, "--clear", "--kubeconfig", kubeconfig)
    assert done.returncode == 0 and ".spec.size" in done.stdout and "the policy cannot be read" in done.stderr

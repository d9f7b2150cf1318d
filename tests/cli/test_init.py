import json

import pytest
import yaml

from tests.support.charts import App
from tests.support.lab import HPA, assert_untouched
from tests.support.objects import config_map, deployment, make
from webhook.cli.init.other_managers import unversioned


def test_a_starter_policy_is_valid_applies_and_only_audits(lab):
    lab.policy()
    by_flux = lab.applied(deployment(labels={"team": "a", "canary": "x"}), manager="kustomize-controller")
    by_flux.scale(5, HPA, "kube-controller-manager").ok()
    lab.created(config_map("by-helm"), manager="helm")
    lab.created(config_map("by-hand"), manager="kubectl-create")
    lab.created(config_map("odd"), manager='Billing "operator": #1').annotate({"a": "b"}, manager="annotator").ok()
    lab.created(make("v1", "ServiceAccount", "kustomize-controller"))

    printed = lab.cli("init", "-n", lab.namespace).stdout
    text = yaml.safe_load(printed)["data"]["policy.yaml"]
    policy = yaml.safe_load(text)
    assert policy["mode"] == "audit" and "# Seen on 1 object" in text
    assert [rule.get("preset") or rule["managers"] for rule in policy["protect"]] == [
        *("flux", "helm", "hpa"),
        ['Billing "operator": #1'],
    ]
    assert policy["protect"][0]["writers"] == {"users": [f"system:serviceaccount:{lab.namespace}:kustomize-controller"]}
    assert policy["inherit"] == [{"name": "attribution", "labels": ["team"], "namespaces": [lab.namespace]}]
    assert json.loads(lab.cli("init", "-n", lab.namespace, "-o", "json").stdout) == yaml.safe_load(printed)

    assert lab.cli("check", "-", stdin=printed).stderr == ""
    lab.plane.kubectl("apply", "-f", "-", stdin=printed)
    assert lab.cli("status", "--wait").returncode == 0
    assert_untouched(by_flux.remove("/metadata/labels/team"))
    assert lab.findings()[0]["outcome"] == "would-deny"


def test_an_empty_namespace_and_the_whole_cluster_give_valid_policies(lab):
    for flags in (["-n", lab.namespace], []):
        assert lab.cli("check", "-", stdin=lab.cli("init", *flags).stdout).returncode == 0


def printed_policy(lab):
    return yaml.safe_load(lab.cli("init", "-n", lab.namespace).stdout)["data"]["policy.yaml"]


@pytest.mark.parametrize("major", [3, 4])
def test_helm_works_under_the_policy_that_it_prints(lab, tmp_path, major):
    lab.policy()
    app = App(lab, major, tmp_path).upgrade()
    text = printed_policy(lab)
    policy = yaml.safe_load(text)
    assert [rule["name"] for rule in policy["protect"]] == ["helm"] and policy["inherit"] is None
    lab.installation.set_policy(text.replace("mode: audit", "mode: enforce").replace("# guards:", "guards:"))
    for number in range(5):
        app.upgrade(f"app:{number + 2}")
    statuses = [revision["status"] for revision in json.loads(app.helm("history", "web", "-o", "json"))]
    assert statuses == ["superseded"] * 5 + ["deployed"]


def test_versions_siblings_and_those_left_out(lab):
    lab.policy()
    versioned = lab.created(config_map("versioned"), manager="billing-operator_v1.4.2")
    lab.created(config_map("older"), manager="billing-operator_v1.3.0")
    shared = lab.created(config_map("shared"), manager="vault-issuer")
    shared.patch({"data": {"c": "1"}}, manager="vault-renewer").ok()
    shared.annotate({"a": "b"}, manager="annotator").ok()
    left_out = ("kubectl-create", "Helm", "argocd-server", "rollouts-controller", "1.2.3", "any*")
    for index, manager in enumerate(left_out):
        lab.created(config_map(f"c{index}"), manager=manager)
    lab.applied(config_map("by-flux"), manager="kustomize-controller")

    text = printed_policy(lab)
    rules = yaml.safe_load(text)["protect"]
    assert [(rule["name"], rule.get("managers")) for rule in rules] == [
        ("flux", None),
        ("billing-operator", ["billing-operator_v*"]),
        ("vault-issuer", ["vault-issuer", "vault-renewer"]),
    ]
    assert [name for name in (*left_out, "annotator") if f'"{name}"' not in text.partition("Left out")[2]] == []

    offered = text.replace("mode: audit", "mode: enforce").replace("# guards:", "guards:")
    assert [len(rule["guards"]) for rule in yaml.safe_load(offered)["protect"]] == [3, 2, 2]
    lab.installation.set_policy(offered)
    assert_untouched(versioned.patch({"data": {"a": "x"}}, manager="billing-operator_v2.0.0"))
    assert_untouched(shared.patch({"data": {"a": "x"}}, manager="vault-renewer"))
    assert versioned.patch({"data": {"b": "x"}}).code == 403


@pytest.mark.parametrize(
    ("manager", "pattern"),
    [
        ("terraform-provider-kubernetes_v2.23.0_x5", "terraform-provider-kubernetes_v*"),
        ("operator-v2", "operator-v*"),
        ("strimzi-cluster-operator/0.40.0", "strimzi-cluster-operator/*"),
        ("pulumi-kubernetes-5a9c8f1b", "pulumi-kubernetes-*"),
        *(
            (name, name)
            for name in ("k8s-s3-operator", "oauth2-proxy", "route53", "app-defaced", "ec2.services.k8s.aws")
        ),
    ],
)
def test_a_version_becomes_a_glob(manager, pattern):
    assert unversioned(manager) == pattern


def test_a_label_on_the_namespace_is_proposed(lab):
    lab.namespace = lab.new_namespace(labels={"team": "a"})
    [proposed] = yaml.safe_load(printed_policy(lab))["inherit"]
    assert proposed["labels"] == ["team"] and "namespaces" in proposed["parents"]

import itertools
import json
import re

import pytest
import yaml

from tests.support.charts import App
from tests.support.lab import HPA, OPERATOR, assert_denied, assert_untouched, assert_warned
from tests.support.objects import binding, config_map, deployment, make, owned_by, pod_spec, role_to_read, widget
from tests.support.operators import PRESET, child_of
from webhook.cli.init.other_managers import unversioned
from webhook.sandbox.processes import wait_for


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
    assert "writers" not in policy["protect"][0] and f"{lab.namespace}:kustomize-controller" in text
    assert policy["inherit"] == [{"name": "attribution", "labels": ["team"], "namespaces": [lab.namespace]}]
    assert json.loads(lab.cli("init", "-n", lab.namespace, "-o", "json").stdout) == yaml.safe_load(printed)

    [warning] = lab.cli("check", "-", stdin=printed).stderr.splitlines()
    assert "protect[3].managers" in warning and "without writers" in warning
    lab.plane.kubectl("apply", "-f", "-", stdin=printed)
    assert lab.cli("status", "--wait").returncode == 0
    assert_untouched(by_flux.remove("/metadata/labels/team"))
    assert lab.findings()[0]["outcome"] == "would-deny"
    again = lab.cli("init", "-n", lab.namespace).stdout
    assert "kubectl apply" in printed and "kubectl apply" not in again and "kubectl diff" in again


def test_an_empty_namespace_and_the_whole_cluster_give_valid_policies(lab):
    for flags in (["-n", lab.namespace], []):
        assert lab.cli("check", "-", stdin=lab.cli("init", *flags).stdout).returncode == 0


def printed_policy(lab):
    return yaml.safe_load(lab.cli("init", "-n", lab.namespace).stdout)["data"]["policy.yaml"]


def test_only_an_account_that_may_do_anything_becomes_a_writer(lab):
    lab.policy()
    names = ("helm-controller", "kustomize-controller", "keda-operator")
    admin, tenant, scaler = (f"system:serviceaccount:{lab.namespace}:{name}" for name in names)
    for name in names:
        lab.created(make("v1", "ServiceAccount", name, {"app.kubernetes.io/part-of": "flux"}))
    everywhere = binding("cluster-admin", "ServiceAccount", names[0], lab.namespace)
    everywhere["metadata"]["name"] = lab.namespace
    lab.created(everywhere, user=None)
    lab.kubectl("create", "rolebinding", "own", "--clusterrole=cluster-admin", f"--user={tenant}", user=None)
    wait_for("RBAC", lambda: lab.plane.kubectl("auth", "can-i", "*", "*", f"--as={admin}", check=False).returncode == 0)
    web = lab.applied(deployment(), user=admin, manager="kustomize-controller")

    counts = itertools.count(7)

    def scale(user):
        return web.patch({"spec": {"replicas": next(counts)}}, user=user, manager="kustomize-controller")

    text = printed_policy(lab).replace("mode: audit", "mode: enforce")
    lab.installation.set_policy(text)
    assert_untouched(scale(admin))
    assert_denied(scale(tenant))
    assert_denied(scale(scaler))
    lab.installation.set_policy(re.sub(r"(?m)^    # (?=allow:|  )", "    ", text))
    for user in (admin, tenant, scaler):
        assert_untouched(scale(user))


def test_no_label_is_proposed_that_something_selects_on(lab):
    lab.policy()
    keys = ("team", "env", "owner", "tenant", "squad", "project")
    lab.created(config_map() | {"metadata": {"name": "labelled", "labels": dict.fromkeys(keys, "a")}})
    web = deployment()
    web["spec"]["selector"]["matchExpressions"] = [{"key": "team", "operator": "DoesNotExist"}]
    peers = [{"from": [{"podSelector": {"matchLabels": {"owner": "a"}}}]}]
    for manifest in (
        web,
        make("v1", "Service", "web", spec={"selector": {"env": "a"}, "clusterIP": "None"}),
        make("networking.k8s.io/v1", "NetworkPolicy", "web", spec={"podSelector": {}, "ingress": peers}),
        make("policy/v1", "PodDisruptionBudget", "web", spec={"selector": {"matchLabels": {"tenant": "a"}}}),
    ):
        assert lab.kubectl("create", "-f", "-", stdin=json.dumps(manifest)).returncode == 0

    def proposed(*flags):
        text = yaml.safe_load(lab.cli("init", "-n", lab.namespace, *flags).stdout)["data"]["policy.yaml"]
        return [each["labels"] for each in yaml.safe_load(text)["inherit"] or ()], re.sub(r"\n *# ", " ", text)

    for flags in ((), ("-l", "team")):
        labels, text = proposed(*flags)
        assert labels == [["project", "squad"]]
        assert f"env, as inheriting it could move Pods: services {lab.namespace}/web selects on it" in text

    kubeconfig, role = lab.kubeconfig_of("reader"), role_to_read(lab.namespace + "-reader", "", "configmaps")
    role["rules"][0]["verbs"] = ["list"]
    for manifest in (role, binding(lab.namespace + "-reader", "ServiceAccount", "reader", lab.namespace)):
        lab.created(manifest, user=None)
    labels, text = proposed("--kubeconfig", kubeconfig)
    assert labels == [] and "could not be listed, and may select on them" in text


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


def test_a_label_on_the_namespace_reaches_pods_and_other_children_still_inherit(lab):
    lab.namespace = lab.new_namespace(labels={"team": "a"})
    text = printed_policy(lab).replace("mode: audit", "mode: enforce")
    assert lab.cli("check", "-", stdin=text).stderr == ""
    lab.installation.set_policy(text)
    parent = lab.created(widget(labels={"team": "b"}))
    assert lab.created(make("v1", "Pod", "alone", spec=pod_spec())).labels() == {"team": "a"}
    for manifest in (deployment(), make("v1", "Pod", "owned", spec=pod_spec())):
        assert child_of(lab, parent, manifest).labels() == {"team": "b"}


def test_an_operator_is_known_by_its_parents_and_never_denied(lab):
    lab.policy()
    parent = lab.created(make("example.com/v1", "Gadget", "main", spec={"size": 1}), manager="portal")
    web = child_of(lab, parent, deployment(), "flink")
    service = child_of(lab, web, config_map("grandchild"), "fabric8-kubernetes-client")
    unowned = lab.created(config_map("unowned"), manager="flink-bootstrap")
    child_of(lab, lab.created(widget()), config_map("of-a-widget"), "kr8s")
    made_up = {"apiVersion": "example.com/v1", "kind": "Nothing", "metadata": {"name": "a", "uid": "1"}}
    lab.created(owned_by(config_map("forged"), made_up), manager="kubectl-create")

    printed = lab.cli("init", "-n", lab.namespace).stdout
    stored, role = yaml.safe_load_all(printed)
    text = stored["data"]["policy.yaml"]
    policy, scope = yaml.safe_load(text), {"namespaces": [lab.namespace]}
    assert (policy["protect"], policy["observe"]) == ([PRESET | scope], [{"name": "observed"} | scope])
    assert '- gadgets.example.com: 1 object (deployments.apps), written by "flink"' in text
    assert role["rules"] == [{"apiGroups": ["example.com"], "resources": ["gadgets", "widgets"], "verbs": ["get"]}]
    assert role["metadata"]["labels"] == {"fieldguard.io/aggregate-to-fieldguard": "true"}
    assert lab.cli("check", "-", stdin=printed).stderr == ""
    lab.plane.kubectl("apply", "--dry-run=server", "-f", "-", stdin=printed)

    lab.installation.set_policy(text.replace("mode: audit", "mode: enforce"))
    for number, manager in enumerate(("fabric8-kubernetes-client", "flink", "a-third-name")):
        by_operator = {"user": OPERATOR, "manager": manager}
        assert_untouched(web.patch({"spec": {"replicas": 5 + number}}, **by_operator))
        assert_untouched(parent.patch({"spec": {"size": 5 + number}}, **by_operator))
        for thing in (service, unowned):
            assert_untouched(thing.patch({"data": {"a": manager}}, **by_operator))
    assert_warned(web.scale(1), "may undo", "Gadget/main")

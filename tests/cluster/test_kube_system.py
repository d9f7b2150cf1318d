"""kube-system: only a rule that names it reaches it, and only writes by hand are stopped."""

import json

import pytest
import yaml

from tests.support.lab import ALICE, FLUX, OPERATOR, assert_denied, assert_untouched, assert_warned, policy_text
from tests.support.objects import config_map, deployment, owned_by
from webhook.admission.verdict import Settings
from webhook.policy.load import load_policy
from webhook.registration.webhooks import build_webhooks
from webhook.sandbox.processes import wait_for

HERE = "kube-system"
EKS = {"user": "eks:addon-manager", "manager": "eks"}
ADD_ONS = {"name": "add-ons", "managers": ["eks"], "namespaces": [HERE]}
EVERYTHING = ADD_ONS | {"writers": {"users": [EKS["user"]]}, "guards": ["changes", "additions", "deletes"]}
OBSERVED = {"name": "seen", "namespaces": [HERE]}
PROGRAMS = [
    (OPERATOR, "operator"),
    (OPERATOR, "node-fetch"),
    ("aksService", "kubectl-client-side-apply"),
    ("system:addon-manager", "kubectl-client-side-apply"),
    ("system:serviceaccount:kube-system:addon-manager", "kubectl-client-side-apply"),
    ("system:k3s-supervisor", "deploy@server-1"),
    ("system:admin", "deploy@server-1"),
    ("kubernetes-admin", "kubeadm"),
    ("a-platform-unknown-to-us", "reconciler"),
]
PEOPLE = [
    (ALICE, "kubectl-edit"),
    (ALICE, "node-fetch"),
    ("system:admin", "kubectl-edit"),
    ("system:serviceaccount:kube-system:headlamp", "Headlamp 0.45.0 (linux"),
    ("system:serviceaccount:staff:alice", "kubectl-edit"),
]


@pytest.fixture
def add_on(lab):
    """Makes objects that are named after the test's namespace, and deletes them again, as kube-system is shared."""
    things = []

    def make(manifest=None, **writer):
        manifest = manifest or config_map(Corefile="a")
        manifest["metadata"]["name"] = f"{lab.namespace}-{len(things)}"
        things.append(lab.applied(manifest, HERE, **(writer or EKS)))
        return things[-1]

    yield make
    for thing in things:
        lab.api.call("DELETE", thing.path, user=EKS["user"])


def edit(thing, value="b", **options):
    return thing.patch({"data": {"Corefile": value}}, **options)


def webhooks_of(*protect, **keys):
    return {
        hook["name"].partition(".")[0]: hook
        for hook in build_webhooks(Settings(load_policy(policy_text(*protect, **keys))))
    }


def test_only_a_rule_that_names_it_registers_a_webhook_for_it():
    elsewhere = {"name": "flux", "preset": "flux", "namespaces": ["*", "kube-*"]}
    keys = {"failurePolicy": "Fail", "inherit": [{"name": "teams", "labels": ["team"], "namespaces": ["a", HERE]}]}
    without = webhooks_of(elsewhere, observe=[{"name": "all"}], **keys)
    assert not [name for name in without if name.startswith(HERE)]
    hooks = webhooks_of(elsewhere, EVERYTHING, observe=[{"name": "all"}, OBSERVED], **keys)
    added = {name: hook["failurePolicy"] for name, hook in hooks.items() if name not in without}
    assert added == {HERE: "Ignore", f"{HERE}-delete": "Ignore", f"{HERE}-status": "Ignore"}
    assert all(hooks[name] == hook for name, hook in without.items() if name != "policy")


def test_a_hand_edit_gets_a_warning_and_its_undoing_a_finding(lab, add_on):
    lab.policy(ADD_ONS, mode="warn", observe=[OBSERVED])
    coredns = add_on()
    assert_warned(edit(coredns), ".data.Corefile", '"eks"')
    assert_untouched(coredns.apply(force=True, **EKS))

    def undone():
        findings = lab.replica.logged(message="finding", outcome="undone")
        return [each for each in findings if each["object"]["name"] == coredns.name]

    assert [each["user"] for each in wait_for("the finding", undone)] == [EKS["user"]]
    with lab.no_calls():
        assert_untouched(coredns.apply(config_map(coredns.name, Corefile="c"), **EKS))
        assert_untouched(coredns.annotate({"seen": "yes"}, user=OPERATOR, manager="annotator"))


def test_people_are_stopped_and_programs_make_no_call(lab, add_on):
    lab.policy(EVERYTHING, failurePolicy="Fail")
    coredns, web = add_on(), add_on(deployment(labels={"tier": "dns"}))
    for user, manager in PEOPLE:
        assert_denied(edit(coredns, user=user, manager=manager), ".data.Corefile")
    assert_denied(coredns.remove("/data/Corefile", manager=None, agent="Mozilla/5.0"), ".data.Corefile")
    assert_denied(web.scale(0), ".spec.replicas")
    assert_denied(web.patch({"spec": {"minReadySeconds": 3}}), "minReadySeconds")
    assert_denied(lab.api.call("DELETE", coredns.path, user=ALICE))
    with lab.no_calls():
        for user, manager in PROGRAMS:
            assert_untouched(edit(add_on(), user=user, manager=manager))
        assert_untouched(web.scale(2, OPERATOR, "autoscaler"))
        assert_untouched(web.patch({"spec": {"minReadySeconds": 3}}, user=OPERATOR, manager="tuner"))
        assert_untouched(coredns.remove("/data/Corefile", user="aksService", manager=None))
        assert_untouched(lab.api.call("DELETE", coredns.path, user=OPERATOR))


def test_the_server_too_lets_programs_pass_and_other_rules_do_nothing(lab, add_on):
    """The observe rule has the API server call for each of these writes."""
    lab.policy(
        EVERYTHING | {"action": "revert"},
        {"name": "flux", "preset": "flux", "namespaces": ["*", "kube-*"]},
        observe=[OBSERVED],
        inherit=[{"name": "teams", "labels": ["team"], "namespaces": [lab.namespace, HERE]}],
    )
    for user, manager in PROGRAMS:
        reply = edit(thing := add_on(), user=user, manager=manager)
        assert_untouched(reply)
        assert thing.get()["data"]["Corefile"] == "b"
    by_flux = add_on(user=FLUX, manager="kustomize-controller")
    by_flux.apply(config_map(by_flux.name, extra="a"), **EKS).ok()
    assert_warned(by_flux.patch({"data": {"Corefile": "b", "extra": "b"}}), "reverted .data.extra")
    assert by_flux.get()["data"] == {"Corefile": "b", "extra": "a"}
    parent = add_on(config_map(labels={"team": "a"}))
    assert add_on(owned_by(config_map(), parent.get())).labels() == {}


def test_the_commands_agree(lab, add_on):
    coredns = add_on()
    for guard, is_guarded in ((ADD_ONS | {"namespaces": ["*"]}, False), (ADD_ONS, True)):
        lab.policy(guard)
        owners = lab.cli("owners", f"configmap/{coredns.name}", "-n", HERE)
        scan = lab.cli("scan", "-n", HERE, "-o", "json")
        assert ("add-ons" in owners.stdout) == is_guarded, owners.stdout
        assert [each["objects"] for each in json.loads(scan.stdout)["rules"]] == [int(is_guarded)]
    assert "nothing" not in lab.cli("check", "-", stdin=policy_text(ADD_ONS, observe=[OBSERVED])).stderr


@pytest.mark.parametrize("flags", [["-n", HERE], ["-l", "add-on"]])
def test_init_proposes_rules_that_warn(lab, add_on, flags):
    lab.policy()
    reconciled = {"addonmanager.kubernetes.io/mode": "Reconcile"}
    writers = [
        ({}, EKS),
        ({}, {"user": "system:k3s-supervisor", "manager": "deploy@server-1"}),
        ({}, {"user": FLUX, "manager": "kustomize-controller"}),
        (reconciled, {"user": "aksService", "manager": "kubectl-client-side-apply"}),
        ({}, {"user": ALICE, "manager": "kubectl-client-side-apply"}),
    ]
    *deployed, by_hand = (
        add_on(config_map(labels={"add-on": "a"} | labels, Corefile="a"), **who) for labels, who in writers
    )
    printed = lab.cli("init", *flags).stdout
    text = next(yaml.safe_load_all(printed))["data"]["policy.yaml"]
    policy = yaml.safe_load(text)
    assert [(rule["mode"], rule["namespaces"]) for rule in policy["protect"]] == [("warn", [HERE])] * 3
    assert "deploy@*" in policy["protect"][1]["managers"] and policy["observe"][-1]["namespaces"] == [HERE]
    assert lab.cli("check", "-", stdin=printed).stderr == ""
    lab.installation.set_policy(text)
    for thing in deployed:
        assert_warned(edit(thing), ".data.Corefile")
    assert_untouched(edit(by_hand))

"""The policies and rules that `init` and `report` print, and what `check` says of a policy."""

import re

import yaml

from tests.advice.reader import case
from tests.support import flux
from tests.support.lab import OPERATOR, assert_denied, assert_untouched, policy_text, rule
from tests.support.objects import binding, config_map, make, pod_spec, widget
from tests.support.operators import child_of
from webhook.sandbox.processes import wait_for

ROBOT = "system:serviceaccount:ci:robot"
CHANGE = {"data": {"a": "x"}}
_EXAMPLE = re.compile(r"^( *)# (?= *(?:- )?(?:name|guards|parents|labels|children): )", re.MULTILINE)


def policy_in(printed):
    return next(yaml.safe_load_all(printed))["data"]["policy.yaml"]


def unwrapped(text):
    return re.sub(r"(?m)(^ *#.*)\n *# ", r"\1 ", re.sub(r"(?m)(^ *#.*)\n *# ", r"\1 ", text))


def enforce_with_examples(lab, reader, printed):
    text = _EXAMPLE.sub(r"\1", policy_in(printed)).replace("mode: audit", "mode: enforce")
    text = re.sub(r"# (writers: .*)NAMESPACE:NAME", r"\1billing:operator", text)
    reader.paste(text)
    if "NAMESPACE:NAME" in printed:
        reader.heed(printed, "writers: .*NAMESPACE:NAME")
    lab.installation.set_policy(text)


@case()
def the_starter_policy(lab, reader):
    lab.policy()
    lab.namespace = lab.new_namespace(labels={"team": "a"})
    accounts = {name: f"system:serviceaccount:{lab.namespace}:{name}" for name in (flux.MANAGER, "keda-operator")}
    grant = binding(lab.namespace, "User", "nobody")
    grant["roleRef"]["name"] = "cluster-admin"
    grant["subjects"] = [{"kind": "ServiceAccount", "name": name, "namespace": lab.namespace} for name in accounts]
    granted = lab.created(grant, user=None)
    for name in accounts:
        lab.created(make("v1", "ServiceAccount", name))
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    lab.created(make("v1", "PersistentVolumeClaim", "data", spec=claim), manager="kubectl-create")
    by_flux, by_operator = lab.thing(config_map("by-flux")), lab.applied(config_map(), manager="billing")
    flux.reconcile(by_flux, accounts[flux.MANAGER])
    child = child_of(lab, lab.created(widget(), manager="kubectl-create"), config_map("child"))

    printed = reader.run(reader.output_of("scan", "-n", lab.namespace), "fieldguard init", "-n", lab.namespace)
    (reader.folder / "starter.yaml").write_text(printed)
    role = reader.paste(printed)[1]
    reader.run(printed, "kubectl apply", fill={"THIS_FILE": reader.folder / "starter.yaml"})
    lab.api.call("DELETE", lab.thing(role).path).ok()
    assert_untouched(by_flux.patch(CHANGE))
    wait_for("the finding", lambda: "would-deny" in reader.output_of("report", "-n", lab.namespace))
    reports = reader.run(unwrapped(policy_in(printed)), "fieldguard report", "-n", lab.namespace)
    assert yaml.safe_load(reports) is None  # The last is `--suggest`, which has nothing for a person's edit.

    enforce_with_examples(lab, reader, printed)
    assert_untouched(flux.reconcile(by_flux, accounts[flux.MANAGER]))
    assert_untouched(by_operator.apply(config_map(a="2", b="2"), manager="billing"))
    assert_untouched(child.patch({"data": {"b": "3"}}, user=OPERATOR, manager="operator"))
    for thing in (by_flux, by_operator, child):
        assert_denied(thing.patch(CHANGE))
    assert lab.created(make("v1", "Pod", "alone", spec=pod_spec())).labels() == {"team": "a"}
    lab.api.call("DELETE", granted.path).ok()


@case()
def the_examples_in_a_starter_policy_for_an_empty_namespace(lab, reader):
    lab.policy()
    printed = reader.run(reader.output_of("status"), "fieldguard init", "-n", lab.namespace)
    [example] = reader.heed(printed, r"# (- {name: flux.*)")
    enforce_with_examples(lab, reader, printed.replace(f"# {example}", example))
    lab.namespace = lab.new_namespace(labels={"team": "a"})
    assert lab.created(make("v1", "Pod", "alone", spec=pod_spec())).labels() == {"team": "a"}
    settings = lab.thing(config_map())
    flux.reconcile(settings)
    assert_denied(settings.patch(CHANGE))


@case()
def a_starter_policy_does_not_replace_an_installed_one(lab, reader):
    lab.policy(rule())
    settings, printed = lab.applied(config_map()), lab.cli("init", "-n", lab.namespace).stdout
    (reader.folder / "starter.yaml").write_text(printed)
    [[_, *words]] = reader.words(printed, "kubectl ", fill={"THIS_FILE": reader.folder / "starter.yaml"})
    assert "+    mode: audit" in lab.plane.kubectl(*words, check=False).stdout
    assert lab.cli("status", "--wait").returncode == 0
    assert_denied(settings.patch(CHANGE))


def suggestion(lab, reader, *flags, awaited):
    return wait_for(
        awaited, lambda: awaited in (text := lab.cli("report", "-n", lab.namespace, *flags).stdout) and text
    )


@case()
def suggested_entries_and_learned_rules(lab, reader):
    lab.policy(rule(resources=["secrets"]), mode="audit", observe=[{"name": "all", "resources": ["configmaps"]}])
    secret, settings = (
        lab.applied(make("v1", "Secret", "db", data={"a": "MQ==", "b": "MQ=="})),
        lab.applied(config_map()),
    )
    secret.patch({"data": {"a": "Mg=="}}, user=ROBOT, manager="robot").ok()
    secret.apply(force=True).ok()
    settings.patch(CHANGE).ok()
    settings.apply(force=True).ok()
    amended, learned = reader.paste(suggestion(lab, reader, "--suggest", awaited="-learned"))["protect"]
    lab.policy(rule(resources=["secrets"]) | amended, learned)
    assert_untouched(secret.patch({"data": {"a": "Mw=="}}, user=ROBOT, manager="robot"))
    assert_denied(secret.patch({"data": {"b": "Mw=="}}, user=ROBOT, manager="robot"))
    assert_denied(settings.patch(CHANGE))
    assert_untouched(settings.apply(config_map(a="2", b="2"), force=True))


@case()
def the_rule_that_ends_a_fight(lab, reader):
    lab.policy(observe=[{"name": "all", "namespaces": [lab.namespace]}])
    settings = lab.applied(config_map())
    for _ in range(3):
        settings.patch(CHANGE, user=ROBOT, manager="robot").ok()
        settings.apply(force=True).ok()
    [text] = reader.heed(suggestion(lab, reader, "--fights", awaited="protect:"), r"(?s)under `protect:`\n(.*)")
    lab.policy(*reader.paste(text), mode="audit")
    settings.patch({"data": {"a": "x", "c": "x"}}, user=ROBOT, manager="robot").ok()
    assert settings.apply(force=True).ok()["data"] == {"a": "1", "b": "2", "c": "x"}


@case()
def what_check_says_to_write(lab, reader):
    [empty] = reader.heed(reader.output_of("check", "-", stdin=""), r"write `(protect: .*)`")
    assert lab.cli("check", "-", stdin=empty).returncode == 0

    said = reader.output_of("check", "-", stdin=policy_text(rule(resources=["my deployments"])))
    [name] = [name for name in reader.run(said, "kubectl api-resources").split() if name.startswith("deployments")]
    file = reader.folder / "mine.yaml"
    file.write_text(policy_text(rule(resources=[name])))
    create = ["-n", "fieldguard-system", "create", "configmap", "fieldguard", "--dry-run=client", "-o", "yaml"]
    said = reader.output_of("check", "-", stdin=lab.plane.kubectl(*create, f"--from-file={file}").stdout)
    [flag] = reader.heed(said, r"use (--from-file=\S+=)FILE")
    assert lab.cli("check", "-", stdin=lab.plane.kubectl(*create, f"{flag}{file}").stdout).returncode == 0

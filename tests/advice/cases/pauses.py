"""The steps that pause an operator and resume it, also where Flux or Argo CD deploys the parent."""

import json
import re
from contextlib import contextmanager

from tests.advice.reader import case
from tests.support import argocd, flux
from tests.support.lab import OPERATOR, assert_denied, assert_warned
from tests.support.objects import binding, config_map, crd, make, role_to_read
from tests.support.operators import child_of

CHANGE = {"data": {"a": "x"}}
ALERTS = "monitoring.coreos.com/Alertmanager"
PARENT_TYPES = ("kafka.strimzi.io/KafkaBridge", ALERTS, "rabbitmq.com/RabbitmqCluster")
"""Their marks are an annotation, a field and a label."""


@contextmanager
def guarding(lab, parent_type, more_crds=(), **keys):
    """Yields a function that makes a parent's manifest."""
    group, kind = parent_type.split("/")
    resource = f"{kind.lower()}s"
    lab.policy({"name": "children", "parents": [f"{resource}.{group}"], **keys})
    role = role_to_read(lab.namespace, group, resource)
    for each in (role, binding(lab.namespace, "ServiceAccount", "fieldguard", "fieldguard-system")):
        lab.created(each, user=None)
    with argocd.serving(lab.plane, [crd(group, kind), *more_crds]):
        yield lambda name, labels=None, **spec: make(f"{group}/v1", kind, name, labels, spec={"replicas": 3, **spec})
    lab.api.call("DELETE", lab.thing(role).path).ok()


def follow(reader, steps):
    reader.heed(steps, r"(?s)(.+)")
    for command in re.findall(r"`[^`]+`", steps):
        reader.run(command, command[1:].split()[0])


def an_incident(lab, reader, parent, next_run, is_overridden=False):
    """`next_run` is what the parent's deploy tool does next."""
    name, before = parent.manifest["metadata"]["name"], content_of(parent)
    child = child_of(lab, parent, config_map(name))
    said = child.patch(CHANGE).message
    if is_overridden:
        said = reader.output_of("override", f"cm/{name}", "-n", lab.namespace, "--reason=fire")
    [line] = (line for line in said.splitlines() if "to resume it" in line)
    pausing, _, resuming = line.partition("to resume it")
    follow(reader, pausing)
    next_run()
    assert_warned(child.patch(CHANGE, dryRun="All"), "is paused by")
    follow(reader, resuming)
    reader.followed.append(line)
    next_run()
    assert_denied(child.patch(CHANGE))
    if not is_overridden:
        assert content_of(parent) == before
    child.patch({"metadata": {"ownerReferences": None}}, user=OPERATOR, manager="operator").ok()


def content_of(parent):
    stored = parent.get()
    return stored["spec"], stored["metadata"].get("labels"), stored["metadata"].get("annotations")


@case(*PARENT_TYPES)
def pausing_an_operator(lab, reader, parent_type):
    with guarding(lab, parent_type) as manifest:
        apps = lab.created(flux.kustomization())
        an_incident(lab, reader, lab.created(manifest("by-hand")), lambda: None)
        for name, spec in {"denied": {}, "overridden": {}, "set-in-git": {"paused": False}}.items():
            parent = lab.thing(manifest(name, flux.labels_of(lab.namespace), **spec))
            flux.reconcile(parent)

            def next_run(parent=parent):
                if not apps.get()["spec"].get("suspend"):
                    flux.reconcile(parent)

            an_incident(lab, reader, parent, next_run, is_overridden=name == "overridden")


@case()
def pausing_by_a_rules_own_mark_under_flux(lab, reader):
    with guarding(lab, "example.com/Sleeper", pausedWhen=[{"field": ".spec.asleep", "equals": True}]) as manifest:
        parent = lab.thing(manifest("main", flux.labels_of(lab.namespace)))
        flux.reconcile(parent)
        an_incident(lab, reader, parent, lambda: flux.reconcile(parent))
        assert '{"asleep": true}' in "".join(reader.followed)


@case()
def pausing_an_operator_against_what_argo_cd_sets(lab, reader):
    with guarding(lab, ALERTS, argocd.CRDS) as manifest:
        application, declared = argocd.application(lab), manifest("main", paused=False)

        def next_run():
            if "argocd.argoproj.io/skip-reconcile" not in application.get()["metadata"].get("annotations", {}):
                argocd.sync(lab, declared, "server-side")

        an_incident(lab, reader, argocd.sync(lab, declared, "server-side"), next_run)


@case()
def completing_an_entry_as_check_says(lab, reader):
    mark = {"field": ".spec.asleep"}
    entry = {"name": "Sleeper", "parents": ["sleepers.example.com"], "pausedWhen": [mark]}
    rule, file = {"name": "sleepers", "parents": entry["parents"], "entries": [entry]}, reader.folder / "policy.yaml"
    for lacking, advice in ((mark, r"needs equals, such as `(.*?)`"), (rule, r"so the rule needs `(.*?)`")):
        file.write_text(json.dumps({"protect": [rule]}))
        [keys] = reader.heed(reader.output_of("check", str(file)), advice)
        lacking.update(reader.paste(keys))
    file.write_text(json.dumps({"protect": [rule]}))
    assert lab.cli("check", str(file)).returncode == 0

"""A manager that holds only metadata, and whose entry hardly changes, can still do what each check looks for."""

from contextlib import contextmanager

import pytest

from tests.support import argocd
from tests.support.lab import ALICE, OPERATOR, assert_denied, assert_untouched, assert_warned, rule
from tests.support.objects import autoscaler, config_map, deployment, make, owned_by, widget

ANNOTATOR = {"manager": "annotator"}


def annotated(thing, **options):
    thing.annotate({"note": "1"}, **ANNOTATOR | options).ok()
    return thing


@contextmanager
def holding_only_metadata(thing, manager="annotator"):
    """Fails if the write gave the manager more, as the test would then prove nothing."""
    before = thing.get()["metadata"]["managedFields"]
    assert manager in [entry["manager"] for entry in before]
    yield
    assert len(thing.get()["metadata"]["managedFields"]) == len(before)
    assert [list(fields) for fields in thing.fields_of(manager)] == [["f:metadata"]]


def test_a_new_annotation_makes_no_call(lab):
    guards = {"guards": ["changes", "additions", "deletes"]}
    presets = [{"name": name, "preset": name} for name in ("flux", "argocd", "helm", "hpa")]
    lab.policy(rule(**guards), *presets, inherit=[{"name": "teams", "labels": ["team"]}])
    web = annotated(lab.applied(deployment()))
    with holding_only_metadata(web), lab.no_calls():
        assert_untouched(web.annotate({"note": "2"}, **ANNOTATOR))


def test_a_manager_that_only_resembles_a_protected_one_makes_no_call(lab):
    lab.policy({"name": "helm", "preset": "helm"})
    near, real = (annotated(lab.applied(config_map(name), manager=name)) for name in ("my-helm", "helm-v3"))
    with lab.no_calls():
        assert_untouched(near.remove("/data/a", **ANNOTATOR))
    assert_denied(real.remove("/data/a", **ANNOTATOR), ".data.a")


@pytest.mark.parametrize("pointer", ["/metadata/labels/tier", "/data/a"])
def test_a_removed_field(lab, pointer):
    lab.policy(rule())
    thing = annotated(lab.applied(config_map(labels={"tier": "core"})))
    with holding_only_metadata(thing):
        assert_denied(thing.remove(pointer, **ANNOTATOR), pointer.replace("/", "."))


def test_a_borrowed_name(lab):
    lab.policy(rule())
    thing = annotated(lab.applied(config_map(), manager="someone"), user=OPERATOR, manager="operator")
    with holding_only_metadata(thing, "operator"):
        # In the same second the entry does not change at all.
        for turn in range(3):
            thing.annotate({"note": f"own-{turn}"}, user=OPERATOR, manager="operator").ok()
            assert_denied(thing.annotate({"note": "2"}, manager="operator"), "note")


def test_a_removed_key_that_is_owned_as_string_data(lab):
    lab.policy(rule())
    secret = annotated(lab.applied(make("v1", "Secret", "db", stringData={"a": "1", "b": "2"})))
    with holding_only_metadata(secret):
        assert_denied(secret.remove("/data/a", **ANNOTATOR), ".data.a")


def test_an_addition_to_metadata_that_the_rule_names(lab):
    lab.policy(rule(guards=["additions"], fields=[".metadata.labels"]))
    thing = annotated(lab.applied(config_map()))
    with holding_only_metadata(thing):
        assert_denied(thing.patch({"metadata": {"labels": {"new": "1"}}}, **ANNOTATOR), ".metadata.labels")


def test_leaving_the_selector(lab):
    lab.policy(rule(selector={"matchLabels": {"tier": "core"}}))
    thing = annotated(lab.applied(config_map()))
    thing.patch({"metadata": {"labels": {"tier": "core"}}}, **ANNOTATOR).ok()
    with holding_only_metadata(thing):
        assert_warned(thing.remove("/metadata/labels/tier", **ANNOTATOR), "no longer guarded")


def test_what_kubectl_adds_under_flux(lab):
    lab.policy({"name": "flux", "preset": "flux"})
    thing = annotated(lab.applied(config_map(), manager="kustomize-controller"), manager="kubectl-annotate")
    with holding_only_metadata(thing, "kubectl-annotate"):
        assert_warned(thing.annotate({"more": "1"}, manager="kubectl-annotate"), "will not last")


def test_a_declared_label_that_argo_cd_no_longer_owns(lab):
    lab.policy()
    thing = argocd.sync(lab, config_map(labels={"tier": "core"}))
    thing.patch({"metadata": {"labels": {"tier": "hot-fix"}}}, **ANNOTATOR).ok()
    lab.policy({"name": "argocd", "preset": "argocd"})
    with holding_only_metadata(thing):
        assert_denied(thing.patch({"metadata": {"labels": {"tier": "other"}}}, **ANNOTATOR), ".metadata.labels.tier")


def test_replicas_that_an_applier_drops(lab):
    lab.policy({"name": "hpa", "preset": "hpa"})
    manifest = deployment()
    del manifest["spec"]["replicas"]
    web, labelled = lab.applied(manifest), make("apps/v1", "Deployment", "web", {"tier": "core"})
    web.apply(labelled | {"spec": {"replicas": 5}}, ALICE, **ANNOTATOR).ok()
    lab.created(autoscaler())
    with holding_only_metadata(web):
        web.apply(labelled, ALICE, **ANNOTATOR).ok()
    assert web.get()["spec"]["replicas"] == 5


@pytest.mark.parametrize("children", [["configmaps"], ["config*"], None])
def test_a_dropped_inherited_label(lab, children):
    teams = {"name": "teams", "labels": ["team"]} | ({"children": children} if children else {})
    lab.policy(rule(), inherit=[teams])
    child = annotated(lab.created(owned_by(config_map(), lab.created(widget(labels={"team": "a"})).get())))
    with holding_only_metadata(child):
        assert_warned(child.remove("/metadata/labels/team", **ANNOTATOR), "put back")
    assert child.labels() == {"team": "a"}

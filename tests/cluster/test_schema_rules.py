"""A revert never makes a custom resource invalid: on that 422, `kubectl apply --force` deletes the object."""

import json

import pytest

from tests.support.argocd import serving
from tests.support.lab import assert_denied, assert_warned, rule
from tests.support.objects import NUMBER, TEXT, crd, make
from tests.support.rights import without_right

SPEC = {"replicas": 3, "image": "app:1"}


def quorum_crd(kind, on_spec=None, on_root=None):
    properties = {"replicas": NUMBER, "min-quorum": NUMBER, "image": TEXT, "note": TEXT}
    spec = {"type": "object", "properties": properties} | (on_spec or {})
    return crd("rules.example.com", kind, schema={"type": "object", "properties": {"spec": spec}} | (on_root or {}))


def validations(block):
    quorum = f"{block}.min__dash__quorum"
    return {"x-kubernetes-validations": [{"rule": f"!has({quorum}) || {quorum} <= {block}.replicas"}]}


EITHER = [{"properties": {"replicas": {"minimum": 5}}}, {"properties": {"min-quorum": {"maximum": 3}}}]
CRDS = {
    "Near": quorum_crd("Near", on_spec=validations("self")),
    "Far": quorum_crd("Far", on_root=validations("self.spec")),
    "Choice": quorum_crd("Choice", on_spec={"anyOf": EITHER}),
}


@pytest.fixture(scope="module", autouse=True)
def _crds(quiet_site):
    with serving(quiet_site.plane, list(CRDS.values())):
        yield


def cluster(kind, **spec):
    return make("rules.example.com/v1", kind, "db", spec=SPEC | spec)


@pytest.mark.parametrize("kind", CRDS)
def test_a_revert_that_would_break_a_rule_across_fields_is_a_denial(lab, kind):
    lab.policy(rule(action="revert"))
    thing = lab.applied(cluster(kind))
    before = thing.get()
    grown = json.dumps(cluster(kind, replicas=5, **{"min-quorum": 4}))
    done = lab.kubectl("apply", "--force", "-f", "-", stdin=grown)
    assert done.returncode == 1 and "its CRD has a rule across the fields of" in done.stderr
    assert thing.get()["metadata"]["uid"] == before["metadata"]["uid"] and thing.get()["spec"] == SPEC


@pytest.mark.parametrize("kind", ["Near", "Far"])
def test_a_revert_that_leaves_what_the_rule_reads_on_one_side_goes_ahead(lab, kind):
    lab.policy(rule(action="revert"))
    thing = lab.applied(cluster(kind))
    assert_warned(thing.patch({"spec": {"replicas": 5, "note": "new"}}), "reverted .spec.replicas")
    assert_warned(thing.patch({"spec": {"image": "app:2", "min-quorum": 2}}), "reverted .spec.image")
    assert thing.get()["spec"] == SPEC | {"note": "new", "min-quorum": 2}


def test_with_the_crd_unreadable_only_a_whole_revert_goes_ahead(lab):
    lab.policy(rule(action="revert"))
    thing = lab.applied(cluster("Near"))
    partly = {"spec": {"replicas": 5, "note": "new"}}
    with without_right(lab, "apiextensions.k8s.io", lambda: thing.patch(partly, dryRun="All").code == 403):
        assert_denied(thing.patch(partly), "its CRD may have a rule", "may not get customresourcedefinitions")
        assert_warned(thing.patch({"spec": {"replicas": 5}, "metadata": {"labels": {"a": "b"}}}), "reverted")

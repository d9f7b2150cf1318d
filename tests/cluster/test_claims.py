"""A tenant who puts a tool's marks on its own object learns nothing of the owner that they name."""

import pytest

from tests.support import argocd
from tests.support.flux import HELM, MANAGER, helm_release, kustomization, labels_of
from tests.support.lab import assert_denied, assert_warned
from tests.support.objects import config_map, make
from webhook.sandbox.processes import wait_for

AS_TENANT = {"user": "tenant", "groups": []}
EDIT = {"data": {"a": "x"}}
READY = {"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]}


@pytest.fixture(autouse=True)
def _tenant(lab):
    role = make("rbac.authorization.k8s.io/v1", "Role", "tenant")
    lab.created(role | {"rules": [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]}]}, user=None)
    lab.kubectl("create", "rolebinding", "tenant", "--role=tenant", "--user=tenant", user=None)
    wait_for("its rights", lambda: lab.thing(config_map()).create(dryRun="All", **AS_TENANT).code == 201)


def what_the_tenant_sees(thing):
    replies = (thing.patch(body, dryRun="All", **AS_TENANT) for body in (EDIT, {"data": {"added": "x"}}))
    return [(reply.code, reply.message, reply.warnings) for reply in replies]


@pytest.mark.parametrize("is_a_release", [False, True])
def test_under_flux(lab, is_a_release):
    lab.policy({"name": "flux", "preset": "flux"})
    elsewhere = lab.new_namespace()
    labels = labels_of(elsewhere, group=HELM) if is_a_release else labels_of(elsewhere)
    thing = lab.thing(config_map(labels=labels))
    thing.patch(thing.manifest, "apply", manager="helm-controller" if is_a_release else MANAGER, **AS_TENANT).ok()
    with_none = what_the_tenant_sees(thing)
    assert with_none[0][0] == 403

    owner = lab.created(helm_release() if is_a_release else kustomization(), elsewhere)
    sibling = {"inventory": {"entries": [{"id": f"{lab.namespace}_other__ConfigMap"}]}}
    for change, subresource in (
        ({}, ""),
        ({"status": READY | sibling}, "/status"),
        ({"spec": {"ignore": [{"paths": ["/data"]}], "suspend": True}}, ""),
    ):
        owner.patch(change, subresource=subresource).ok()
        assert what_the_tenant_sees(thing) == with_none, change

    listed = {"inventory": {"entries": [{"id": f"{lab.namespace}_{thing.name}__ConfigMap"}]}}
    owner.patch({"status": listed}, subresource="/status").ok()
    owner.patch({"spec": {"ignore": None}}).ok()
    assert_warned(thing.patch(EDIT, **AS_TENANT), "is suspended")


def test_under_argocd(lab):
    lab.policy({"name": "argocd", "preset": "argocd"})
    with argocd.serving(lab.plane, argocd.CRDS):
        thing = argocd.sync(lab, config_map(), "server-side")
        with_none = what_the_tenant_sees(thing)
        assert_denied(thing.patch(EDIT, **AS_TENANT))
        application = argocd.application(lab, destination={"namespace": "elsewhere"})
        for change in ({}, {"spec": {"syncPolicy": {"automated": {"enabled": False}}}}, {"status": {"resources": []}}):
            application.patch(change).ok()
            assert what_the_tenant_sees(thing) == with_none, change
        listed = {"kind": "ConfigMap", "name": thing.name, "namespace": lab.namespace}
        application.patch({"status": {"resources": [listed]}}).ok()
        assert_warned(thing.patch(EDIT, **AS_TENANT), "is paused")

"""An object that its tool no longer deploys is not locked, and one that it still deploys is."""

import pytest

from tests.tools.flows.stage import annotated
from tests.tools.rig.cluster import policy
from tests.tools.rig.objects import make, url_of

KEPT, SETTINGS = (make("v1", "ConfigMap", name, data={"a": "1"}) for name in ("kept", "settings"))
EDIT = {"data": {"a": "by-hand"}}
WAYS = {
    "prune_false": ("kustomization", {"prune": False}, {}),
    "prune_disabled": ("kustomization", {}, {"kustomize.toolkit.fluxcd.io/prune": "disabled"}),
    "helm_keep": ("helmrelease-drift", {}, {"helm.sh/resource-policy": "keep"}),
    "argocd_client": ("argocd-client", {}, {"argocd.argoproj.io/sync-options": "Prune=false"}),
    "argocd_server": ("argocd-server", {}, {"argocd.argoproj.io/sync-options": "Prune=false"}),
}


@pytest.mark.parametrize("way", WAYS)
def test_an_object_that_left_git_and_was_not_pruned(stage, way):
    setup, spec, annotations = WAYS[way]
    stage.rig.set_policy(policy(["changes", "deletes"]))
    deployer = stage.deployed(setup, [annotated(KEPT, annotations), SETTINGS], **spec)
    stage.expect(stage.patch(KEPT, EDIT), "denied", ".data.a")
    deployer.deploy([SETTINGS])
    deployer.reconcile()
    stage.expect(stage.patch(KEPT, EDIT), "warned", "has let this object go")
    stage.expect(stage.patch(SETTINGS, EDIT), "denied", ".data.a")
    deployer.deploy([SETTINGS | {"data": {"a": "2"}}])
    assert stage.get(KEPT)["data"] == EDIT["data"]
    stage.expect(stage.delete(KEPT), "warned", "has let this object go")


@pytest.mark.parametrize("setup", ["helmrelease-drift", "argocd-client"])
def test_a_namespace_that_the_tool_made_for_the_release(stage, setup):
    stage.rig.set_policy(policy(["changes", "deletes"]))
    own = make("v1", "Namespace", f"{stage.namespace}-own")
    name = own["metadata"]["name"]
    if setup == "argocd-client":
        destination = {"server": "https://kubernetes.default.svc", "namespace": name}
        keys = {"destination": destination, "options": ["CreateNamespace=true"]}
    else:
        keys = {"targetNamespace": name, "install": {"createNamespace": True}}
    deployer = stage.deployed(setup, [SETTINGS], **keys)
    assert "argocd.argoproj.io/tracking-id" not in stage.get(own)["metadata"].get("annotations", {})
    stage.rig.patch(url_of(own), {"metadata": {"labels": {"example.com/recorded": "true"}}})
    stage.expect(stage.patch(own, {"metadata": {"labels": {"name": "other"}}}), "silent")
    deployer.reconcile()
    assert stage.get(own)["metadata"]["labels"]["name"] == "other"
    stage.expect(stage.delete(own), "warned", "takes its objects with it")

"""A tool's own work goes on: install, upgrade, prune and uninstall, under each guard and with the server down."""

import json
from contextlib import nullcontext

import pytest

from tests.tools.flows.stage import annotated, container, shape, with_image
from tests.tools.rig.cluster import policy
from tests.tools.rig.deployers import SETUPS
from tests.tools.rig.objects import make, url_of
from tests.tools.rig.programs import project

ALL_GUARDS = ["changes", "additions", "deletes"]
WEB, SERVICE, SETTINGS, SECRET, ROLE = map(shape, ("web", "front", "settings", "plain", "reader"))


def wait_for_pods(stage, tag):
    def has_image(pods):
        return any(container({"spec": {"template": pod}})["image"].endswith(tag) for pod in pods["items"])

    stage.rig.wait(f"/api/v1/namespaces/{stage.namespace}/pods", f"to include one of {tag}", has_image)


@pytest.mark.parametrize("setup", SETUPS)
@pytest.mark.parametrize("server", ["up", "down"])
@pytest.mark.parametrize("guards", [None, ALL_GUARDS], ids=["changes", "all_guards"])
def test_install_upgrade_prune_and_uninstall(stage, setup, server, guards):
    stage.rig.set_policy(policy(guards, failurePolicy="Fail"))
    with stage.server_down() if server == "down" else nullcontext():
        deployer = stage.deployed(setup, [WEB, SERVICE, SETTINGS, SECRET, ROLE])
        wait_for_pods(stage, "1.0")

        role = ROLE | {"rules": ROLE["rules"][:1]}
        secret = SECRET | {"stringData": {"user": "other"}}
        deployer.deploy([with_image(WEB, "2.0"), SERVICE, secret, role])
        wait_for_pods(stage, "2.0")
        stage.wait(SETTINGS, "to be pruned", lambda obj: not obj)
        assert stage.get(SECRET)["data"]["user"] == "b3RoZXI="
        if server == "up":
            stage.expect(stage.set_image(WEB, "by-hand"), "denied", "image")
        else:
            refused = stage.send("PATCH", stage.url(WEB), {"spec": {"replicas": 9}}, patch="merge")[0]
            assert refused.code == 500 and "failed calling webhook" in refused.message

        deployer.uninstall()
        for manifest in (WEB, SERVICE, SECRET, ROLE):
            stage.wait(manifest, "to be uninstalled", lambda obj: not obj)
        stage.rig.wait(f"/api/v1/namespaces/{stage.namespace}/pods", "to be collected", lambda pods: not pods["items"])


@pytest.mark.parametrize("setup", SETUPS)
def test_all_guards_stop_an_outsiders_delete_and_addition(stage, setup):
    stage.rig.set_policy(policy(ALL_GUARDS))
    stage.deployed(setup, [WEB, SETTINGS, ROLE])
    for manifest in (WEB, SETTINGS, ROLE):
        stage.expect(stage.delete(manifest), "denied")
    stage.expect(stage.patch(SETTINGS, {"data": {"extra": "1"}}), "denied", ".data.extra")

    own = make("v1", "ConfigMap", "own", stage.namespace)
    stage.rig.create(own)
    stage.expect(stage.delete(own), "silent")


@pytest.mark.parametrize("setup", ["kustomization", "argocd-client"])
def test_all_guards_let_a_namespace_go_with_the_server_down(stage, setup):
    stage.rig.set_policy(policy(ALL_GUARDS, failurePolicy="Fail"))
    stage.deployed(setup, [WEB, SETTINGS])
    url = f"/api/v1/namespaces/{stage.namespace}"
    with stage.server_down():
        stage.rig.api.call("DELETE", url, user="alice").ok()
        assert stage.rig.wait(url, "to go", lambda obj: not obj) == {}


@pytest.mark.parametrize("setup", ["kustomization", "helmrelease-drift"])
def test_flux_deploys_as_a_tenant(stage, setup):
    stage.rig.set_policy(policy(ALL_GUARDS))
    stage.rig.need("flux")
    tenant = stage.grant("flux-system", stage.namespace)
    deployer = stage.deployed(setup, [WEB, SETTINGS], serviceAccountName=stage.namespace)
    upgrade_and_prune_as(stage, deployer, tenant)


@pytest.mark.parametrize("strategy", ["combined", "nohooks"])
def test_a_flux_tenant_runs_its_hooks_again(stage, strategy):
    """Under `nohooks` a hook gets no label that names its HelmRelease."""
    stage.rig.set_policy(policy(ALL_GUARDS))
    stage.rig.need("flux")
    tenant = stage.grant("flux-system", stage.namespace)
    hook = annotated(make("v1", "ConfigMap", "hook", data={"a": "1"}), {"helm.sh/hook": "pre-install,pre-upgrade"})
    keys = {"serviceAccountName": stage.namespace, "postRenderStrategy": strategy}
    deployer = stage.deployed("helmrelease", [WEB, hook], **keys)
    first = stage.get(hook)["metadata"]
    assert ("helm.toolkit.fluxcd.io/name" in first.get("labels", {})) == (strategy == "combined")
    deployer.deploy([with_image(WEB, "2.0"), hook])
    assert stage.get(hook)["metadata"]["uid"] != first["uid"]
    assert (tenant, "DELETE") in {(each["userInfo"]["username"], each["operation"]) for each in stage.tool_writes}


@pytest.mark.parametrize("setup", ["argocd-client", "argocd-server"])
@pytest.mark.parametrize("named_by", ["its_project", "a_global_project"])
def test_argocd_deploys_as_a_projects_destination_account(stage, setup, named_by):
    stage.rig.set_policy(policy(ALL_GUARDS))
    stage.rig.need("argocd")
    tenant = stage.grant(stage.namespace, "deployer")
    account = {"server": "https://kubernetes.default.svc", "namespace": "flow-*", "defaultServiceAccount": "deployer"}
    settings = {"application.sync.impersonation.enabled": "true"}
    if named_by == "its_project":
        stage.rig.create(project(stage.namespace, destinationServiceAccounts=[account]))
    else:
        shared, labels = f"{stage.namespace}-shared", {"shares": stage.namespace}
        stage.rig.create(project(shared, destinationServiceAccounts=[account]))
        stage.rig.patch(url_of(stage.rig.create(project(stage.namespace))), {"metadata": {"labels": labels}})
        settings["globalProjects"] = json.dumps([{"projectName": shared, "labelSelector": {"matchLabels": labels}}])
    with stage.argocd_settings(settings):
        upgrade_and_prune_as(stage, stage.deployed(setup, [WEB, SETTINGS], project=stage.namespace), tenant)


def test_a_sync_can_be_started_by_hand_with_the_server_down(stage):
    stage.rig.set_policy(policy(failurePolicy="Fail"))
    deployer = stage.deployed("argocd-client", [WEB])
    deployer.commit([with_image(WEB, "2.0")])
    start = {"operation": {"sync": {"revision": deployer.revision}}, "status": {"operationState": None}}
    with stage.server_down():
        stage.rig.api.call("PATCH", deployer.url, start, patch="merge", user="alice", fieldManager="kubectl-patch").ok()
        stage.wait(WEB, "to be synced", lambda obj: container(obj)["image"].endswith("2.0"))


def upgrade_and_prune_as(stage, deployer, tenant):
    deployer.deploy([with_image(WEB, "2.0")])
    assert container(stage.get(WEB))["image"].endswith("2.0")
    stage.wait(SETTINGS, "to be pruned", lambda obj: not obj)
    done = {request["operation"] for request in stage.tool_writes if request["userInfo"]["username"] == tenant}
    assert done == {"UPDATE", "DELETE"}
    stage.expect(stage.set_image(WEB, "by-hand"), "denied", "image")

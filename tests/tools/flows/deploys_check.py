"""A tool's own work goes on: install, upgrade, prune and uninstall, under each guard and with the server down."""

from contextlib import nullcontext

import pytest

from tests.tools.flows.stage import container, shape, with_image
from tests.tools.rig.cluster import policy
from tests.tools.rig.deployers import SETUPS
from tests.tools.rig.objects import make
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
    tenant = grant(stage, "flux-system", stage.namespace)
    deployer = stage.deployed(setup, [WEB, SETTINGS], serviceAccountName=stage.namespace)
    upgrade_and_prune_as(stage, deployer, tenant)


@pytest.mark.parametrize("setup", ["argocd-client", "argocd-server"])
def test_argocd_deploys_as_a_projects_destination_account(stage, setup):
    stage.rig.set_policy(policy(ALL_GUARDS))
    stage.rig.need("argocd")
    tenant = grant(stage, stage.namespace, "deployer")
    account = {"server": "https://kubernetes.default.svc", "namespace": "flow-*", "defaultServiceAccount": "deployer"}
    stage.rig.create(project(stage.namespace, destinationServiceAccounts=[account]))
    settings, key = "/api/v1/namespaces/argocd/configmaps/argocd-cm", "application.sync.impersonation.enabled"
    stage.rig.patch(settings, {"data": {key: "true"}})
    try:
        upgrade_and_prune_as(stage, stage.deployed(setup, [WEB, SETTINGS], project=stage.namespace), tenant)
    finally:
        stage.rig.patch(settings, {"data": {key: None}})


def grant(stage, namespace, account):
    stage.rig.create(make("v1", "ServiceAccount", account, namespace))
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
    subjects = [{"kind": "ServiceAccount", "name": account, "namespace": namespace}]
    version = "rbac.authorization.k8s.io/v1"
    stage.rig.create(make(version, "RoleBinding", "tenant", stage.namespace, roleRef=role, subjects=subjects))
    return f"system:serviceaccount:{namespace}:{account}"


def upgrade_and_prune_as(stage, deployer, tenant):
    deployer.deploy([with_image(WEB, "2.0")])
    assert container(stage.get(WEB))["image"].endswith("2.0")
    stage.wait(SETTINGS, "to be pruned", lambda obj: not obj)
    done = {request["operation"] for request in stage.tool_writes if request["userInfo"]["username"] == tenant}
    assert done == {"UPDATE", "DELETE"}
    stage.expect(stage.set_image(WEB, "by-hand"), "denied", "image")

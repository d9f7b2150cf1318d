"""Flux and Argo CD take over a release that the Helm command line installed, with nothing changed."""

import pytest

from tests.tools.flows.stage import shape
from tests.tools.rig.deployers import SETUPS
from webhook.sandbox import binaries

MANIFESTS = [shape(name) for name in ("web", "worker", "db", "front", "settings", "blank", "plain", "nightly")]


def helms_fields(stage):
    entries = (entry for manifest in MANIFESTS for entry in stage.get(manifest)["metadata"].get("managedFields", []))
    return [entry["fieldsV1"] for entry in entries if entry["manager"] == "helm"]


@pytest.mark.parametrize("setup", ["kustomization", "helmrelease", "argocd-client", "argocd-server"])
@pytest.mark.parametrize("helm", [3, 4], ids=["helm3", "helm4"])
def test_adopting_an_unchanged_release(stage, helm, setup):
    deployer = SETUPS[setup](stage.rig, stage.namespace)
    stage.deployers.append(deployer)
    deployer.commit(MANIFESTS)
    stage.run(binaries.helm(helm), "install", "app", deployer.repository.directory / "chart", "-n", stage.namespace)
    web = MANIFESTS[0]
    template, owned = stage.get(web)["spec"]["template"], helms_fields(stage)

    deployer.deploy(MANIFESTS)
    deployer.reconcile()
    assert any(
        request["name"] == "web" and deployer.tool in request["userInfo"]["username"] for request in stage.tool_writes
    )
    assert stage.get(web)["spec"]["template"] == template
    if setup != "helmrelease":  # That one upgrades the release, so it is Helm's heir.
        assert helms_fields(stage) == owned
    stage.expect(stage.set_image(web, "by-hand"), "denied", "image")

"""While a tool is told to stand still, a hand edit passes with a warning. Afterwards the tool is guarded again."""

import pytest

from tests.tools.flows.stage import annotated, container, shape, with_image

WEB = shape("web")
SKIP = "argocd.argoproj.io/skip-reconcile"


def image_of(obj):
    return container(obj)["image"].rpartition(":")[2]


@pytest.mark.parametrize(("setup", "kind"), [("kustomization", "kustomization"), ("helmrelease-drift", "helmrelease")])
def test_flux_suspend_and_resume(stage, setup, kind):
    deployer = stage.deployed(setup, [WEB])
    stage.expect(stage.set_image(WEB, "hot-fix"), "denied", f"flux suspend {kind} {deployer.name}")
    stage.rig.patch(deployer.url, {"spec": {"suspend": True}})
    stage.expect(stage.set_image(WEB, "hot-fix"), "warned")
    assert image_of(stage.get(WEB)) == "hot-fix"
    stage.rig.patch(deployer.url, {"spec": {"suspend": None}})
    deployer.reconcile()
    stage.wait(WEB, "to be set back", lambda obj: image_of(obj) == "1.0")
    stage.expect(stage.set_image(WEB, "hot-fix"), "denied")


def test_flux_sweeps_up_what_kubectl_added(stage):
    deployer = stage.deployed("kustomization", [WEB])
    stage.expect(stage.patch(WEB, {"metadata": {"labels": {"swept": "yes"}}}, manager="kubectl-label"), "warned")
    stage.expect(
        stage.patch(WEB, {"metadata": {"labels": {"kept": "yes"}}}, manager="flux-client-side-apply"), "silent"
    )
    deployer.reconcile()
    assert {"swept", "kept"} & stage.get(WEB)["metadata"]["labels"].keys() == {"kept"}


def test_opting_out_of_flux_by_hand_is_not_silent(stage):
    deployer = stage.deployed("kustomization", [WEB])
    key = "kustomize.toolkit.fluxcd.io/reconcile"
    stage.expect(
        stage.patch(WEB, {"metadata": {"annotations": {key: "disabled"}}}, manager="kubectl-annotate"), "warned"
    )
    stage.expect(stage.set_image(WEB, "hot-fix"), "warned")
    deployer.reconcile()
    assert image_of(stage.get(WEB)) == "hot-fix"


@pytest.mark.parametrize("source", ["git", "hand"])
def test_flux_reads_if_not_present_only_from_git(stage, source):
    mark = {"kustomize.toolkit.fluxcd.io/ssa": "IfNotPresent"}
    deployer = stage.deployed("kustomization", [annotated(WEB, mark) if source == "git" else WEB])
    if source == "hand":
        stage.expect(stage.patch(WEB, {"metadata": {"annotations": mark}}, manager="mine"), "silent")
    write = stage.set_image(WEB, "hot-fix")
    with stage.server_down():
        stage.rig.api.call("PATCH", stage.url(WEB), {"spec": {"replicas": 9}}, patch="merge", user="alice").ok()
        deployer.reconcile()
    has_lasted = stage.get(WEB)["spec"]["replicas"] == 9
    assert has_lasted == (source == "git")
    stage.expect(write, "warned" if has_lasted else "denied")


def automated(enabled):
    return {"spec": {"syncPolicy": {"automated": {"enabled": enabled, "selfHeal": True}}}}


@pytest.mark.parametrize("setup", ["argocd-client", "argocd-server"])
@pytest.mark.parametrize("how", ["automated.enabled", "skip-reconcile"])
def test_a_paused_application(stage, setup, how):
    deployer = stage.deployed(setup, [WEB])
    stage.expect(stage.set_image(WEB, "hot-fix"), "denied", f"argocd/{deployer.name}")
    skip = {"metadata": {"annotations": {SKIP: "true"}}}
    stage.rig.patch(deployer.url, automated(False) if how == "automated.enabled" else automated(True) | skip)
    stage.expect(stage.set_image(WEB, "hot-fix"), "warned")
    assert image_of(stage.get(WEB)) == "hot-fix"
    resumed = {"metadata": {"annotations": {SKIP: None, "argocd.argoproj.io/refresh": "normal"}}}
    stage.rig.patch(deployer.url, automated(True) | resumed)
    stage.wait(WEB, "to be healed", lambda obj: image_of(obj) == "1.0")
    stage.expect(stage.set_image(WEB, "hot-fix"), "denied")


@pytest.mark.parametrize("setup", ["argocd-client", "argocd-server", "kustomization"])
def test_a_hot_fix_that_git_then_repeats_is_guarded_again(stage, setup):
    deployer = stage.deployed(setup, [WEB])
    is_flux = deployer.tool == "flux"
    stage.rig.patch(deployer.url, {"spec": {"suspend": True}} if is_flux else automated(False))
    stage.expect(stage.set_image(WEB, "hot-fix"), "warned")
    deployer.commit([with_image(WEB, "hot-fix")])
    stage.rig.patch(deployer.url, {"spec": {"suspend": None} if is_flux else {"syncPolicy": {"automated": None}}})
    deployer.sync()
    stage.expect(stage.set_image(WEB, "another"), "denied", "image")

"""The presets together."""

import itertools
import json

import pytest

from tests.support.flux import kustomization, labels_of, reconcile
from tests.support.lab import ALICE, FLUX, HPA, KEDA, assert_denied, assert_untouched, assert_warned
from tests.support.objects import IMAGE, autoscaler, container_of, deployment, in_container
from webhook.sandbox.processes import wait_for

ARGO = "system:serviceaccount:argocd:argocd-application-controller"
DEPLOYERS = {"flux": (FLUX, "kustomize-controller"), "argocd": (ARGO, "argocd-controller"), "helm": (ALICE, "helm")}
NEW_IMAGE = in_container(image="app:2")


def presets(*names):
    return [{"name": name, "preset": name} for name in names]


def replicas_and_image(web):
    stored = web.get()
    return stored["spec"]["replicas"], container_of(stored)["image"]


def test_the_real_autoscaler_and_flux_deploys_coexist(live):
    live.policy(*presets("flux", "hpa"))
    live.created(kustomization())
    web = live.thing(deployment(labels=labels_of(live.namespace)))
    reconcile(web)
    live.created(autoscaler(minimum=5))
    wait_for("the autoscaler", lambda: web.get()["spec"]["replicas"] == 5, 60)

    web.manifest = deployment(labels=labels_of(live.namespace), image="app:2")
    assert_warned(reconcile(web), "reverted .spec.replicas", "drop replicas from the manifest")
    assert replicas_and_image(web) == (5, "app:2")
    del web.manifest["spec"]["replicas"]
    assert_untouched(reconcile(web))
    assert replicas_and_image(web) == (5, "app:2")


@pytest.mark.parametrize(
    "names",
    [names for size in (1, 2, 3, 4) for names in itertools.combinations([*DEPLOYERS, "hpa"], size)],
    ids="+".join,
)
def test_no_combination_blocks_a_deployer_or_an_autoscaler(lab, names):
    lab.policy(*presets(*names), failurePolicy="Fail")
    for name, (user, manager) in DEPLOYERS.items():
        web = lab.applied(deployment(name), user=user, manager=manager)
        lab.created(autoscaler(name))
        for turn, (scaler, agent) in enumerate([(KEDA, "keda"), (HPA, "kube-controller-manager"), (HPA, "k3s")]):
            with lab.no_calls():
                assert_untouched(web.scale(5 + turn, scaler, agent))
            web.apply(deployment(name, image=f"app:{turn}"), user, manager, force=True).ok()
            assert replicas_and_image(web) == (5 + turn if "hpa" in names else 2, f"app:{turn}")
        with lab.no_calls():
            assert_untouched(web.scale(0, KEDA, "keda"))


def test_the_hpa_preset_guards_only_scaled_replicas_and_only_while_an_hpa_targets_them(lab):
    lab.policy(*presets("hpa"))
    web = lab.applied(deployment())
    target = lab.created(autoscaler())
    web.annotate({"revision": "1"}, manager="kube-controller-manager").ok()
    web.scale(5, HPA, "kube-controller-manager").ok()
    assert_untouched(web.annotate({"revision": "2"}))
    assert_warned(web.scale(3), "reverted .spec.replicas")
    assert web.get()["spec"]["replicas"] == 5
    target.patch({"spec": {"scaleTargetRef": {"kind": "StatefulSet"}}}).ok()
    assert_untouched(web.scale(1))


@pytest.mark.parametrize("server_side", [False, True])
def test_argo_cd(lab, server_side):
    lab.policy(*presets("argocd"))

    def sync(image, user=ARGO):
        flags = ["--server-side", "--force-conflicts"] if server_side else []
        manifest = json.dumps(deployment(image=image))
        done = lab.kubectl("apply", *flags, "--field-manager=argocd-controller", "-f", "-", stdin=manifest, user=user)
        return done.returncode, done.stderr

    assert sync("app:1") == (0, "")
    web = lab.thing(deployment())
    assert_denied(web.patch(NEW_IMAGE, "strategic"), IMAGE, "change it in Git and sync")
    assert IMAGE in sync("app:2", ALICE)[1]
    for index, user in enumerate([ARGO, "system:serviceaccount:kube-system:argocd-manager"]):
        assert sync(f"app:{index + 3}", user) == (0, "")
    server = "system:serviceaccount:argocd:argocd-server"
    assert_untouched(web.patch({"spec": {"replicas": 4}}, user=server, manager=None, agent="argocd-server"))

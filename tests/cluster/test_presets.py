"""Argo CD, Helm and the autoscalers, alone and together."""

import itertools
import json
import subprocess

import pytest

from tests.support.flux import kustomization, labels_of, reconcile
from tests.support.lab import ALICE, FLUX, HPA, KEDA, assert_denied, assert_untouched, assert_warned
from tests.support.objects import IMAGE, autoscaler, container_of, deployment, in_container
from webhook.sandbox import binaries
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


@pytest.fixture(params=[3, 4])
def helm(request, lab, tmp_path):
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: web, version: 1.0.0}")
    template = json.dumps(deployment(image="{{ .Values.image }}", env=[{"name": "{{ .Values.env }}", "value": "1"}]))
    (tmp_path / "templates/web.yaml").write_text(template)
    (tmp_path / "values.yaml").write_text("{image: 'app:1', env: A}")

    def run(verb, *arguments):
        chart = [] if verb == "rollback" else [tmp_path]
        command = [binaries.helm(request.param), verb, "web", *chart, "-n", lab.namespace, *arguments]
        done = subprocess.run(command, env=lab.plane.environment, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr

    run.major = request.param
    return run


def test_helm_installs_upgrades_and_rolls_back_and_hand_edits_are_denied(lab, helm):
    lab.policy(*presets("helm"))
    web = lab.thing(deployment())
    with lab.no_calls():
        helm("install")
        helm("upgrade", "--set", "image=app:2,env=B")
    assert_denied(web.patch(in_container(image="by-hand"), "strategic"), IMAGE, "helm upgrade")
    assert_denied(web.remove("/spec/template/spec/containers/0/env", manager=None))
    assert_denied(web.scale(0))
    with lab.no_calls():
        helm("upgrade", "--set", "image=app:3")
        assert replicas_and_image(web) == (2, "app:3")
        helm("rollback", "1")
    assert replicas_and_image(web) == (2, "app:1")


def test_a_helm_upgrade_leaves_an_autoscalers_replicas(lab, helm):
    lab.policy(*presets("helm", "hpa"))
    helm("install")
    web = lab.thing(deployment())
    lab.created(autoscaler())
    web.scale(5, HPA, "kube-controller-manager").ok()
    helm("upgrade", "--set", "image=app:2", *(["--force-conflicts"] if helm.major == 4 else []))
    assert replicas_and_image(web) == (5, "app:2")

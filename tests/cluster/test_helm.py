"""The helm preset, beside the real Helm 3 and 4."""

import json
import subprocess

import pytest

from tests.support.lab import HPA, assert_denied, assert_untouched
from tests.support.objects import IMAGE, autoscaler, container_of, crd, deployment, in_container
from webhook.sandbox import binaries


def presets(*names):
    return [{"name": name, "preset": name} for name in names]


def replicas_and_image(web):
    stored = web.get()
    return stored["spec"]["replicas"], container_of(stored)["image"]


@pytest.fixture(params=[3, 4])
def helm(request, lab, tmp_path):
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: web, version: 1.0.0}")
    template = json.dumps(deployment(image="{{ .Values.image }}", env=[{"name": "{{ .Values.env }}", "value": "1"}]))
    (tmp_path / "templates/web.yaml").write_text(template)
    (tmp_path / "values.yaml").write_text("{image: 'app:1', env: A}")

    def run(verb, *arguments):
        chart = [] if verb in ("rollback", "uninstall") else [tmp_path]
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


@pytest.mark.parametrize("folder", ["crds", "templates"])
def test_only_a_crd_that_helm_upgrades_is_guarded(lab, helm, tmp_path, folder):
    lab.policy(*presets("helm"))
    definition = lab.thing(crd(f"{lab.namespace}.example.com", "Part"))
    (tmp_path / folder).mkdir(exist_ok=True)
    (tmp_path / folder / "part.yaml").write_text(json.dumps(definition.manifest))
    helm("install")

    def upgrade(*versions):
        newer = crd(f"{lab.namespace}.example.com", "Part", versions)
        return definition.apply(newer, "alice", "kubectl", force=True, dryRun="All")

    if folder == "templates":
        assert_denied(upgrade("v1", "v2"), ".spec.versions")
        helm("uninstall")
    else:
        assert_untouched(upgrade("v1", "v2"))
        helm("uninstall")
        assert_untouched(upgrade("v1", "v2"))
        lab.api.call("DELETE", definition.path).ok()


def test_a_default_is_free_or_the_denial_admits_that_it_may_be_one(lab, helm):
    lab.policy(*presets("helm"))
    helm("install")
    reply = lab.thing(deployment()).patch(in_container(imagePullPolicy="Always"), "strategic")
    if helm.major == 4:
        assert_untouched(reply)
    else:
        assert_denied(reply, "imagePullPolicy", "the chart may not set this")


@pytest.mark.parametrize("name", ["terraform-provider-helm_v2.{}.0_x5", "terraform-provider-helm", "helm.exe"])
def test_helm_as_a_library_is_guarded_and_upgrades(lab, name):
    """The library sends its program's file name as the manager, and Terraform's holds a version."""
    lab.policy(*presets("helm"))
    older, newer = name.format(13), name.format(14)
    web = lab.created(deployment(), manager=older)
    assert_denied(web.patch(in_container(image="by-hand"), "strategic"), IMAGE, older, "helm upgrade")
    with lab.no_calls():
        assert_untouched(web.patch(in_container(image="app:2"), "strategic", manager=newer))
    assert_denied(web.patch(in_container(image="by-hand"), "strategic"), IMAGE, newer)

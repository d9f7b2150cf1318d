"""The helm preset lets a chart's own hooks work, and lets go of what Helm does. With the real Helm 3 and 4."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.lab import assert_denied, assert_untouched, assert_warned
from tests.support.objects import autoscaler, config_map, deployment, make, pod_spec, widget
from webhook.sandbox import binaries
from webhook.sandbox.api import EDITORS
from webhook.sandbox.processes import wait_for

HELM = {"name": "helm", "preset": "helm"}
STRICT = HELM | {"writers": {"users": ["pipeline"]}, "guards": ["changes", "deletes"]}


def annotated(manifest, **annotations):
    return manifest | {"metadata": manifest["metadata"] | {"annotations": annotations}}


class Chart:
    def __init__(self, lab, major, folder):
        self._lab, self.major, self._folder = lab, major, folder
        (folder / "templates").mkdir()
        (folder / "Chart.yaml").write_text("{apiVersion: v2, name: app, version: 1.0.0}")

    def run(self, *arguments, user="pipeline", namespace=None):
        who = ["--kube-as-user", user, "--kube-as-group", EDITORS]
        command = [binaries.helm(self.major), *arguments, "-n", namespace or self._lab.namespace, *who]
        return subprocess.run(command, env=self._lab.plane.environment, capture_output=True, text=True, timeout=120)

    def deploy(self, *manifests, flags=(), **options):
        (self._folder / "templates/all.yaml").write_text("\n---\n".join(map(json.dumps, manifests)))
        done = self.run("upgrade", "--install", "app", self._folder, *flags, **options)
        assert done.returncode == 0, done.stderr


@pytest.fixture(params=[3, 4])
def chart(request, lab, tmp_path):
    return Chart(lab, request.param, tmp_path)


@pytest.mark.parametrize("account_is_a_hook", [True, False])
def test_a_pre_delete_hook_scales_the_charts_deployment_down(lab, chart, account_is_a_hook):
    """With no kubelet, the test does the hook's work, under the hook's account."""
    lab.policy(HELM)
    hook, account = {"helm.sh/hook": "pre-delete"}, make("v1", "ServiceAccount", "cleaner")
    pod = make("v1", "Pod", "cleanup", spec=pod_spec() | {"serviceAccountName": "cleaner", "restartPolicy": "Never"})
    chart.deploy(deployment(), annotated(account, **hook) if account_is_a_hook else account, annotated(pod, **hook))
    web = lab.thing(deployment())
    assert_denied(web.scale(0, f"system:serviceaccount:{lab.namespace}:default"))
    with ThreadPoolExecutor(1) as pool:
        uninstalling = pool.submit(chart.run, "uninstall", "app", "--timeout=60s")
        wait_for("the hook", lambda: lab.listed("/api/v1/{}/pods"), 60)
        reply = web.scale(0, f"system:serviceaccount:{lab.namespace}:cleaner")
        lab.thing(pod).patch({"status": {"phase": "Succeeded"}}, subresource="/status").ok()
    assert_warned(reply, "the account of this release")
    assert uninstalling.result().returncode == 0 and lab.api.call("GET", web.path).code == 404


def test_an_outsiders_uninstall_leaves_the_release_as_it_was(lab, chart):
    lab.policy(STRICT)
    chart.deploy(config_map())
    assert chart.run("uninstall", "app", user="alice").returncode == 1
    assert json.loads(chart.run("status", "app", "-o", "json").stdout)["info"]["status"] == "deployed"
    chart.deploy(config_map(a="2"))
    assert chart.run("uninstall", "app").returncode == 0


def test_where_the_release_was_marked_all_the_same_the_denial_says_how_to_mend_it(lab, chart):
    lab.policy(STRICT | {"resources": ["configmaps"]})
    chart.deploy(config_map())
    assert chart.run("uninstall", "app", user="alice").returncode == 1
    assert_denied(lab.api.call("DELETE", lab.thing(config_map()).path, user="alice"), "helm rollback")
    assert chart.run("rollback", "app", "1").returncode == 0
    chart.deploy(config_map(a="2"))


def test_what_helm_keeps_or_makes_once_is_not_locked(lab, chart):
    lab.policy(STRICT)
    own = f"{lab.namespace}-own"
    kept = annotated(config_map("kept"), **{"helm.sh/resource-policy": "keep"})
    hook = annotated(config_map("hook"), **{"helm.sh/hook": "pre-install"})
    chart.deploy(kept, hook, flags=["--create-namespace"], namespace=own)
    assert chart.run("uninstall", "app", namespace=own).returncode == 0
    assert_warned(lab.thing(kept, own).patch({"data": {"a": "x"}}), "resource-policy: keep")
    assert_warned(lab.api.call("DELETE", lab.thing(kept, own).path, user="alice"), "resource-policy: keep")
    assert_untouched(lab.api.call("DELETE", lab.thing(hook, own).path, user="alice"))
    namespace = lab.thing(make("v1", "Namespace", own))
    assert_untouched(namespace.patch({"metadata": {"labels": {"name": "other"}}}))
    assert_warned(lab.api.call("DELETE", namespace.path, user="alice"), "takes its objects with it")


def test_an_edit_of_a_custom_resource_passes_where_it_lasts(lab, chart):
    lab.policy(HELM)
    chart.deploy(widget(size=2, colour="red"))
    thing = lab.thing(widget())
    reply = thing.patch({"spec": {"colour": "blue"}})
    (assert_untouched if chart.major == 3 else assert_denied)(reply)
    chart.deploy(widget(size=3, colour="red"))
    assert thing.get()["spec"] == {"size": 3, "colour": "blue" if chart.major == 3 else "red"}


def test_an_upgrade_that_removes_the_autoscaler_gets_its_replicas(lab, chart):
    lab.policy(HELM, {"name": "hpa", "preset": "hpa"})
    scaled = deployment()
    del scaled["spec"]["replicas"]
    chart.deploy(scaled, autoscaler(minimum=1))
    chart.deploy(deployment(replicas=5))
    assert lab.thing(scaled).get()["spec"]["replicas"] == 5

"""What `status` and the other commands say when the installation or the connection is not as it should be."""

import json
import re
import subprocess

import yaml

from tests.advice.reader import case
from tests.policy_tests import writing
from tests.support.lab import assert_denied, policy_text, rule
from tests.support.objects import config_map, container_of, make, owned_by
from webhook.cli.test.suites import read_suite
from webhook.registration.stamp import STAMP
from webhook.sandbox.installation import CONFIG_MAPS
from webhook.sandbox.processes import wait_for
from webhook.state.registration import PATH as REGISTRATION

CHANGE = {"data": {"a": "x"}}


def said_after_deleting(lab, reader, name, command, awaited):
    """A replica soon writes that ConfigMap again."""

    def said():
        lab.api.call("DELETE", f"{CONFIG_MAPS}/{name}")
        return awaited in (text := reader.output_of(command)) and text

    return wait_for(awaited, said, 90)


def status_with(reader, awaited):
    return wait_for(awaited, lambda: awaited in (text := reader.output_of("status")) and text)


@case()
def the_role_that_status_prints(lab, reader):
    teams = {"name": "teams", "labels": ["team"], "namespaces": [lab.namespace]}
    lab.policy(inherit=[teams])
    parent = lab.created(make("example.com/v1", "Gadget", "gadget", {"team": "a"})).get()
    lab.created(owned_by(config_map("early"), parent))
    [resource] = reader.heed(status_with(reader, "gadgets"), r'add (gadgets\S+) to `parents` in rule "teams"')
    lab.policy(inherit=[teams | {"parents": ["*", resource]}])
    [role] = reader.heed(status_with(reader, "apply:"), r"(?s)apply:\n(.*)")
    lab.plane.kubectl("apply", "-f", "-", stdin=role)
    try:
        assert lab.cli("status", "--wait").returncode == 0
        assert lab.created(owned_by(config_map(), parent)).labels() == {"team": "a"}
    finally:
        lab.plane.kubectl("delete", "-f", "-", stdin=role)


def with_image(image, is_paused):
    values = {"/spec/template/spec/containers/0/image": image, "/spec/paused": is_paused}
    return [{"op": "add", "path": path, "value": value} for path, value in values.items()]


@case()
def bringing_the_registration_back(lab, reader):
    lab.policy(rule())
    settings, deployment = (
        lab.applied(config_map()),
        "/apis/apps/v1/namespaces/fieldguard-system/deployments/fieldguard",
    )
    later = {"metadata": {"annotations": {STAMP: json.dumps({"version": 99})}}}
    lab.api.call("PATCH", REGISTRATION, later, patch="merge").ok()
    reader.run(reader.output_of("status"), "kubectl annotate")
    assert lab.cli("status", "--wait").returncode == 0

    # Every real installation has its own image. With no kubelet a rollout would never end, so none starts.
    shipped = container_of(lab.api.get(deployment))["image"]
    before = lab.api.call("PATCH", deployment, with_image("example.com/ours:1", is_paused=True), patch="json").ok()[
        "spec"
    ]
    lab.api.call("DELETE", REGISTRATION).ok()
    try:
        reader.run(reader.output_of("status"), "kubectl ")
    finally:
        lab.installation.wait_for_policy(policy_text(rule()))
        after = lab.api.get(deployment)["spec"]
        lab.api.call("PATCH", deployment, with_image(shipped, is_paused=False), patch="json").ok()
    assert after == before
    assert lab.cli("status", "--wait").returncode == 0
    assert_denied(settings.patch(CHANGE))


@case()
def asking_whether_it_runs(lab, reader):
    lab.policy(rule())
    assert "Ready" in reader.run(reader.output_of("report", "-n", lab.namespace), "fieldguard status", "--wait")
    said = said_after_deleting(lab, reader, "fieldguard-findings", "report", "nothing has been recorded")
    assert "Ready" in reader.run(said, "fieldguard status", "--wait")
    said = said_after_deleting(lab, reader, "fieldguard-replicas", "status", "no replica is running")
    assert "fieldguard-" in reader.run(said, "kubectl ")
    assert lab.cli("status", "--wait").returncode == 0


@case()
def finding_the_policy(lab, reader):
    lab.policy(rule())
    kubeconfig = lab.kubeconfig_of("tenant")
    lab.plane.kubectl("-n", lab.namespace, "create", "role", "reader", "--resource=configmaps", "--verb=get,list")
    account = f"--serviceaccount={lab.namespace}:tenant"
    lab.plane.kubectl("-n", lab.namespace, "create", "rolebinding", "reader", "--role=reader", account)
    lab.applied(config_map())
    scan = ("scan", "-n", lab.namespace, "--kubeconfig", kubeconfig)
    [variable] = reader.heed(reader.output_of(*scan), r"set (\w+)=NAME")
    elsewhere = {variable: lab.namespace}
    printed = reader.run(reader.output_of(*scan, env=elsewhere), "fieldguard init", "-n", lab.namespace)
    lab.created(config_map("fieldguard", **next(yaml.safe_load_all(printed))["data"]))
    assert lab.cli(*scan, env=elsewhere).returncode == 0


@case()
def connecting(lab, reader):
    lab.policy(rule())
    config, file = yaml.safe_load(lab.plane.kubeconfig.read_text()), reader.folder / "kubeconfig"
    env, scan, context = {"KUBECONFIG": str(file)}, ("scan", "-n", lab.namespace), config.pop("current-context")
    file.write_text(json.dumps(config))
    reader.run(reader.output_of(*scan, env=env), "kubectl config", context, env=env)
    assert lab.cli(*scan, env=env).returncode == 0

    cluster = config["clusters"][0]["cluster"]
    cluster["proxy-url"] = "socks5://127.0.0.1:1"
    file.write_text(json.dumps(config | {"current-context": context}))
    [words] = reader.words(reader.output_of(*scan, env=env), "kubectl proxy")
    with subprocess.Popen([*words, "--port=0"], env=lab.plane.environment, stdout=subprocess.PIPE, text=True) as proxy:
        try:
            cluster.clear()
            cluster["server"] = "http://" + re.search(r"127\.0\.0\.1:\d+", proxy.stdout.readline())[0]
            file.write_text(json.dumps(config | {"current-context": context}))
            assert lab.cli(*scan, env=env).returncode == 0
        finally:
            proxy.kill()


@case()
def a_kustomization_in_a_policy_test(lab, reader):
    suite = writing.write_suite(reader.folder, writing.case("applies", "apply -k ."))
    (reader.folder / "kustomization.yaml").write_text("resources: [web.yaml]")
    saved = reader.run(reader.output_of("test", suite), "kubectl kustomize", reader.folder)
    suite = writing.write_suite(reader.folder, writing.case("applies", "apply -f saved.yaml"), saved=saved)
    assert yaml.safe_load(saved)["kind"] == "Deployment" and read_suite(suite).document.cases

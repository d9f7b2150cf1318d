import json
import re

import yaml

from tests.support.flux import kustomization, labels_of
from tests.support.lab import rule
from tests.support.objects import IMAGE, deployment, make, owned_by, widget


def fields(lab, name):
    [shown] = json.loads(lab.cli("owners", name, "-n", lab.namespace, "-o", "json").stdout)["objects"]
    return {field.pop("path"): field for field in shown["fields"]}


def test_it_marks_what_is_protected_shared_and_inherited(lab):
    lab.policy(rule(exceptFields=[".spec.replicas"]), inherit=[{"name": "teams", "labels": ["team"]}])
    parent = lab.created(widget(labels={"team": "a"})).get()
    web = lab.applied(owned_by(deployment(args=["y", "1", "a: b\n\x1b[2J"]), parent))
    web.apply(make("apps/v1", "Deployment", "web", spec={"replicas": 2}), manager="sharer").ok()

    found = fields(lab, "deploy/web")
    assert found[IMAGE] == {"managers": ["operator"], "protectedBy": ["ops"], "shared": False, "inherited": False}
    assert found[".spec.replicas"]["shared"] and not found[".spec.replicas"]["protectedBy"]
    assert found[".metadata.labels.team"] == {"managers": [], "protectedBy": [], "shared": False, "inherited": True}

    text = lab.cli("owners", "deploy/web", "-n", lab.namespace).stdout
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert {"image: app:1 # operator [protected by ops]", "team: a # [inherited]"} <= set(lines)
    assert "replicas: 2 # operator, sharer [shared]" in lines and "\x1b" not in text
    stored = web.get()
    del stored["metadata"]["managedFields"]
    assert yaml.safe_load(text) == stored


def test_a_preset_that_stands_down_protects_nothing(lab):
    lab.policy({"name": "flux", "preset": "flux"})
    owner = lab.created(kustomization())
    lab.applied(deployment(labels=labels_of(lab.namespace)), manager="kustomize-controller")
    assert fields(lab, "deploy/web")[IMAGE]["protectedBy"] == ["flux"]
    owner.patch({"spec": {"suspend": True}}).ok()
    assert fields(lab, "deploy/web")[IMAGE]["protectedBy"] == []


def test_secret_values_are_masked(lab):
    lab.policy(rule(managers=["kubectl*"]))
    secret = make("v1", "Secret", "key", stringData={"token": "hunter2"})
    for flags in ([], ["--server-side"]):
        assert lab.kubectl("apply", *flags, "-f", "-", stdin=json.dumps(secret), user=None).returncode in (0, 1)
    assert "hunter2" in str(lab.thing(secret).get()["metadata"]["annotations"])
    for output in ("text", "json"):
        shown = lab.cli("owners", "secrets", "-n", lab.namespace, "-o", output).stdout
        assert "***" in shown and "hunter2" not in shown and "aHVudGVyMg" not in shown
    assert fields(lab, "secret/key")[".data.token"]["protectedBy"] == ["ops"]


def test_the_secrets_in_the_webhooks_paths_are_hidden(lab):
    lab.policy(rule())
    secret = re.compile("secret-[a-z0-9]+-[0-9a-f]{32}")
    assert secret.search(str(lab.registration()))
    for flags in ([], ["-o", "json"]):
        shown = lab.cli("owners", "mutatingwebhookconfiguration/fieldguard", *flags).stdout
        assert "secret-hidden" in shown and not secret.search(shown)

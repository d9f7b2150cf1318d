"""What every command has in common with kubectl."""

import json
import os
import pty
import subprocess
import sysconfig
from pathlib import Path

import pytest

from tests.support.lab import rule
from tests.support.objects import config_map, deployment
from webhook.sandbox.installation import FIELDGUARD
from webhook.sandbox.processes import free_port

SCRIPTS = Path(sysconfig.get_path("scripts"))
MANIFEST = json.dumps(config_map())
COMMANDS = [
    ["init"],
    ["status"],
    ["report"],
    ["scan"],
    ["owners", "cm/settings"],
    ["preview", "-f", "-"],
    ["override", "cm/settings", "--reason", "x"],
    ["release", "--manager", "helm"],
    ["backfill"],
]


def assert_one_line(done, words):
    assert done.returncode != 0 and done.stdout == "", done.stdout
    assert done.stderr.count("\n") == 1 and done.stderr.startswith("error: ") and words in done.stderr, done.stderr


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_an_unreachable_cluster_or_missing_rights_end_in_one_line(lab, command):
    nowhere = lab.plane.write_kubeconfig("nowhere", {"token": "x"}, free_port())
    assert_one_line(lab.cli(*command, "--kubeconfig", nowhere, stdin=MANIFEST), "cannot reach the API server")
    powerless = lab.cli(*command, "--kubeconfig", lab.kubeconfig_of("nobody"), stdin=MANIFEST)
    if command[0] == "preview":
        assert powerless.returncode == 2 and "forbidden" in powerless.stdout
    else:
        assert_one_line(powerless, "forbidden")


def test_bad_credentials_end_in_one_line_that_holds_no_token(lab, tmp_path):
    assert_one_line(lab.cli("status", "--kubeconfig", tmp_path / "none"), "no kubeconfig at")
    assert_one_line(lab.cli("status", "--context", "other"), "other")
    assert_one_line(
        lab.cli("status", "--kubeconfig", lab.plane.write_kubeconfig("bad", {"token": "x"})), "log in again"
    )
    (tmp_path / "broken").write_text("users: [{token: SECRET")
    done = lab.cli("status", "--kubeconfig", tmp_path / "broken")
    assert_one_line(done, "cannot load credentials")
    assert "SECRET" not in done.stderr


def test_contexts_their_namespaces_and_ways_to_name_an_object(lab, tmp_path):
    lab.policy()
    lab.applied(deployment(labels={"a": "b"}))
    config = json.loads(lab.plane.kubeconfig.read_text())
    config["contexts"].append(
        {"name": "mine", "context": config["contexts"][0]["context"] | {"namespace": lab.namespace}}
    )
    (tmp_path / "config").write_text(json.dumps(config))
    flags = ["--kubeconfig", tmp_path / "config", "--context=mine"]
    shown = {
        lab.cli(*arguments).stdout
        for arguments in (
            [*flags, "owners", "deploy/web"],
            ["owners", "Deployment", "web", *flags],
            ["-n", lab.namespace, "owners", "deployments.v1.apps/web"],
            ["owners", "deployments.apps", "-l", "a=b", f"-n{lab.namespace}"],
        )
    }
    assert len(shown) == 1 and "name: web" in shown.pop()
    assert_one_line(lab.cli("owners", "deploymnts/web"), "did you mean 'deployments'?")
    assert_one_line(lab.cli("owners", "deploy/none"), "not found")


def test_it_is_a_kubectl_plugin_with_completion(lab):
    path = {"PATH": f"{SCRIPTS}{os.pathsep}{lab.plane.environment['PATH']}"}
    assert "Usage: kubectl fieldguard report" in lab.plane.kubectl("fieldguard", "report", "--help", env=path).stdout
    assert lab.plane.kubectl("__complete", "fieldguard", "re", env=path).stdout.split() == ["report", "release", ":4"]
    assert "--suggest" in lab.plane.kubectl("__complete", "fieldguard", "report", "--s", env=path).stdout
    steps = {"_FIELDGUARD_COMPLETE": "complete_bash", "COMP_WORDS": "fieldguard pre", "COMP_CWORD": "1"}
    assert subprocess.run([SCRIPTS / "fieldguard"], env=steps, capture_output=True).stdout.split() == [b"preview"]


def on_a_terminal(lab, *arguments, **env):
    ours, theirs = pty.openpty()
    environment = {key: value for key, value in lab.plane.environment.items() if key != "NO_COLOR"}
    process = subprocess.Popen(
        [*FIELDGUARD, *arguments], stdout=theirs, stderr=theirs, env=environment | {"TERM": "xterm"} | env
    )
    os.close(theirs)
    chunks = []
    try:
        while chunk := os.read(ours, 65536):
            chunks.append(chunk)
    except OSError:  # How a terminal says that it has closed.
        pass
    os.close(ours)
    assert process.wait() == 0
    return b"".join(chunks).decode()


def test_colour_and_progress_are_for_terminals(lab):
    lab.policy(rule())
    lab.applied(config_map())
    owners = ("owners", "cm/settings", "-n", lab.namespace)
    assert "\x1b[36moperator" in on_a_terminal(lab, *owners)
    assert "\x1b[3" not in on_a_terminal(lab, *owners, NO_COLOR="1")
    assert "\x1b" not in lab.cli(*owners).stdout
    assert "Reading " in on_a_terminal(lab, "init", "-n", lab.namespace)

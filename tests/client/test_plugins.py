"""Credential plugins get what kubectl gives them, and are heard."""

import asyncio
import json
import os
import pty
import subprocess

import pytest

from tests.client.certificates import issue
from tests.client.judge import user_of
from webhook.kube import client as client_module
from webhook.kube.client import connect
from webhook.kube.credentials import Connection, CredentialsError
from webhook.sandbox.installation import FIELDGUARD

VERSION = "client.authentication.k8s.io/v1"


def answer(**status):
    return "printf %s '" + json.dumps({"apiVersion": VERSION, "kind": "ExecCredential", "status": status}) + "'"


def with_plugin(judge, script, cluster=None, user=None, **settings):
    program = judge.folder / "login"
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    plugin = {"apiVersion": VERSION, "command": "./login", "interactiveMode": "IfAvailable", "env": None} | settings
    judge.write({"exec": plugin} | (user or {}), cluster)


@pytest.mark.parametrize("provide", [False, True])
def test_a_relative_command_gets_the_same_input_as_from_kubectl(judge, provide):
    seen = judge.folder / "seen"
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a", "none": None}}
    with_plugin(
        judge,
        f'printf \'["%s", "%s", "%s", %s]\\n\' "$1" "$A" "$(pwd)" "$KUBERNETES_EXEC_INFO" >> {seen}\n'
        + answer(**judge.admin),
        {"extensions": [extension], "tls-server-name": "127.0.0.1"},
        args=["a b"],
        env=[{"name": "A", "value": "1"}],
        provideClusterInfo=provide,
        interactiveMode="Never",
    )
    assert judge.agreed() == "admin"
    text = seen.read_text()
    ours, end = json.JSONDecoder().raw_decode(text)
    assert ours == json.loads(text[end:]) and ("cluster" in ours[3]["spec"]) == provide


def test_it_may_give_a_certificate(judge):
    pair = issue("carol", judge.clients)
    with_plugin(judge, answer(clientCertificateData=pair.pem, clientKeyData=pair.key_pem))
    assert judge.agreed() == "carol"


def test_a_token_in_the_file_comes_first(judge):
    with_plugin(judge, "exit 1", user=judge.admin)
    assert judge.agreed() == "admin"


@pytest.mark.parametrize(
    ("script", "settings", "cause"),
    [
        ("exit 3", {}, "exit code 3"),
        ("echo SECRET", {}, "no ExecCredential"),
        (answer(), {}, "neither a token nor a certificate"),
        (answer(clientKeyData="SECRET"), {}, "only one of"),
        (answer(token="SECRET"), {"apiVersion": f"{VERSION}beta1"}, "asks for"),
        ("", {"command": "./absent", "installHint": "Install it with brew."}, "Install it with brew."),
    ],
    ids=["exit", "noise", "nothing", "half", "version", "absent"],
)
def test_a_failure_stops_us(judge, script, settings, cause):
    with_plugin(judge, script, **settings)
    message = judge.refusal()
    assert cause in message and "SECRET" not in message


def test_its_prompt_is_shown_and_answered_on_a_terminal(judge):
    script = f'echo "Code?" >&2; read code; [ "$code" = 42 ] || exit 9\n{answer(**judge.admin)}'
    with_plugin(judge, script, interactiveMode="Always")
    command = [*FIELDGUARD, "override", "namespace/default", "--clear"]
    ours, theirs = pty.openpty()
    try:
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, stdin=theirs, text=True, **pipes) as process:
            os.write(ours, b"42\n")
            output, errors = process.communicate(timeout=120)
    finally:
        os.close(ours)
        os.close(theirs)
    assert process.returncode == 0 and errors.startswith("Code?\n") and "override ended" in output
    piped = subprocess.run(command, input="42\n", capture_output=True, text=True, timeout=120)
    assert piped.returncode == 1 and "needs a terminal" in piped.stderr


@pytest.mark.parametrize(("expiry", "runs"), [("2001-01-01T00:00:00Z", 2), ("2999-01-01T00:00:00Z", 1)])
def test_it_runs_again_only_once_its_answer_has_expired_and_once_for_all(judge, monkeypatch, expiry, runs):
    monkeypatch.setattr(client_module, "CHECK_SECONDS", 0)
    with_plugin(judge, f"echo >> {judge.folder}/runs\n" + answer(**judge.admin, expirationTimestamp=expiry))

    async def ask():
        async with connect(Connection()) as client:
            return await asyncio.gather(*(user_of(client) for _ in range(5)))

    assert {user["username"] for user in asyncio.run(ask())} == {"admin"}
    assert (judge.folder / "runs").read_text().count("\n") == runs


ALLOWLIST = "credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: "


@pytest.mark.parametrize(
    ("settings", "variables", "cause"),
    [
        ("aliases: []", {}, None),
        ("credentialPluginPolicy: AllowAll", {}, None),
        ("credentialPluginPolicy: DenyAll", {}, "is DenyAll"),
        ("credentialPluginPolicy: DenyAll", {"KUBERC": "off"}, None),
        ("credentialPluginPolicy: DenyAll", {"KUBECTL_KUBERC": "false"}, None),
        ("credentialPluginPolicy: denyall", {}, "credentialPluginPolicy"),
        ("credentialPluginPolicy: [", {}, "not valid YAML"),
        ("credentialPluginAllowlist: [{name: other}]", {}, "is not Allowlist"),
        (ALLOWLIST + "[{name: login}]", {}, None),
        (ALLOWLIST + "[{command: other}, {command: FOLDER/login}]", {}, None),
        (ALLOWLIST + "[{command: login}]", {"PATH": "/usr/bin:/bin"}, "is not in the"),
        (ALLOWLIST + "[]", {}, "is not in the"),
        ("", {"KUBERC": "absent"}, "cannot read the kuberc absent"),
    ],
)
def test_it_runs_only_if_the_kuberc_allows_it(judge, monkeypatch, settings, variables, cause):
    with_plugin(judge, f"echo > {judge.folder}/ran\n" + answer(**judge.admin))
    (judge.folder / ".kube").mkdir()
    text = f"apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\n{settings}\n"
    (judge.folder / ".kube/kuberc").write_text(text.replace("FOLDER", str(judge.folder)), "utf-8-sig", newline="\r\n")
    usual = {"KUBERC": "", "HOME": str(judge.folder), "PATH": f"{judge.folder}:{os.environ['PATH']}"}
    for name, value in (usual | variables).items():
        monkeypatch.setenv(name, value)
    if cause:
        with pytest.raises(CredentialsError, match=cause):
            judge.ours()
    else:
        assert judge.ours()["username"] == "admin"
    assert (judge.folder / "ran").exists() == (cause is None)

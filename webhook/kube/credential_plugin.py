"""Runs a kubeconfig's `exec` plugin. `credentials` says why the library does not."""

import asyncio
import base64
import math
import os
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from webhook.kube.kubeconfig import CredentialsError, KubeconfigEntry
from webhook.kube.kuberc import allowed_program

_EXTENSION = "client.authentication.k8s.io/exec"


class _Issued(msgspec.Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: datetime | None = None


class _PluginAnswer(msgspec.Struct, rename="camel"):
    api_version: str
    status: _Issued


async def run_plugin(plugin: KubeconfigEntry, cluster: KubeconfigEntry) -> tuple[KubeconfigEntry, float]:
    """What it issued, as a kubeconfig's user, and when that expires."""
    name, mode = f"the credential plugin {plugin['command']}", plugin.get("interactiveMode")
    program = allowed_program(plugin["command"])
    is_interactive = mode != "Never" and os.isatty(0)
    if mode == "Always" and not is_interactive:
        raise CredentialsError(f"{name} needs a terminal on standard input")
    spec: dict[str, Any] = {"interactive": is_interactive}
    if plugin.get("provideClusterInfo"):
        spec["cluster"] = _cluster_info(cluster)
    request = {"kind": "ExecCredential", "apiVersion": plugin["apiVersion"], "spec": spec}
    variables = {each["name"]: each.get("value") or "" for each in plugin.get("env", ())}
    try:
        # Its standard error is ours, as that is where it asks the user to log in.
        process = await asyncio.create_subprocess_exec(
            program,
            *map(str, plugin.get("args", ())),
            env=os.environ | variables | {"KUBERNETES_EXEC_INFO": msgspec.json.encode(request).decode()},
            stdin=None if is_interactive else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
        )
    except OSError as error:
        raise CredentialsError(f"cannot run {name}: {error.strerror}. {plugin.get('installHint', '')}") from None
    try:
        output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
    if process.returncode:
        raise CredentialsError(f"{name} failed with exit code {process.returncode}")
    return _as_user(output, plugin["apiVersion"], name)


def _as_user(output: bytes, api_version: str, name: str) -> tuple[KubeconfigEntry, float]:
    try:
        answer = msgspec.json.decode(output, type=_PluginAnswer)
    except msgspec.DecodeError as error:
        raise CredentialsError(f"{name} printed no ExecCredential: {error}") from None
    issued = answer.status
    if answer.api_version != api_version:
        raise CredentialsError(f"{name} answered in {answer.api_version}, and the kubeconfig asks for {api_version}")
    if bool(issued.client_certificate_data) != bool(issued.client_key_data):
        raise CredentialsError(f"{name} gave only one of a certificate and its key")
    if not issued.token and not issued.client_key_data:
        raise CredentialsError(f"{name} gave neither a token nor a certificate")
    pems = {"client-certificate-data": issued.client_certificate_data, "client-key-data": issued.client_key_data}
    user = {key: base64.b64encode(pem.encode()).decode() for key, pem in pems.items() if pem}
    user |= {"token": issued.token} if issued.token else {}
    return user, issued.expiration_timestamp.timestamp() if issued.expiration_timestamp else math.inf


def _cluster_info(cluster: KubeconfigEntry) -> KubeconfigEntry:
    info = dict(cluster)
    if file := info.pop("certificate-authority", None):
        info.setdefault("certificate-authority-data", base64.b64encode(Path(file).read_bytes()).decode())
    extensions = {each.get("name"): each.get("extension") for each in info.pop("extensions", ())}
    return info | {"config": extensions.get(_EXTENSION)}

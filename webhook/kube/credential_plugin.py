"""Runs a kubeconfig's `exec` plugin. The library's own runner hides its prompts and swallows its failures."""

import asyncio
import base64
import os
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from webhook.kube.kubeconfig import Cluster, CredentialsError, Plugin

_EXTENSION = "client.authentication.k8s.io/exec"


class Issued(msgspec.Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: datetime | None = None


class _Answer(msgspec.Struct, rename="camel"):
    api_version: str
    status: Issued


async def run_plugin(plugin: Plugin, cluster: Cluster) -> Issued:
    name = f"the credential plugin {plugin.command}"
    is_interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not is_interactive:
        raise CredentialsError(f"{name} needs a terminal on standard input")
    spec: dict[str, Any] = {"interactive": is_interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster)
    request = {"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec}
    variables = {each.name: each.value for each in plugin.env}
    try:
        # Its standard error is ours, as that is where it asks the user to log in.
        process = await asyncio.create_subprocess_exec(
            plugin.command,
            *plugin.args,
            env=os.environ | variables | {"KUBERNETES_EXEC_INFO": msgspec.json.encode(request).decode()},
            stdin=None if is_interactive else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
        )
    except OSError as error:
        raise CredentialsError(f"cannot run {name}: {error.strerror}. {plugin.install_hint}".strip()) from None
    try:
        output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
    if process.returncode:
        raise CredentialsError(f"{name} failed with exit code {process.returncode}")
    return _issued(output, plugin.api_version, name)


def _issued(output: bytes, api_version: str, name: str) -> Issued:
    try:
        answer = msgspec.json.decode(output, type=_Answer)
    except msgspec.DecodeError as error:
        raise CredentialsError(f"{name} printed no ExecCredential: {error}") from None
    issued = answer.status
    if answer.api_version != api_version:
        raise CredentialsError(f"{name} answered in {answer.api_version}, and the kubeconfig asks for {api_version}")
    if bool(issued.client_certificate_data) != bool(issued.client_key_data):
        raise CredentialsError(f"{name} gave only one of a certificate and its key")
    if not issued.token and not issued.client_key_data:
        raise CredentialsError(f"{name} gave neither a token nor a certificate")
    return issued


def _cluster_info(cluster: Cluster) -> dict[str, Any]:
    info: dict[str, Any] = msgspec.to_builtins(cluster)
    if file := info.pop("certificate-authority", None):
        info.setdefault("certificate-authority-data", base64.b64encode(Path(file).read_bytes()).decode())
    extensions = {each.get("name"): each.get("extension") for each in info.pop("extensions", ())}
    return info | {"config": extensions.get(_EXTENSION)}

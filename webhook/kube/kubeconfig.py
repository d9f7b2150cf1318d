"""Merges kubeconfig files as kubectl does, and picks the context's cluster and user."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct, field

from webhook.kube.kube_yaml import Unreadable, read_documents

T = TypeVar("T")


class CredentialsError(Exception):
    """One line that says what is wrong. It never quotes a token or a key."""


class Cluster(Struct, rename="kebab", omit_defaults=True):
    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: list[dict[str, Any]] = []


class Variable(Struct):
    name: str
    value: str = ""


class Plugin(Struct, rename="camel"):
    command: str
    api_version: str
    args: list[str] = []
    env: list[Variable] = []
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["", "Never", "IfAvailable", "Always"] = ""


class User(Struct, rename="kebab", omit_defaults=True):
    token: str = ""
    token_file: str = field(default="", name="tokenFile")
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    username: str = ""
    password: str = ""
    auth_provider: dict[str, Any] = {}
    plugin: Plugin | None = field(default=None, name="exec")
    as_user: str = field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}


class Context(Struct):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Entry(Struct):
    name: str = ""
    cluster: Cluster = field(default_factory=Cluster)
    user: User = field(default_factory=User)
    context: Context = field(default_factory=Context)


class _File(Struct, rename="kebab"):
    current_context: str = ""
    clusters: list[_Entry] = []
    users: list[_Entry] = []
    contexts: list[_Entry] = []


@dataclass(frozen=True)
class Selection:
    """Its paths are absolute."""

    name: str
    context: Context
    cluster: Cluster
    user: User


def select(paths: list[str], context: str | None) -> Selection | None:
    """None if the files are missing or empty. The first file to set the current context, or to use a name, wins."""
    files = [_read(path) for path in reversed(paths) if os.path.exists(path)]
    if all(file == _File() for file in files):
        return None
    name = context or next((file.current_context for file in reversed(files) if file.current_context), None)
    if name is None:
        raise CredentialsError("no context is current: pass --context, or run `kubectl config use-context`")
    chosen = _named("context", name, {each.name: each.context for file in files for each in file.contexts})
    cluster = _named("cluster", chosen.cluster, {each.name: each.cluster for file in files for each in file.clusters})
    if not cluster.server:
        raise CredentialsError(f"the cluster {chosen.cluster!r} has no server")
    users = {each.name: each.user for file in files for each in file.users}
    return Selection(name, chosen, cluster, users.get(chosen.user, User()))


def _named(kind: str, name: str, known: dict[str, T]) -> T:
    if name not in known:
        raise CredentialsError(f"there is no {kind} {name!r}")
    return known[name]


def _read(path: str) -> _File:
    try:
        values = (document.value for document in read_documents(Path(path).read_bytes()))
        file = msgspec.convert(_without_nulls(next(filter(None, values), {})), _File)
    except Unreadable as error:
        raise CredentialsError(f"{path} is not valid YAML, at line {error.line or 1}") from None
    except msgspec.ValidationError as error:
        raise CredentialsError(f"{path} is no kubeconfig: {error}") from None
    for entries in (file.clusters, file.users, file.contexts):
        names = [entry.name for entry in entries]
        if len(set(names)) < len(names):
            raise CredentialsError(f"{path} uses the name {max(names, key=names.count)!r} twice")
    _resolve_paths(file, os.path.dirname(os.path.abspath(path)))
    return file


def _without_nulls(value: Any) -> Any:
    """kubectl writes `env: null`, and reads it as absent. An extension is passed on as it is."""
    if isinstance(value, dict):
        kept = {key: each for key, each in value.items() if each is not None}
        return {key: each if key == "extension" else _without_nulls(each) for key, each in kept.items()}
    return [_without_nulls(each) for each in value] if isinstance(value, list) else value


def _resolve_paths(file: _File, folder: str) -> None:
    def resolved(path: str) -> str:
        return path and os.path.normpath(os.path.join(folder, path))

    for cluster in (entry.cluster for entry in file.clusters):
        cluster.certificate_authority = resolved(cluster.certificate_authority)
    for user in (entry.user for entry in file.users):
        user.token_file = resolved(user.token_file)
        user.client_certificate, user.client_key = resolved(user.client_certificate), resolved(user.client_key)
        # A bare name is looked up in $PATH.
        if user.plugin and os.sep in user.plugin.command:
            user.plugin.command = resolved(user.plugin.command)

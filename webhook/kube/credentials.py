"""Where the API server is and who we are to it. The only module that imports `kubernetes`.

The library authenticates. Our own code covers where it differs from kubectl, as tests/client/test_library.py shows:

- Among several files it takes the last current context, and it fails on one that is empty or in UTF-16.
- It hides a plugin's prompts, goes on without credentials when one fails, and gives it no cluster information.
- It prefers a plugin to a token, and a token to `tokenFile`, and sends credentials over plain HTTP.
- It ignores impersonation and HTTPS_PROXY, and lets `insecure-skip-tls-verify` overrule a certificate authority.
- It refreshes an `oidc` token without checking the issuer's certificate, and does not save the new refresh token.
- It runs the command of a `gcp` provider, and keeps private keys in temporary files that outlast a killed process.

So it is handed only a token, a password and the names of files, with which it contacts nobody and writes nothing.
"""

import base64
import logging
import math
import os
import shlex
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

from yarl import URL

from webhook.kube.auth_provider import stored_token
from webhook.kube.credential_plugin import run_plugin
from webhook.kube.kubeconfig import FILE_KEYS, Kubeconfig, KubeconfigEntry, read_kubeconfig, source_of
from webhook.kube.kubeconfig import CredentialsError as CredentialsError
from webhook.kube.proxies import proxy_for

_OWN_CREDENTIALS = {"token", "tokenFile", "username", "client-certificate", "client-certificate-data"}
_INLINE_KEYS = ("certificate-authority-data", "client-certificate-data", "client-key-data")
_FOR_THE_LIBRARY = {*FILE_KEYS, "server", "insecure-skip-tls-verify", "token", "username", "password"}
_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


@dataclass(frozen=True)
class Connection:
    kubeconfig: str | None = None
    context: str | None = None
    as_user: str | None = None
    as_groups: tuple[str, ...] = ()


@dataclass(frozen=True)
class Credentials:
    host: str
    tls: ssl.SSLContext
    server_name: str | None
    proxy: URL | None = field(repr=False)
    headers: tuple[tuple[str, str], ...] = field(repr=False)
    """Authorization and impersonation."""
    context: str
    """Empty for a Pod's service account."""
    namespace: str | None
    """The context's, or the Pod's."""
    expiry: float
    files: dict[str, object]
    """The version of each file that they were read from."""

    def has_expired(self) -> bool:
        return time.time() >= self.expiry

    def have_files_changed(self) -> bool:
        return any(_version_of(path) != version for path, version in self.files.items())


def pod_namespace() -> str | None:
    file = _ACCOUNT / "namespace"
    return file.read_text().strip() if file.is_file() else None


async def load_credentials(target: Connection) -> Credentials:
    """In kubectl's order: the flag, $KUBECONFIG, ~/.kube/config, then the Pod's service account."""
    source = source_of(target.kubeconfig)
    try:
        config = read_kubeconfig(source)
        if (
            config == Kubeconfig()
            and not (target.kubeconfig or target.context)
            and os.getenv("KUBERNETES_SERVICE_HOST")
        ):
            source, config = "the Pod's service account", _in_cluster()
        if config != Kubeconfig():
            return await _credentials(config, target)
    except (CredentialsError, OSError) as error:
        raise CredentialsError(f"cannot load credentials from {source}: {error}") from None
    except Exception as error:
        # A damaged entry raises anything from KeyError to binascii.Error, and the text of those may quote a secret.
        raise CredentialsError(f"cannot load credentials from {source}: {type(error).__name__}") from None
    raise CredentialsError(f"there is no kubeconfig at {source}: pass --kubeconfig or set KUBECONFIG")


def _in_cluster() -> Kubeconfig:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    server = str(URL.build(scheme="https", host=host, port=int(port)))
    cluster = {"server": server, "certificate-authority": str(_ACCOUNT / "ca.crt")}
    context = {"namespace": os.environ.get("POD_NAMESPACE") or pod_namespace()}
    return Kubeconfig("", {"": context}, {"": cluster}, {"": {"tokenFile": str(_ACCOUNT / "token")}})


async def _credentials(config: Kubeconfig, target: Connection) -> Credentials:
    name = target.context or config.current_context
    if (context := config.contexts.get(name)) is None:
        unset = "no context is current: pass --context, or run `kubectl config use-context`"
        raise CredentialsError(f"there is no context {name!r}" if name else unset)
    cluster, user = config.clusters.get(context.get("cluster", ""), {}), config.users.get(context.get("user", ""), {})
    server = _server_of(cluster, context.get("cluster", ""))
    headers = _impersonation(user, target)
    # Noted before they are read, so that a change in between is seen later.
    files = {path: _version_of(path) for key, path in (cluster | user).items() if key in FILE_KEYS}
    flags = [*(["--kubeconfig", target.kubeconfig] if target.kubeconfig else []), "--context", name]
    kubectl = shlex.join(["kubectl", *flags, "auth", "whoami"])
    user, expiry = await _as_kubectl_would(user, cluster, kubectl) if server.scheme == "https" else ({}, math.inf)
    login, tls = await _log_in(cluster | {"server": str(server)}, user)
    if authorization := login.api_key.get("BearerToken"):
        headers.append(("Authorization", authorization.strip()))
    elif server.scheme == "https" and not login.cert_file:
        raise CredentialsError(
            f"the user {context.get('user', '')!r} is missing, or has no credentials that we can use"
        )
    if not all(value.isprintable() for _, value in headers):
        raise CredentialsError("the token, or a name to impersonate, holds a line break or a control character")
    return Credentials(
        host=str(server).rstrip("/"),
        tls=tls,
        server_name=cluster.get("tls-server-name") if server.scheme == "https" else None,
        proxy=proxy_for(server, cluster.get("proxy-url", "")),
        headers=tuple(headers),
        context=name,
        namespace=context.get("namespace"),
        expiry=expiry,
        files=files,
    )


def _server_of(cluster: KubeconfigEntry, name: str) -> URL:
    if cluster.get("insecure-skip-tls-verify", True) is not True:  # The text "false" would count as true.
        raise CredentialsError("insecure-skip-tls-verify must be true or false, without quotes")
    if "insecure-skip-tls-verify" in cluster and cluster.keys() & {
        "certificate-authority",
        "certificate-authority-data",
    }:
        raise CredentialsError("a cluster cannot have both a certificate authority and insecure-skip-tls-verify")
    text = cluster.get("server", "")
    try:
        server = URL(text if "://" in text else f"http://{text}")
    except ValueError:
        server = URL()
    if not server.host or server.scheme not in ("http", "https") or server.user:
        raise CredentialsError(f"the cluster {name!r} is missing, or its server is not like https://HOST:PORT")
    return server.with_query(None).with_fragment(None)


def _impersonation(user: KubeconfigEntry, target: Connection) -> list[tuple[str, str]]:
    """A flag replaces only its own key of the kubeconfig."""
    headers = [("Impersonate-Group", group) for group in target.as_groups or user.get("as-groups", ())]
    headers += [("Impersonate-Uid", user["as-uid"])] if "as-uid" in user else []
    for key, values in user.get("as-user-extra", {}).items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    if name := target.as_user or user.get("as"):
        return [("Impersonate-User", name), *headers]
    if headers:
        raise CredentialsError("as-groups, as-uid and as-user-extra need `as`")
    return []


async def _as_kubectl_would(
    user: KubeconfigEntry, cluster: KubeconfigEntry, kubectl: str
) -> tuple[KubeconfigEntry, float]:
    """The user with only the credentials that kubectl would choose, and when they expire."""
    if "exec" in user and not user.keys() & _OWN_CREDENTIALS:
        return await run_plugin(user["exec"], cluster)
    if "auth-provider" in user and not user.keys() & {"token", "tokenFile", "username"}:
        token, expiry = stored_token(user["auth-provider"], kubectl)
        return user | token, expiry
    if os.path.exists(user.get("tokenFile", "")):
        user = {key: value for key, value in user.items() if key != "token"}
    return user, math.inf


async def _log_in(cluster: KubeconfigEntry, user: KubeconfigEntry) -> tuple[Any, ssl.SSLContext]:
    """The library's `Configuration`, which has the header, and the TLS settings that go with it."""
    # Imported only now, so that the commands that need no cluster start sooner.
    from kubernetes.aio import client, config

    logging.getLogger("kubernetes").setLevel(logging.CRITICAL)
    loaders: Any = config
    login = client.Configuration()
    with _for_the_library(cluster) as cluster, _for_the_library(user) as user:
        chosen = {
            "contexts": [{"name": "chosen", "context": {"cluster": "chosen", "user": "chosen"}}],
            "clusters": [{"name": "chosen", "cluster": cluster}],
            "users": [{"name": "chosen", "user": user or {"extensions": []}}],  # It takes an empty one for damaged.
        }
        try:
            await loaders.load_kube_config_from_dict(chosen, "chosen", login)
        except loaders.ConfigException as error:
            raise CredentialsError(str(error)) from None
        return login, _tls_context(login)


@contextmanager
def _for_the_library(settings: KubeconfigEntry) -> Iterator[KubeconfigEntry]:
    """Python reads a key only from a file, so an inline one lies in a private folder until it has been read."""
    chosen = {key: value for key, value in settings.items() if key in _FOR_THE_LIBRARY}
    inline = {key.removesuffix("-data"): base64.b64decode(settings[key]) for key in settings.keys() & _INLINE_KEYS}
    if not inline:  # A Pod may have no folder to write to.
        yield chosen
        return
    with TemporaryDirectory() as folder:
        for key, pem in inline.items():
            Path(folder, key).write_bytes(pem)
        yield chosen | {key: os.path.join(folder, key) for key in inline}


def _tls_context(login: Any) -> ssl.SSLContext:
    """Verifies the chain and the name, as Go does.

    From Python 3.13 on, the default context also wants key identifiers and key usage, which the CAs of older EKS
    clusters and of MicroK8s lack.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # Any certificate in the file is trusted, whether it is a root or not.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.hostname_checks_common_name = False
    try:
        if not login.verify_ssl:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif login.ssl_ca_cert:
            context.load_verify_locations(login.ssl_ca_cert)
        else:
            context.load_default_certs()
    except ssl.SSLError:
        raise CredentialsError("the cluster's certificate authority holds no certificate in PEM") from None
    try:
        if login.cert_file:
            context.load_cert_chain(login.cert_file, login.key_file, password="")
    except ssl.SSLError:
        raise CredentialsError("the client certificate and key are not a pair in PEM") from None
    return context


def _version_of(path: str) -> object:
    """It follows links, as the kubelet replaces a mounted file by moving one."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size

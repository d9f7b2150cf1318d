"""Where the API server is and who we are to it. The only module that imports `kubernetes`."""

import base64
import logging
import math
import os
import ssl
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec.structs import replace
from yarl import URL

from webhook.kube.credential_plugin import run_plugin
from webhook.kube.kubeconfig import Cluster, Context, Selection, User, select
from webhook.kube.kubeconfig import CredentialsError as CredentialsError
from webhook.kube.proxies import proxy_for

_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


@dataclass(frozen=True)
class Target:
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


@dataclass(frozen=True)
class _Login:
    authorization: str | None = field(repr=False)
    authority_file: str | None
    certificate_file: str | None = None
    key_file: str | None = None
    verifies: bool = True


def pod_namespace() -> str | None:
    file = _ACCOUNT / "namespace"
    return file.read_text().strip() if file.is_file() else None


async def load_credentials(target: Target) -> Credentials:
    """In kubectl's order: the flag, $KUBECONFIG, ~/.kube/config, then the Pod's service account."""
    source = target.kubeconfig or os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
    paths = [source] if os.path.exists(source) else [os.path.expanduser(each) for each in source.split(os.pathsep)]
    try:
        selection = select(paths, target.context)
        if selection is None and not (target.kubeconfig or target.context) and os.getenv("KUBERNETES_SERVICE_HOST"):
            source, selection = "the Pod's service account", _in_cluster()
        if selection is not None:
            return await _credentials(selection, target)
    except (CredentialsError, OSError) as error:
        raise CredentialsError(f"cannot load credentials from {source}: {error}") from None
    raise CredentialsError(f"there is no kubeconfig at {source}: pass --kubeconfig or set KUBECONFIG")


def _in_cluster() -> Selection:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = Cluster(server, certificate_authority=str(_ACCOUNT / "ca.crt"))
    context = Context(namespace=os.environ.get("POD_NAMESPACE") or pod_namespace() or "")
    return Selection("", context, cluster, User(token_file=str(_ACCOUNT / "token")))


async def _credentials(selection: Selection, target: Target) -> Credentials:
    cluster, user = selection.cluster, selection.user
    server = _server_of(selection)
    proxy = proxy_for(server, cluster.proxy_url)
    headers = _impersonation(user, target)
    # Noted before they are read, so that a change in between is seen later.
    paths = (cluster.certificate_authority, user.token_file, user.client_certificate, user.client_key)
    files = {path: _version_of(path) for path in paths if path}
    # kubectl sends no credentials over plain HTTP, which is how `kubectl proxy` is reached.
    user, expiry = await _logged_in(user, cluster) if server.scheme == "https" else (User(), math.inf)
    login = await _login(replace(cluster, server=str(server)), user)
    if login.authorization:
        headers.append(("Authorization", login.authorization.strip()))
    elif server.scheme == "https" and not login.certificate_file:
        raise CredentialsError(f"the user {selection.context.user!r} is missing, or has no credentials that we can use")
    if not all(value.isprintable() for _, value in headers):
        raise CredentialsError("the token, or a name to impersonate, holds a line break or a control character")
    return Credentials(
        host=str(server).rstrip("/"),
        tls=_tls_context(login),
        server_name=cluster.tls_server_name if cluster.tls_server_name and server.scheme == "https" else None,
        proxy=proxy,
        headers=tuple(headers),
        context=selection.name,
        namespace=selection.context.namespace or None,
        expiry=expiry,
        files=files,
    )


def _server_of(selection: Selection) -> URL:
    cluster = selection.cluster
    has_authority = cluster.certificate_authority or cluster.certificate_authority_data
    if has_authority and cluster.insecure_skip_tls_verify:
        raise CredentialsError("a cluster cannot have both a certificate authority and insecure-skip-tls-verify")
    try:
        server = URL(cluster.server if "://" in cluster.server else f"http://{cluster.server}")
    except ValueError:
        server = URL()
    if not server.host or server.scheme not in ("http", "https") or server.user:
        raise CredentialsError(f"the server of the cluster {selection.context.cluster!r} is not like https://HOST:PORT")
    return server.with_query(None).with_fragment(None)


def _impersonation(user: User, target: Target) -> list[tuple[str, str]]:
    """A flag replaces only its own key of the kubeconfig."""
    headers = [("Impersonate-Group", group) for group in target.as_groups or user.as_groups]
    headers += [("Impersonate-Uid", user.as_uid)] if user.as_uid else []
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    if name := target.as_user or user.as_user:
        return [("Impersonate-User", name), *headers]
    if headers:
        raise CredentialsError("as-groups, as-uid and as-user-extra need `as`")
    return []


async def _logged_in(user: User, cluster: Cluster) -> tuple[User, float]:
    """The user with what a token file or a plugin supplies, and when that expires."""
    if user.token_file and (not user.token or os.path.exists(user.token_file)):
        user = replace(user, token=Path(user.token_file).read_text(errors="replace").strip() or user.token)
    plugin, user = user.plugin, replace(user, token_file="", plugin=None)
    if plugin is None or user.token or user.username or user.client_certificate or user.client_certificate_data:
        return user, math.inf
    issued = await run_plugin(plugin, cluster)
    certificate, key = (
        base64.b64encode((pem or "").encode()).decode()
        for pem in (issued.client_certificate_data, issued.client_key_data)
    )
    expiry = issued.expiration_timestamp.timestamp() if issued.expiration_timestamp else math.inf
    return User(token=issued.token or "", client_certificate_data=certificate, client_key_data=key), expiry


async def _login(cluster: Cluster, user: User) -> _Login:
    """The library turns one cluster and one user, an `auth-provider` included, into a header and certificate files."""
    is_only_a_token = user.token and not (user.auth_provider or user.client_certificate or user.client_certificate_data)
    if is_only_a_token and os.path.isfile(cluster.certificate_authority) and not cluster.certificate_authority_data:
        return _Login(f"Bearer {user.token}", cluster.certificate_authority)
    # Imported only now, as it takes 9 MiB, and a Pod's service account has no use for it.
    from kubernetes.aio import client, config

    logging.getLogger("kubernetes").setLevel(logging.CRITICAL)
    loaders: Any = config
    configuration = client.Configuration()
    document = {
        "contexts": [{"name": "one", "context": {"cluster": "one", "user": "one"}}],
        "clusters": [{"name": "one", "cluster": msgspec.to_builtins(cluster)}],
        # It takes an empty user for a damaged one.
        "users": [{"name": "one", "user": {"extensions": []} | msgspec.to_builtins(user)}],
    }
    try:
        await loaders.load_kube_config_from_dict(document, "one", configuration)
    except Exception as error:
        # It raises anything from KeyError to binascii.Error, and the text of those may quote a secret.
        is_safe = isinstance(error, loaders.ConfigException | OSError)
        raise CredentialsError(str(error) if is_safe else type(error).__name__) from None
    return _Login(
        configuration.api_key.get("BearerToken"),
        configuration.ssl_ca_cert,
        configuration.cert_file,
        configuration.key_file,
        configuration.verify_ssl,
    )


def _tls_context(login: _Login) -> ssl.SSLContext:
    """Verifies the chain and the name, as Go does.

    From Python 3.13 on, the default context also wants key identifiers and key usage, which the CAs of older EKS
    clusters and of MicroK8s lack.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # Any certificate in the file is trusted, whether it is a root or not.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.hostname_checks_common_name = False
    try:
        if not login.verifies:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif login.authority_file:
            context.load_verify_locations(login.authority_file)
        else:
            context.load_default_certs()
    except ssl.SSLError:
        raise CredentialsError("the cluster's certificate authority holds no certificate in PEM") from None
    try:
        if login.certificate_file:
            context.load_cert_chain(login.certificate_file, login.key_file, password="")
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

"""Which proxy leads to the API server, by Go's rules. Python's own know no address ranges in NO_PROXY."""

import ipaddress
import os
from contextlib import suppress

from yarl import URL

from webhook.kube.kubeconfig import CredentialsError


def proxy_for(server: URL, proxy_url: str) -> URL | None:
    """The kubeconfig's `proxy-url` always counts. Without one, the environment decides."""
    source, text = "proxy-url", proxy_url
    if not text:
        source = f"{server.scheme.upper()}_PROXY"
        text = _variable(source)
        if not text or _is_direct(server):
            return None
    # Errors leave the address out, as it may hold a password.
    try:
        proxy = URL(text if "://" in text else f"http://{text}")
    except ValueError:
        proxy = URL()
    if not proxy.host:
        raise CredentialsError(f"{source} is not a URL")
    if proxy.scheme not in ("http", "https"):
        raise CredentialsError(
            f"{source} names a {proxy.scheme} proxy, and fieldguard can use only http and https ones: "
            "run `kubectl proxy`, and use a context whose server is its address"
        )
    return proxy


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _is_direct(server: URL) -> bool:
    entries = ["127.0.0.0/8", "::1", *_variable("NO_PROXY").lower().split(",")]
    host = server.raw_host or ""
    return host == "localhost" or any(_matches(entry.strip(), host, server.port) for entry in entries)


def _matches(entry: str, host: str, port: int | None) -> bool:
    if entry == "*":
        return True
    if entry.count(":") == 1 or "]:" in entry:
        entry, _, only_port = entry.rpartition(":")
        if only_port not in ("", str(port)):
            return False
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        # `example.com` stands for itself and the names below it; `.example.com` and `*.example.com` only for those.
        suffix = entry.removeprefix("*") if entry.startswith(("*.", ".")) else f".{entry}"
        return bool(entry) and (host == entry or host.endswith(suffix))
    with suppress(ValueError):
        return address in ipaddress.ip_network(entry.strip("[]"), strict=False)
    return False

"""Proxies are chosen as kubectl chooses them."""

import asyncio
import base64
import select
import socket
import socketserver
import threading

import pytest
from yarl import URL

from webhook.kube.client import JSON, connect
from webhook.kube.credentials import Connection, CredentialsError, load_credentials
from webhook.kube.proxies import proxy_for

PASSWORD = base64.b64encode(b"me:SECRET")


@pytest.fixture
def proxy(judge):
    """It wants a password, and leads to the local API server whatever it is asked for."""

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            if PASSWORD not in self.request.recv(65536):
                self.request.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
                return
            server.tunnels += 1
            with socket.create_connection(("127.0.0.1", judge.plane.port)) as back:
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {back: self.request, self.request: back}
                while (ready := select.select(list(other), [], [], 30)[0]) and (data := ready[0].recv(65536)):
                    other[ready[0]].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.tunnels, server.address = 0, f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("host", "variables", "is_proxied"),
    [
        ("0.0.0.0", {"HTTPS_PROXY": "http://{proxy}"}, True),
        ("0.0.0.0", {"https_proxy": "{proxy}"}, True),
        ("0.0.0.0", {"HTTP_PROXY": "{proxy}"}, False),
        ("127.0.0.1", {"HTTPS_PROXY": "{proxy}"}, False),
        ("0.0.0.0", {"HTTPS_PROXY": "{proxy}", "NO_PROXY": "a, 0.0.0.0/8"}, False),
        ("0.0.0.0", {"HTTPS_PROXY": "{proxy}", "no_proxy": "0.0.0.0:{port}"}, False),
        ("0.0.0.0", {"HTTPS_PROXY": "{proxy}", "NO_PROXY": "0.0.0.0:1,127.0.0.0/8"}, True),
        ("0.0.0.0", {"HTTPS_PROXY": "{proxy}", "NO_PROXY": "*"}, False),
    ],
)
def test_the_environment(judge, proxy, monkeypatch, host, variables, is_proxied):
    """Go never proxies a loopback address. It does proxy 0.0.0.0, which leads to loopback all the same."""
    judge.write(cluster={"server": f"https://{host}:{judge.plane.port}", "tls-server-name": "127.0.0.1"})
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(proxy=f"me:SECRET@{proxy.address}", port=judge.plane.port))
    assert judge.agreed() == "admin" and proxy.tunnels == 2 * is_proxied


def test_a_look_up_goes_through_the_proxy(judge, proxy):
    async def look_up():
        async with connect(Connection()) as client:
            return await client.look_up("/api/v1/namespaces/default", JSON)

    judge.write(cluster={"proxy-url": f"http://me:SECRET@{proxy.address}"})
    assert asyncio.run(look_up())["kind"] == "Namespace" and proxy.tunnels == 1


def test_the_kubeconfigs_proxy_ignores_no_proxy_and_its_password_is_never_shown(judge, proxy, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    judge.write(cluster={"proxy-url": f"http://me:SECRET@{proxy.address}"})
    assert judge.agreed() == "admin" and proxy.tunnels == 2
    judge.write(cluster={"proxy-url": f"http://you:SECRET@{proxy.address}"})
    message = judge.refusal()
    assert f"through the proxy http://{proxy.address}: 407" in message and "SECRET" not in message


def test_a_scheme_that_we_lack_is_named(judge, proxy):
    judge.write(cluster={"proxy-url": f"socks5://me:SECRET@{proxy.address}"})
    with pytest.raises(CredentialsError, match="proxy-url names a socks5 proxy") as caught:
        asyncio.run(load_credentials(Connection()))
    assert "SECRET" not in str(caught.value)


@pytest.mark.parametrize(
    ("host", "entry", "is_direct"),
    [
        ("api.example.com", "example.com", True),
        ("example.com", "EXAMPLE.com:443", True),
        ("example.com", ".example.com", False),
        ("api.example.com", "*.example.com", True),
        ("myexample.com", "example.com", False),
        ("localhost", "", True),
        ("192.0.2.1", ".1", False),
        ("[2001:db8::1]", "2001:db8::/32", True),
        ("[2001:db8::1]", "[2001:db8::1]:443", True),
        ("[2001:db8::1]", "192.0.2.0/24,", False),
    ],
)
def test_names_in_no_proxy(monkeypatch, host, entry, is_direct):
    """By the rules of Go's httpproxy package. To ask kubectl would take a name server."""
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", entry or ",")
    assert (proxy_for(URL(f"https://{host}"), "") is None) == is_direct

"""A provider's token is read, and never refreshed."""

import base64
import json
import re
import shlex
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from webhook.kube.credentials import CredentialsError

ACCOUNT = "system:serviceaccount:default:oidc"


def token_that_expires(seconds):
    claims = json.dumps({"exp": int(time.time() + seconds), "name": "???>>>"}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.e30"


@pytest.fixture
def issuer(judge):
    """It issues a token that the API server takes, and a new refresh token with it."""
    judge.plane.api.call("POST", "/api/v1/namespaces/default/serviceaccounts", {"metadata": {"name": "oidc"}})
    token, asked = judge.plane.token_for("default", "oidc"), []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            asked.append(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            body = {"token_endpoint": f"{url}/token", "access_token": "a", "id_token": token, "refresh_token": "second"}
            self.wfile.write(f"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n{json.dumps(body)}".encode())

        do_GET = do_POST = answer

    def write(id_token, **user):
        settings = {"client-id": "x", "client-secret": "y", "idp-issuer-url": url, "refresh-token": "first"}
        settings |= {"idp-certificate-authority": str(judge.plane.ca_file), "id-token": id_token}
        return judge.write({"auth-provider": {"name": "oidc", "config": settings}} | user, file="my config")

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(judge.plane.directory / "serving.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"https://127.0.0.1:{server.server_port}"
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield SimpleNamespace(token=token, asked=asked, write=write)
        server.shutdown()


@pytest.mark.parametrize("token", [token_that_expires(-60), ""], ids=["expired", "missing"])
def test_the_printed_kubectl_command_refreshes_the_token_and_we_do_not(judge, issuer, token):
    path = issuer.write(token)
    before = path.read_bytes()
    with pytest.raises(CredentialsError, match="never refreshes") as raised:
        judge.ours(kubeconfig=str(path))
    assert issuer.asked == [] and path.read_bytes() == before
    program, *arguments = shlex.split(re.search("`(.*)`", str(raised.value))[1])
    subprocess.run([judge.plane.programs / program, *arguments], check=True, capture_output=True, timeout=120)
    assert "refresh-token: second" in path.read_text() and judge.ours(kubeconfig=str(path))["username"] == ACCOUNT


def test_a_token_that_is_about_to_expire_or_is_refused_is_not_refreshed(judge, issuer):
    with pytest.raises(Exception, match="Unauthorized"):
        judge.ours(kubeconfig=str(issuer.write(token_that_expires(200))))
    assert issuer.asked == []


def test_a_users_own_token_comes_before_the_providers(judge, issuer):
    for user, name in (({}, ACCOUNT), (judge.admin, "admin")):
        path = issuer.write(issuer.token, **user)
        assert judge.agreed(f"--kubeconfig={path}", kubeconfig=str(path)) == name


def test_the_command_of_a_provider_that_kubectl_has_dropped_is_not_run(judge):
    settings = {"cmd-path": "touch", "cmd-args": str(judge.folder / "ran")}
    judge.write({"auth-provider": {"name": "gcp", "config": settings}})
    assert "`exec` plugin" in judge.refusal() and not (judge.folder / "ran").exists()

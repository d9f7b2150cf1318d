"""etcd, kube-apiserver and kube-controller-manager on loopback. There is no kubelet, so Pods stay Pending."""

import ipaddress
import json
import os
import secrets
import socket
import ssl
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from cryptography import x509

from webhook.pki.identity import to_pem
from webhook.pki.issuing import key_to_pem, new_authority, new_identity
from webhook.sandbox import binaries
from webhook.sandbox.api import EDITORS, Api
from webhook.sandbox.binaries import SandboxError
from webhook.sandbox.processes import Process, free_port

SERVICE_RANGE = "127.0.64.0/24"
"""Every ClusterIP is then a loopback address. With any other range the API server would dial off this machine."""
_CLAIM_PORT = 8442

_EDITORS_ROLE = {
    "metadata": {"name": EDITORS},
    "rules": [
        {
            "apiGroups": ["*"],
            "resources": ["*"],
            "verbs": ["get", "list", "watch", "create", "update", "patch", "delete"],
        }
    ],
}
_EDITORS_BINDING = {
    "metadata": {"name": EDITORS},
    "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": EDITORS},
    "subjects": [{"apiGroup": "rbac.authorization.k8s.io", "kind": "Group", "name": EDITORS}],
}


class ControlPlane:
    def __init__(self, directory: Path, programs: Path, api_server_flags: Sequence[str]) -> None:
        self.directory = directory
        self.programs = programs
        self.port = free_port()
        self.ca_file = directory / "ca.crt"
        self.api_server: Process | None = None
        self._api_server_flags = api_server_flags
        self.etcd_url = f"http://127.0.0.1:{free_port()}"
        self._processes: list[Process] = []
        self._claims: dict[str, socket.socket] = {}

        now, lifetime = datetime.now(UTC), timedelta(days=365)
        authority = new_authority(now, lifetime)
        self.ca_file.write_bytes(to_pem([authority.certificate]))
        serving = new_identity(authority, x509.IPAddress(ipaddress.ip_address("127.0.0.1")), now, lifetime)
        (directory / "serving.pem").write_bytes(serving.pem)
        (directory / "accounts.key").write_bytes(key_to_pem(new_authority(now, lifetime).key))
        self.admin_token, self._controller_token = secrets.token_hex(16), secrets.token_hex(16)
        self.person_token = secrets.token_hex(16)
        (directory / "tokens.csv").write_text(
            f"{self.admin_token},admin,admin,system:masters\n{self._controller_token},system:kube-controller-manager,kcm\n"
            f"{self.person_token},person,person,{EDITORS}\n"
        )
        self.kubeconfig = self.write_kubeconfig("admin", {"token": self.admin_token})
        self.api = Api(self.port, ssl.create_default_context(cafile=self.ca_file), self.admin_token)

    def spawn(self, name: str, command: Sequence[str | Path], env: dict[str, str] | None = None) -> Process:
        """Start a process that ends with the control plane."""
        process = Process(command, self.directory / f"{name}.log", env)
        self._processes.append(process)
        return process

    def claim(self, address: str) -> bool:
        """Keep other local clusters off a Service's address, also while no server listens there."""
        if address not in self._claims:
            claim = socket.socket()
            try:
                claim.bind((address, _CLAIM_PORT))
            except OSError:
                claim.close()
                return False
            self._claims[address] = claim
        return True

    def write_kubeconfig(self, name: str, user: dict[str, Any], port: int | None = None) -> Path:
        cluster = {"server": f"https://127.0.0.1:{port or self.port}", "certificate-authority": str(self.ca_file)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": name}}],
            "current-context": "sandbox",
        }
        path = self.directory / f"{name}.kubeconfig"
        path.write_text(json.dumps(config))
        path.chmod(0o600)
        return path

    def token_for(self, namespace: str, account: str) -> str:
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        return str(self.api.call("POST", path, {"spec": {"expirationSeconds": 30 * 86400}}).ok()["status"]["token"])

    @property
    def environment(self) -> dict[str, str]:
        return {
            **os.environ,
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(self.directory / "kubectl-cache"),
            "PATH": f"{self.programs}{os.pathsep}{os.environ.get('PATH', '')}",
            "KUBERC": "off",  # The user's own defaults for kubectl could name another server.
            "NO_PROXY": "127.0.0.0/8,127.0.0.1,.svc",
        }

    def kubectl(
        self, *arguments: str | Path, stdin: str = "", check: bool = True, env: dict[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        command = [self.programs / "kubectl", *arguments]
        environment = self.environment | (env or {})
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, env=environment, timeout=120)
        if check and done.returncode:
            raise SandboxError(f"kubectl {' '.join(map(str, arguments))} failed: {done.stderr}")
        return done

    def start(self, controllers: bool) -> None:
        controller_manager = binaries.controller_manager(self.programs) if controllers else None
        peers = f"http://127.0.0.1:{free_port()}"
        flags = _flags(
            data_dir=self.directory / "etcd",
            listen_client_urls=self.etcd_url,
            advertise_client_urls=self.etcd_url,
            listen_peer_urls=peers,
            initial_advertise_peer_urls=peers,
            initial_cluster=f"default={peers}",
        )
        self.spawn("etcd", [self.programs / "etcd", *flags], {"ETCD_UNSUPPORTED_ARCH": "arm64"})
        self.start_api_server()
        rbac = "/apis/rbac.authorization.k8s.io/v1"
        self.api.call("POST", f"{rbac}/clusterroles", _EDITORS_ROLE).ok()
        self.api.call("POST", f"{rbac}/clusterrolebindings", _EDITORS_BINDING).ok()
        if controller_manager:
            flags = _flags(
                kubeconfig=self.write_kubeconfig("controllers", {"token": self._controller_token}),
                leader_elect="false",
                secure_port=0,
                use_service_account_credentials="true",
                service_account_private_key_file=self.directory / "accounts.key",
                kube_api_qps=200,
                kube_api_burst=300,
                flex_volume_plugin_dir=self.directory / "volume-plugins",
            )
            self.spawn("controllers", [controller_manager, *flags], self.environment)

    def start_api_server(self) -> None:
        flags = _flags(
            etcd_servers=self.etcd_url,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            secure_port=self.port,
            endpoint_reconciler_type="none",
            service_cluster_ip_range=SERVICE_RANGE,
            tls_cert_file=self.directory / "serving.pem",
            tls_private_key_file=self.directory / "serving.pem",
            token_auth_file=self.directory / "tokens.csv",
            authorization_mode="RBAC",
            allow_privileged="true",
            service_account_issuer="https://kubernetes.default.svc",
            service_account_key_file=self.directory / "accounts.key",
            service_account_signing_key_file=self.directory / "accounts.key",
        )
        command: list[str | Path] = [self.programs / "kube-apiserver", *flags, *self._api_server_flags]
        self.api_server = self.spawn("kube-apiserver", command, self.environment)
        self.api_server.wait_until("the API server", self._is_ready)

    def stop(self) -> None:
        for process in reversed(self._processes):
            process.kill()
        for claim in self._claims.values():
            claim.close()

    def _is_ready(self) -> bool:
        try:
            return self.api.call("GET", "/readyz").code == 200
        except OSError:
            return False


def _flags(**values: object) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items()]


@contextmanager
def control_plane(
    version: str | None = None, controllers: bool = True, api_server_flags: Sequence[str] = ()
) -> Iterator[ControlPlane]:
    programs = binaries.kubernetes(version)
    with tempfile.TemporaryDirectory(prefix="fieldguard-") as directory:
        plane = ControlPlane(Path(directory), programs, api_server_flags)
        try:
            plane.start(controllers)
            yield plane
        finally:
            plane.stop()

"""fieldguard on the local control plane: the shipped manifests, and server processes in place of its Pods."""

import http.client
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from prometheus_client.parser import text_string_to_metric_families

from webhook.kube import urls
from webhook.policy.exemptions import DEFAULT_NAMESPACE
from webhook.policy.load import POLICY_KEY, digest_of
from webhook.registration.paths import NO_SECRET, path_with_secret, secrets_in
from webhook.registration.webhooks import NAME, PROBE_NAME, SERVICE_PORT
from webhook.sandbox.api import Api, Reply
from webhook.sandbox.binaries import SandboxError
from webhook.sandbox.control_plane import ControlPlane
from webhook.sandbox.processes import Process, free_port, is_free, wait_for
from webhook.state.followers import ACCOUNT

_IN_WHEEL = Path(__file__).with_name("manifests")
MANIFESTS = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[2] / "manifests"
CONFIG_MAPS = urls.config_maps(DEFAULT_NAMESPACE)
FIELDGUARD = (sys.executable, "-P", "-m", "webhook")


class Replica:
    def __init__(self, process: Process, api: Api, host: str, port: int, http_port: int) -> None:
        self._api = api
        self.process = process
        self.host = host
        self.port = port
        self.http_port = http_port

    def fetch(self, path: str) -> tuple[int, str]:
        """The status is 0 if nothing listens."""
        connection = http.client.HTTPConnection(self.host, self.http_port, timeout=10)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        except OSError:
            return 0, ""
        finally:
            connection.close()

    def path(self, target: str = "/mutate") -> str:
        """The target with the secret that is registered now, for posting a review as the API server would."""
        path, mark, query = target.partition("?")
        secret = min(secrets_in(self._api.get(f"{urls.WEBHOOK_CONFIGURATIONS}/{NAME}")), default=NO_SECRET)
        return path_with_secret(path, secret) + mark + query

    def wait_ready(self) -> "Replica":
        self.process.wait_until("fieldguard to be ready", lambda: self.fetch("/readyz")[0] == 200)
        return self

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the series with these labels."""
        families = list(text_string_to_metric_families(self.fetch("/metrics")[1]))
        if families and not any(name.startswith(family.name) for family in families):
            raise SandboxError(f"no metric {name} is exported")
        samples = (sample for family in families for sample in family.samples)
        return sum(
            sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items()
        )

    def logged(self, **wanted: Any) -> list[dict[str, Any]]:
        lines = self.process.log.read_text().split("\n")[:-1]
        records = (json.loads(line) for line in lines if line.startswith("{"))
        return [record for record in records if all(record.get(key) == value for key, value in wanted.items())]


class Installation:
    def __init__(self, plane: ControlPlane, manifests: Path = MANIFESTS) -> None:
        self.plane = plane
        service = f"/api/v1/namespaces/{DEFAULT_NAMESPACE}/services/{NAME}"
        for _ in range(5):
            plane.kubectl("apply", "-k", manifests)
            self.address: str = plane.api.get(service)["spec"]["clusterIP"]
            if plane.claim(self.address) and is_free(self.address, SERVICE_PORT):
                break
            plane.api.call("DELETE", service)  # Another local cluster drew the same address.
        self.kubeconfig = plane.write_kubeconfig(NAME, {"token": plane.token_for(DEFAULT_NAMESPACE, NAME)})
        self._follower_kubeconfig: Path | None = None

    def start_replica(
        self,
        *flags: str | Path,
        port: int = SERVICE_PORT,
        kubeconfig: Path | None = None,
        command: Sequence[str] = FIELDGUARD,
    ) -> Replica:
        """On the Service's own address, so that the API server finds it and its certificate's name is checked."""
        http_port = free_port()
        where = ["--host", self.address, "--port", str(port), "--http-port", str(http_port)]
        serve = [
            *command,
            "serve",
            "--kubeconfig",
            str(kubeconfig or self.kubeconfig),
            "--namespace",
            DEFAULT_NAMESPACE,
        ]
        process = self.plane.spawn(f"fieldguard-{http_port}", [*serve, *where, *flags], self.plane.environment)
        return Replica(process, self.plane.api, self.address, port, http_port)

    def start_follower(self, kubeconfig: Path | None = None, command: Sequence[str] = FIELDGUARD) -> Replica:
        """Under the account and the rights of its component."""
        component = MANIFESTS / "components" / "follower"
        if self._follower_kubeconfig is None:
            self.plane.kubectl("apply", "-f", component / "rbac.yaml", "-f", component / "flow-control.yaml")
            token = self.plane.token_for(DEFAULT_NAMESPACE, ACCOUNT)
            self._follower_kubeconfig = self.plane.write_kubeconfig(ACCOUNT, {"token": token})
        http_port = free_port()
        flags = ["--kubeconfig", str(kubeconfig or self._follower_kubeconfig), "--namespace", DEFAULT_NAMESPACE]
        flags += ["--host", "127.0.0.1", "--http-port", str(http_port)]
        process = self.plane.spawn(f"follower-{http_port}", [*command, "follow", *flags], self.plane.environment)
        return Replica(process, self.plane.api, "127.0.0.1", 0, http_port)

    def write_policy(self, text: str) -> Reply:
        config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": NAME}, "data": {POLICY_KEY: text}}
        path = f"{CONFIG_MAPS}/{NAME}"
        return self.plane.api.call("PATCH", path, config_map, patch="apply", fieldManager="sandbox", force="true")

    def set_policy(self, text: str) -> None:
        self.write_policy(text).ok()
        self.wait_for_policy(text)

    def wait_for_policy(self, text: str) -> None:
        """Until the API server calls with this policy's registration, and the server answers by it."""
        digest = digest_of(text)
        wait_for("the policy to be live", lambda: self.probe() == {"serving": digest, "registered": digest})

    def probe(self) -> dict[str, str] | None:
        reply = self.plane.api.call("POST", CONFIG_MAPS, {"metadata": {"name": PROBE_NAME}}, dryRun="All")
        answer: dict[str, str] | None = reply.ok().get("data")
        return answer

"""Installing on a control plane that tests share, and standing in for the kubelet."""

import base64
import itertools

from tests.support.lab import Thing, assert_denied, policy_text, rule
from tests.support.objects import config_map
from webhook.kube import urls
from webhook.policy.exemptions import DEFAULT_NAMESPACE
from webhook.policy.load import digest_of
from webhook.registration.webhooks import PROBE_NAME, SERVICE_PORT
from webhook.sandbox.installation import FIELDGUARD, MANIFESTS, Installation, Replica
from webhook.sandbox.processes import free_port, is_free, wait_for
from webhook.state.registration import PATH as REGISTRATION

POLICY = policy_text(rule())

_numbers = itertools.count(1)


class Installs:
    def __init__(self, plane):
        self.plane = plane
        self.api = plane.api
        self._replicas = []

    def apply(self, manifests=MANIFESTS):
        return Installation(self.plane, manifests)

    def watch(self, replica):
        """Wait until it is ready. It ends with the test."""
        self._replicas.append(replica)
        return replica.wait_ready()

    def pod_spec(self, namespace=DEFAULT_NAMESPACE):
        return self.api.get(f"/apis/apps/v1/namespaces/{namespace}/deployments/fieldguard")["spec"]["template"]["spec"]

    def free_address(self, namespace):
        """The Service's. It draws again while another local cluster's server has the same."""
        services = f"/api/v1/namespaces/{namespace}/services"
        service = self.api.get(f"{services}/fieldguard")
        for _ in range(5):
            address = service["spec"]["clusterIP"]
            if self.plane.claim(address) and is_free(address, SERVICE_PORT):
                break
            self.api.call("DELETE", f"{services}/fieldguard").ok()
            del service["metadata"]["resourceVersion"], service["spec"]["clusterIP"], service["spec"]["clusterIPs"]
            service = self.api.call("POST", services, service).ok()
        return service["spec"]["clusterIP"]

    def run_pod(self, root, namespace=DEFAULT_NAMESPACE):
        """A server with the stored Deployment's account, arguments and volumes, which are written under `root`."""
        pod = self.pod_spec(namespace)
        [container] = pod["containers"]
        volumes = {volume["name"]: volume for volume in pod.get("volumes", [])}
        for mount in container.get("volumeMounts", []):
            folder = root / mount["mountPath"].lstrip("/")
            folder.mkdir(parents=True)
            for name, contents in self._files_of(volumes[mount["name"]], namespace).items():
                (folder / name).write_bytes(contents)
        arguments = [argument.replace("=/", f"={root}/") for argument in container["args"]]

        host, http_port = self.free_address(namespace), free_port()
        token = self.plane.token_for(namespace, pod["serviceAccountName"])
        arguments += ["--kubeconfig", self.plane.write_kubeconfig(f"pod-{http_port}", {"token": token})]
        arguments += ["--namespace", namespace, "--host", host, "--http-port", str(http_port)]
        process = self.plane.spawn(f"pod-{http_port}", [*FIELDGUARD, *arguments], self.plane.environment)
        return self.watch(Replica(process, self.api, host, SERVICE_PORT, http_port))

    def wait_for_policy(self, text, namespace=DEFAULT_NAMESPACE):
        def answer():
            probe = {"metadata": {"name": PROBE_NAME}}
            return self.api.call("POST", urls.config_maps(namespace), probe, dryRun="All").ok().get("data")

        wait_for("the policy to be live", lambda: answer() == dict.fromkeys(["serving", "registered"], digest_of(text)))

    def owned(self):
        thing = Thing(self.api, config_map(f"owned-{next(_numbers)}"), "default")
        thing.apply().ok()
        return thing

    def assert_theft_denied(self):
        thing = self.owned()
        assert_denied(thing.patch({"data": {"a": "stolen"}}), ".data.a")
        assert thing.get()["data"]["a"] == "1"

    def stop_servers(self):
        for replica in self._replicas:
            replica.process.kill()

    def reset(self):
        self.stop_servers()
        self.api.call("DELETE", REGISTRATION)
        for resource in ("configmaps", "secrets"):
            self.api.call("DELETE", f"/api/v1/namespaces/{DEFAULT_NAMESPACE}/{resource}")

    def _files_of(self, volume, namespace):
        if "secret" in volume:
            data = self.api.get(f"/api/v1/namespaces/{namespace}/secrets/{volume['secret']['secretName']}")["data"]
            return {name: base64.b64decode(value) for name, value in data.items()}
        data = self.api.get(f"{urls.config_maps(namespace)}/{volume['configMap']['name']}")["data"]
        return {name: value.encode() for name, value in data.items()}

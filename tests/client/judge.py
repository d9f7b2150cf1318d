"""Asks the real API server who we are, once through kubectl and once through our client, with one kubeconfig."""

import asyncio
import json
import subprocess
from contextlib import contextmanager

from tests.client import certificates
from webhook.kube.client import ClusterError, connect
from webhook.kube.credentials import Connection, CredentialsError
from webhook.sandbox.control_plane import control_plane

REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
REVIEW = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}


async def user_of(client):
    return (await client.send("POST", REVIEWS, REVIEW))["status"]["userInfo"]


class Judge:
    def __init__(self, plane, chains, clients):
        self.plane = plane
        self.chains = chains
        self.clients = clients
        self.folder = None
        self.admin = {"token": plane.admin_token}
        self.server = f"https://127.0.0.1:{plane.port}"

    def write(self, user=None, cluster=None, *, file="config", name="one", current="one", namespace=None):
        cluster = {"server": self.server, "certificate-authority": str(self.plane.ca_file)} | (cluster or {})
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": self.admin if user is None else user}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": namespace}}],
            "current-context": current,
        }
        path = self.folder / file
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(config))
        return path

    def kubectl(self, *flags):
        """The user, or None if kubectl fails."""
        command = [self.plane.programs / "kubectl", "create", "--raw", REVIEWS, "-f", "-", *flags]
        done = subprocess.run(command, input=json.dumps(REVIEW), capture_output=True, text=True, timeout=120)
        return None if done.returncode else json.loads(done.stdout)["status"]["userInfo"]

    def ours(self, **target):
        async def ask():
            async with connect(Connection(**target)) as client:
                return await user_of(client)

        return asyncio.run(ask())

    def agreed(self, *flags, **target):
        """The name of the user that both are."""
        user = self.ours(**target)
        assert user == self.kubectl(*flags)
        return user["username"]

    def refusal(self, *flags, **target):
        """Our message, where both fail."""
        assert self.kubectl(*flags) is None
        try:
            user = self.ours(**target)
        except (CredentialsError, ClusterError) as error:
            return str(error)
        raise AssertionError(f"we went on, as {user}")


@contextmanager
def running_judge(folder):
    chains, clients = certificates.chains(), certificates.issue("clients", None, certificates.IS_CA)
    (folder / "clients").write_text(clients.pem)
    flags = [f"--client-ca-file={folder}/clients"]
    for name, (_, shown) in chains.items():
        (folder / name).write_text(shown.pem + shown.key_pem)
        flags.append(f"--tls-sni-cert-key={folder / name},{folder / name}:{name}")
    with control_plane(controllers=False, api_server_flags=flags) as plane:
        yield Judge(plane, chains, clients)

"""Each tool as a plain process, under the service account and the RBAC of its own install."""

import json
import secrets
from contextlib import chdir
from datetime import UTC, datetime, timedelta

from cryptography import x509

from tests.tools.rig.objects import make, read_yaml, url_of
from tests.tools.rig.supply import redis, supplied
from webhook.pki.identity import to_pem
from webhook.pki.issuing import new_authority, new_identity
from webhook.sandbox import binaries
from webhook.sandbox.processes import free_port, is_free

GATEWAY_PLUGIN = "argoproj-labs/gatewayAPI"

# No workloads, as there is no kubelet; and no webhook or APIService, as nothing would answer for it.
_INSTALLED = {"CustomResourceDefinition", "ConfigMap", "Secret", "ServiceAccount"}
_INSTALLED |= {"Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"}


def install(rig, file, namespace, without=()):
    """`without` names CRDs that the tests do not need. Large ones cost the API server seconds."""
    rig.create(make("v1", "Namespace", namespace))
    for manifest in read_yaml(supplied(file)):
        if manifest["kind"] in _INSTALLED and manifest["metadata"]["name"] not in without:
            rig.create(manifest, manifest["metadata"].get("namespace", namespace))


def run(rig, program, account, flags, port, env=None, name=None):
    """Starts the program, and waits until it listens on `port`. A Go program's file name becomes its manager's name."""
    name = name or program.name
    home = rig.plane.directory / f"{name}-home"
    home.mkdir()
    environment = {"HOME": str(home), "TMPDIR": str(home), **(env or {})}
    if account:
        token = rig.plane.token_for(*account)
        environment["KUBECONFIG"] = str(rig.plane.write_kubeconfig(name, {"token": token}))
    process = rig.plane.spawn(name, [program, *flags], environment)
    process.wait_until(name, lambda: not is_free("127.0.0.1", port), 180)
    rig.processes[name] = process


def flux(rig):
    install(rig, "flux-install.yaml", "flux-system")
    storage = rig.plane.directory / "artifacts"
    storage.mkdir()
    address = f"127.0.0.1:{free_port()}"
    for name, flags in {
        "source-controller": [
            f"--storage-path={storage}",
            f"--storage-addr={address}",
            f"--storage-adv-addr={address}",
        ],
        "kustomize-controller": ["--requeue-dependency=1s"],
        "helm-controller": ["--requeue-dependency=1s"],
    }.items():
        account = make("v1", "ServiceAccount", name, "flux-system")
        if rig.api.call("GET", url_of(account)).code == 404:
            rig.create(account)
        port = free_port()
        flags += [f"--health-addr=127.0.0.1:{port}", "--metrics-addr=0", "--kube-api-qps=1000", "--max-retry-delay=5s"]
        run(rig, supplied(name), ("flux-system", name), flags, port, {"RUNTIME_NAMESPACE": "flux-system"})


def argocd(rig):
    install(rig, "argocd-core-install.yaml", "argocd")
    key = {"stringData": {"server.secretkey": secrets.token_hex(16)}}
    rig.patch("/api/v1/namespaces/argocd/secrets/argocd-secret", key)
    rig.create(project("default"))

    folder = rig.plane.directory / "argocd"
    folder.mkdir()
    for name in ("argocd-repo-server", "argocd-application-controller", "argocd-applicationset-controller"):
        (folder / name).symlink_to(supplied("argocd"))
    (folder / "git-verify-wrapper.sh").symlink_to(supplied("git-verify-wrapper.sh"))
    (folder / "helm").symlink_to(binaries.helm(4))
    env = {
        "PATH": f"{folder}:{rig.plane.environment['PATH']}",
        "ARGOCD_FAKE_IN_CLUSTER": "true",
        "ARGOCD_GPG_ENABLED": "false",
        "ARGOCD_ASK_PASS_SOCK": str(folder / "ask-pass.sock"),
        "ARGOCD_K8S_CLIENT_QPS": "1000",
    }
    cache, repo, metrics = free_port(), free_port(), free_port()
    run(rig, redis(), None, ["--bind", "127.0.0.1", "--port", str(cache), "--save", "", "--dir", folder], cache)
    shared = [f"--redis=127.0.0.1:{cache}", "--loglevel=warn"]
    flags = ["--address=127.0.0.1", f"--port={repo}", "--metrics-address=127.0.0.1", f"--metrics-port={free_port()}"]
    run(rig, folder / "argocd-repo-server", None, [*shared, *flags, "--disable-tls", "--client-ca-path="], repo, env)
    flags = [f"--repo-server=127.0.0.1:{repo}", "--repo-server-plaintext", f"--metrics-port={metrics}"]
    flags += ["--namespace=argocd", "--repo-server-timeout-seconds=600", "--app-resync=0"]
    name = "argocd-application-controller"
    run(rig, folder / name, ("argocd", name), [*shared, *flags], metrics, env)


def applicationsets(rig):
    rig.need("argocd")
    name, port = "argocd-applicationset-controller", free_port()
    flags = [f"--probe-addr=127.0.0.1:{port}", "--metrics-addr=0", f"--webhook-addr=127.0.0.1:{free_port()}"]
    flags += ["--namespace=argocd", "--enable-scm-providers=false", "--argocd-repo-server=127.0.0.1:1"]
    run(rig, rig.plane.directory / "argocd" / name, ("argocd", name), [*flags, "--repo-server-plaintext"], port)


def project(name, **spec):
    anywhere = {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]}
    anywhere["clusterResourceWhitelist"] = [{"group": "*", "kind": "*"}]
    return make("argoproj.io/v1alpha1", "AppProject", name, "argocd", spec=anywhere | spec)


def rollouts(rig):
    install(rig, "rollouts-install.yaml", "argo-rollouts")
    install(rig, "httproutes.yaml", "gateways")
    plugins = [{"name": GATEWAY_PLUGIN, "location": f"file://{supplied('gatewayapi-plugin')}"}]
    settings = "/api/v1/namespaces/argo-rollouts/configmaps/argo-rollouts-config"
    rig.patch(settings, {"data": {"trafficRouterPlugins": json.dumps(plugins)}})
    # The plugin's instructions ask for this right.
    rig.plane.kubectl("create", "clusterrole", "routes", "--verb=get,list,update,patch", "--resource=httproutes")
    granted = ("--clusterrole=routes", "--serviceaccount=argo-rollouts:argo-rollouts")
    rig.plane.kubectl("create", "clusterrolebinding", "routes", *granted)
    port = free_port()
    flags = ["--leader-elect=false", f"--healthzPort={port}", f"--metricsport={free_port()}"]
    account = ("argo-rollouts", "argo-rollouts")
    program = supplied("rollouts-controller")
    with chdir(rig.plane.directory):  # It copies its plugins into its working directory.
        run(rig, program, account, flags, port, {"POD_NAMESPACE": "argo-rollouts"})


def keda(rig):
    install(rig, "keda-install.yaml", "keda")
    folder = rig.plane.directory / "keda-certificates"
    folder.mkdir()
    now, lifetime = datetime.now(UTC), timedelta(days=1)
    authority = new_authority(now, lifetime)
    (folder / "ca.crt").write_bytes(to_pem([authority.certificate]))
    identity = new_identity(authority, x509.DNSName("localhost"), now, lifetime)
    for name in ("tls.crt", "tls.key"):
        (folder / name).write_bytes(identity.pem)
    port = free_port()
    flags = [f"--cert-dir={folder}", f"--health-probe-bind-address=127.0.0.1:{port}"]
    flags += ["--enable-prometheus-metrics=false", f"--metrics-service-bind-address=127.0.0.1:{free_port()}"]
    env = {"KEDA_CLUSTER_OBJECT_NAMESPACE": "keda", "POD_NAMESPACE": "keda", "WATCH_NAMESPACE": ""}
    run(rig, supplied("keda"), ("keda", "keda-operator"), flags, port, env)


STARTERS = {"flux": flux, "argocd": argocd, "applicationsets": applicationsets, "rollouts": rollouts, "keda": keda}

"""The files that the maintainer supplies, and the network namespace that they run in."""

import os
import shutil
from pathlib import Path

from webhook.sandbox import binaries, isolation
from webhook.sandbox.binaries import SandboxError

FILES = {
    "flux": ("source-controller", "kustomize-controller", "helm-controller", "flux-install.yaml"),
    "argocd": ("argocd", "git-verify-wrapper.sh", "argocd-core-install.yaml"),
    "applicationsets": (),
    "rollouts": ("rollouts-controller", "rollouts-install.yaml", "gatewayapi-plugin", "httproutes.yaml"),
    "keda": ("keda", "keda-install.yaml"),
    "flink": ("flink", "flink-install.yaml", "java"),
    "strimzi": ("strimzi", "strimzi-install.yaml", "java"),
    "strimzi-no-apply": ("strimzi", "strimzi-install.yaml", "java"),
    "dask": ("dask/bin/kopf", "dask-install.yaml"),
    "cert-manager": ("cert-manager-controller", "cert-manager-install.yaml"),
    "rabbitmq": ("rabbitmq/manager", "rabbitmq-install.yaml"),
    "prometheus": ("prometheus/operator", "prometheus-operator-install.yaml"),
    "cnpg": ("cnpg/manager", "cnpg-install.yaml"),
    "reports": ("policyreport-crds.yaml", "openreports-crds.yaml"),
    "kubelet": (),
}


def supplied(name):
    if not os.environ.get("FIELDGUARD_TOOLS"):
        raise SandboxError("name the folder of tools: make test-tools TOOLS=DIR (see docs/tools-test.md)")
    return Path(os.environ["FIELDGUARD_TOOLS"]).absolute() / name


def require(tools):
    missing = [str(supplied(name)) for tool in tools for name in FILES[tool] if not supplied(name).exists()]
    missing += [] if shutil.which("git") else ["git on PATH"]
    if missing:
        raise SandboxError(f"missing: {', '.join(missing)} (see docs/tools-test.md)")


def redis():
    return binaries.installed("redis", ["redis-server"]) / "redis-server"


def isolate():
    """Start this command again with only loopback, as Argo CD and Argo Rollouts listen on every address."""
    # Nothing can be downloaded afterwards.
    binaries.kubernetes(), binaries.helm(3), binaries.helm(4), redis()
    isolation.isolate()

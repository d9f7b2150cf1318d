"""The files that the maintainer supplies, and the network namespace that they run in."""

import fcntl
import os
import shutil
import socket
import struct
import sys
from pathlib import Path

from webhook.sandbox import binaries
from webhook.sandbox.binaries import SandboxError

FILES = {
    "flux": ("source-controller", "kustomize-controller", "helm-controller", "flux-install.yaml"),
    "argocd": ("argocd", "git-verify-wrapper.sh", "argocd-core-install.yaml"),
    "rollouts": ("rollouts-controller", "rollouts-install.yaml"),
    "keda": ("keda", "keda-install.yaml"),
}

_INSIDE = "FIELDGUARD_TOOLS_ISOLATED"
_GET_FLAGS, _SET_FLAGS, _UP = 0x8913, 0x8914, 1
_REQUEST = struct.Struct("16sH22x")


def supplied(name):
    if not os.environ.get("FIELDGUARD_TOOLS"):
        raise SandboxError("name the folder of tools: make test-tools TOOLS=DIR (see docs/tools-test.md)")
    return Path(os.environ["FIELDGUARD_TOOLS"]).absolute() / name


def require(tools):
    missing = [str(supplied(name)) for tool in tools for name in FILES[tool] if not supplied(name).is_file()]
    missing += [f"{name} on PATH" for name in ("git", "unshare") if not shutil.which(name)]
    if missing:
        raise SandboxError(f"missing: {', '.join(missing)} (see docs/tools-test.md)")


def redis():
    return binaries.installed("redis", ["redis-server"]) / "redis-server"


def isolate():
    """Start this command again with only loopback, as Argo CD and Argo Rollouts listen on every address."""
    if os.environ.get(_INSIDE):
        with socket.socket() as handle:
            fcntl.ioctl(handle, _SET_FLAGS, _REQUEST.pack(b"lo", _flags("lo") | _UP))
        return
    # Nothing can be downloaded afterwards.
    binaries.kubernetes(), binaries.helm(3), binaries.helm(4), redis()
    environment = {key: value for key, value in os.environ.items() if not key.lower().endswith("_proxy")}
    unshare = ["unshare", "-n" if os.geteuid() == 0 else "-rn"]
    os.execvpe("unshare", [*unshare, sys.executable, *sys.orig_argv[1:]], environment | {_INSIDE: "1"})


def require_isolation():
    if others := [name for _, name in socket.if_nameindex() if name != "lo" and _flags(name) & _UP]:
        raise SandboxError(f"the tools would listen on {', '.join(others)}: run them through `make test-tools`")


def _flags(interface):
    with socket.socket() as handle:
        return _REQUEST.unpack(fcntl.ioctl(handle, _GET_FLAGS, _REQUEST.pack(interface.encode(), 0)))[1]

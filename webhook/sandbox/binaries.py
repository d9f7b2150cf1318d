"""The control plane's programs: those in KUBEBUILDER_ASSETS, or conda-forge's, installed once into the user's cache."""

import asyncio
import os
import re
import subprocess
import sys
from pathlib import Path

DEFAULT_KUBERNETES = "1.34"
ASSETS = "KUBEBUILDER_ASSETS"
PROGRAMS = ("etcd", "kube-apiserver", "kubectl")
CONTROLLER_MANAGER = "kube-controller-manager"

_OR_ASSETS = f"set {ASSETS} to a folder with {', '.join(PROGRAMS)}"


class SandboxError(Exception):
    pass


def kubernetes(version: str | None = None) -> Path:
    """The folder with etcd, kube-apiserver and kubectl. A version that is asked for wins over KUBEBUILDER_ASSETS."""
    if sys.platform != "linux":
        # Elsewhere 127.0.0.1 is the only loopback address, and the webhook needs its Service's.
        raise SandboxError("the local cluster needs Linux: run this in a Linux container or virtual machine")
    if not version and (folder := os.environ.get(ASSETS)):
        if missing := [name for name in PROGRAMS if not os.access(Path(folder, name), os.X_OK)]:
            raise SandboxError(f"{folder} has no {missing[0]} that can be run: {_OR_ASSETS}, or unset it")
        return Path(folder).absolute()
    try:
        return _downloaded(version or os.environ.get("FIELDGUARD_KUBERNETES") or DEFAULT_KUBERNETES)
    except SandboxError as error:
        raise SandboxError(f"{error}; or {_OR_ASSETS}") from None


def controller_manager(programs: Path) -> Path:
    """KUBEBUILDER_ASSETS seldom holds one. A downloaded one then serves, and must not be newer than the API server."""
    if (programs / CONTROLLER_MANAGER).exists():
        return programs / CONTROLLER_MANAGER
    said = subprocess.run([programs / "kube-apiserver", "--version"], capture_output=True, text=True).stdout
    versions = [*re.findall(r"\bv(\d+\.\d+)", said), DEFAULT_KUBERNETES]
    try:
        return _downloaded(min(versions, key=lambda each: list(map(int, each.split("."))))) / CONTROLLER_MANAGER
    except SandboxError as error:
        raise SandboxError(f"this needs {CONTROLLER_MANAGER}: put one in {programs}, since {error}") from None


def _downloaded(version: str) -> Path:
    if not re.fullmatch(r"\d+\.\d+(\.\d+)?", version):
        raise SandboxError(f"{version!r} is not a Kubernetes version, such as {DEFAULT_KUBERNETES}")
    return installed(
        f"kubernetes-{version}", [f"kubernetes-server {version}.*", f"kubernetes-client {version}.*", "etcd"]
    )


def helm(major: int) -> Path:
    return installed(f"helm-{major}", [f"kubernetes-helm {major}.*"]) / "helm"


def installed(name: str, specs: list[str]) -> Path:
    import fcntl  # Windows has none, and `fieldguard --help` imports this module.

    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fieldguard"
    prefix = cache / name
    finished = prefix / ".finished"
    cache.mkdir(parents=True, exist_ok=True)
    with open(cache / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            asyncio.run(_install(specs, prefix))
            finished.touch()
    return prefix / "bin"


async def _install(specs: list[str], prefix: Path) -> None:
    try:
        import rattler
    except ImportError:
        raise SandboxError("the local cluster needs the demo extra: in a clone, pip install '.[demo]'") from None
    try:
        records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
        print(f"Installing {prefix.name} from conda-forge into {prefix} (once)", file=sys.stderr)
        await rattler.install(records, prefix, show_progress=True)
    except Exception as error:  # Its exceptions share no base class.
        why = " ".join(str(error).split())[:300]
        raise SandboxError(
            f"cannot install {', '.join(specs)} from conda-forge ({why}): check the version and the network"
        ) from None

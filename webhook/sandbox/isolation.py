"""A network namespace with only loopback, for other projects' programs that listen on every address."""

import fcntl
import os
import shutil
import socket
import struct
import sys

from webhook.sandbox.binaries import SandboxError

_INSIDE = "FIELDGUARD_ISOLATED"
_GET_FLAGS, _SET_FLAGS, _UP = 0x8913, 0x8914, 1
_REQUEST = struct.Struct("16sH22x")


def isolate() -> None:
    """Starts this command again inside one. Nothing can be downloaded afterwards."""
    if os.environ.get(_INSIDE):
        with socket.socket() as handle:
            fcntl.ioctl(handle, _SET_FLAGS, _REQUEST.pack(b"lo", _flags("lo") | _UP))
        return
    if not shutil.which("unshare"):
        raise SandboxError("missing: unshare on PATH")
    environment = {key: value for key, value in os.environ.items() if not key.lower().endswith("_proxy")}
    unshare = ["unshare", "-n" if os.geteuid() == 0 else "-rn"]
    os.execvpe("unshare", [*unshare, sys.executable, *sys.orig_argv[1:]], environment | {_INSIDE: "1"})


def require_isolation() -> None:
    if others := [name for _, name in socket.if_nameindex() if name != "lo" and _flags(name) & _UP]:
        raise SandboxError(f"the tools would listen on {', '.join(others)}: run them through make")


def _flags(interface: str) -> int:
    with socket.socket() as handle:
        return int(_REQUEST.unpack(fcntl.ioctl(handle, _GET_FLAGS, _REQUEST.pack(interface.encode(), 0)))[1])

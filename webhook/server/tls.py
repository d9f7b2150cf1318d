"""The listener's TLS context, whose certificate changes in place, and the files of `--tls-dir`."""

import os
import ssl
import sys
import tempfile
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from webhook.pki.identity import BadCertificate, ServingIdentity, read_identity


def server_context(client_ca: Path | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    if client_ca is not None:
        try:
            context.load_verify_locations(client_ca)
        except OSError as error:
            raise BadCertificate(f"cannot read a CA certificate from {client_ca}: {error.strerror}") from None
        context.verify_mode = ssl.CERT_REQUIRED
    return context


def serve_identity(context: ssl.SSLContext, identity: ServingIdentity) -> None:
    """Use this certificate for new connections. OpenSSL reads only files, so the key goes through a file in memory."""
    if sys.platform == "linux" and os.path.isdir("/proc/self/fd"):
        with open(_file_in_memory(), "wb", buffering=0) as memory:
            memory.write(identity.pem)
            context.load_cert_chain(f"/proc/self/fd/{memory.fileno()}")
    else:
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(identity.pem)
            context.load_cert_chain(file.name)


def _file_in_memory() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("fieldguard-tls")
    import ctypes  # Some builds of Python lack the call that their C library has.

    return int(ctypes.CDLL(None).memfd_create(b"fieldguard-tls", 0))


class TlsDirectory:
    """`tls.crt`, `tls.key` and, if it is there, `ca.crt`. Files that do not belong together are ignored."""

    def __init__(self, directory: Path, on_problem: Callable[[str], None]) -> None:
        self._directory = directory
        self._on_problem = on_problem
        self._read: tuple[bytes, ...] = ()
        self._identity: ServingIdentity | None = None

    def identity(self, _now: datetime) -> ServingIdentity | None:
        files = tuple(map(self._contents, ("tls.crt", "tls.key", "ca.crt")))
        if files != self._read:
            self._read = files
            try:
                identity = read_identity(*files)
                # A failed load would leave the live context half changed.
                serve_identity(server_context(None), identity)
                self._identity = identity
            except (BadCertificate, ssl.SSLError) as error:
                self._on_problem(f"{self._directory}: {error}")
        return self._identity

    def _contents(self, name: str) -> bytes:
        try:
            return (self._directory / name).read_bytes()
        except OSError:
            return b""

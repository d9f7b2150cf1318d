from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from webhook.kube.credentials import Connection


@dataclass(frozen=True)
class Options:
    target: Connection
    namespace: str
    host: str | None
    port: int
    http_port: int
    tls_dir: Path | None
    client_ca: Path | None
    ca_lifetime: timedelta
    certificate_lifetime: timedelta
    shutdown_delay: timedelta

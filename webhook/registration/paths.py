"""The paths at which the API server calls us: `/mutate/SECRET/JOB/JOB...` and `/policy/SECRET/DIGEST`.

Only those who may read the registration know the secret. Releases that had none pass over its place in the path, so
they can run beside this one.
"""

import re
from collections.abc import Sequence
from typing import Any

from webhook.admission.verdict import ALL_JOBS, Job

Webhook = dict[str, Any]

SECRET_PREFIX = "secret-"
NO_SECRET = ""

_PATH = re.compile(rf"(/?[^/]*)(?:/({SECRET_PREFIX}[^/]*))?(.*)", re.DOTALL)
_SECRET = re.compile(rf"{SECRET_PREFIX}(?:key|[0-9]+)-[0-9a-f]{{32}}")


def split_path(path: str) -> tuple[str, str, str]:
    """The route, such as `/mutate`, the secret, and the rest."""
    parts = _PATH.fullmatch(path)
    assert parts is not None
    return parts[1], parts[2] or NO_SECRET, parts[3]


def path_with_secret(path: str, secret: str) -> str:
    route, _, rest = split_path(path)
    return f"{route}/{secret}{rest}" if secret else route + rest


def jobs_of(rest: str) -> frozenset[Job]:
    """The jobs that the rest of a path names. Words from a newer release are passed over."""
    words = rest.strip("/").split("/")
    return frozenset(job for job in Job if job.value in words) if any(words) else ALL_JOBS


def with_secret(webhooks: Sequence[Webhook], secret: str) -> list[Webhook]:
    def changed(config: dict[str, Any]) -> dict[str, Any]:
        return config | {"service": config["service"] | {"path": path_with_secret(config["service"]["path"], secret)}}

    return [hook | {"clientConfig": changed(hook["clientConfig"])} for hook in webhooks]


def secrets_in(configuration: dict[str, Any] | None) -> set[str]:
    """It holds `NO_SECRET` if an older release wrote the webhooks."""
    services = (hook["clientConfig"].get("service") for hook in (configuration or {}).get("webhooks") or ())
    return {split_path(service["path"])[1] for service in services if service and "path" in service}


def hide_secrets(text: str) -> str:
    """For text that may quote the registration, as the API server's error for a failed call does."""
    return _SECRET.sub(f"{SECRET_PREFIX}hidden", text)

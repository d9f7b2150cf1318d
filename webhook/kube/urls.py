"""API paths. Names come from objects that anyone can write, so each must stay one segment."""

from functools import lru_cache
from urllib.parse import quote


class BadName(ValueError):
    """No object can have this name."""


def _segment(name: str) -> str:
    # The API server decodes %2F before it routes, so quoting alone would not hold a slash in.
    if name in ("", ".", "..") or "/" in name or "%" in name or len(name) > 1024:
        raise BadName(f"{name[:100]!r} is not a name")
    return quote(name, safe="")


def group_path(group: str, version: str = "") -> str:
    root = f"/apis/{_segment(group)}" if group else "/api"
    return f"{root}/{_segment(version)}" if version else root


@lru_cache(maxsize=128)
def resource_path(group: str, version: str, plural: str, namespace: str = "", name: str | None = None) -> str:
    scope = f"/namespaces/{_segment(namespace)}" if namespace else ""
    return f"{group_path(group, version)}{scope}/{_segment(plural)}" + ("" if name is None else f"/{_segment(name)}")


def config_maps(namespace: str) -> str:
    return resource_path("", "v1", "configmaps", namespace)


WEBHOOK_CONFIGURATIONS = resource_path("admissionregistration.k8s.io", "v1", "mutatingwebhookconfigurations")

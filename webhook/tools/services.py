"""The fields of a Service that the API server keeps through a write that leaves them out."""

from webhook.fields.paths import Path

_KEPT = frozenset({"f:ipFamilyPolicy", "f:ipFamilies", "f:clusterIPs", "f:nodePort", "f:healthCheckNodePort"})


def outlasts_removal(resource: str, path: Path) -> bool:
    return resource == "services" and path[-1] in _KEPT

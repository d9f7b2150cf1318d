"""The objects in which replicas share state. `docs/architecture.md` gives their formats."""

from datetime import UTC, datetime

import msgspec

from webhook.kube.client import Client, Object

CA_SECRET = "fieldguard-ca"
LAST_GOOD_POLICY = "fieldguard-last-good-policy"
FINDINGS = "fieldguard-findings"


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def seconds_of(time: str | None) -> float:
    """The reverse of `timestamp`. No time is 0."""
    return datetime.fromisoformat(time).timestamp() if time else 0


def data_of(obj: Object | None) -> dict[str, str]:
    return (obj or {}).get("data") or {}


class _Versioned(msgspec.Struct):
    version: int


def format_of(text: str) -> int:
    """The `version` of a stored JSON document, or 0 if it has none."""
    try:
        return msgspec.json.decode(text, type=_Versioned).version
    except msgspec.DecodeError:
        return 0


async def save(client: Client, collection: str, name: str, stored: Object | None, data: dict[str, str]) -> Object:
    """Create it, or replace the version that was read. If another replica wrote first, this fails with 409."""
    if stored is not None:
        return await client.send("PUT", f"{collection}/{name}", stored | {"data": data})
    metadata = {"name": name, "labels": {"app.kubernetes.io/managed-by": "fieldguard"}}
    return await client.send("POST", collection, {"metadata": metadata, "data": data})

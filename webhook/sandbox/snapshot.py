"""Takes the local cluster back to an earlier state, in its etcd.

Deleting through the API server would not do: finalizers and namespaces wait for controllers, the webhook may deny a
delete, and what was changed or removed would stay so.
"""

import http.client
import json
from base64 import b64decode, b64encode
from contextlib import closing
from typing import Any

from webhook.policy.exemptions import DEFAULT_NAMESPACE
from webhook.sandbox.binaries import SandboxError
from webhook.sandbox.control_plane import ControlPlane

NO_WATCH_CACHE = "--watch-cache=false"
"""The API server needs this flag. With its cache, a write may first reach a webhook with an object that has gone."""

_EVERY_OBJECT = {"key": b64encode(b"/registry/").decode(), "range_end": b64encode(b"/registry0").decode()}
_HEARTBEATS = (
    "/registry/leases/kube-system/apiserver-",
    "/registry/masterleases/",
    f"/registry/configmaps/{DEFAULT_NAMESPACE}/fieldguard-",
)
"""The API server and fieldguard keep writing these for themselves."""


class Snapshot:
    def __init__(self, plane: ControlPlane) -> None:
        self._address = plane.etcd_url.removeprefix("http://")
        self._saved = self._read(keys_only=False)

    def changes(self) -> list[str]:
        """The keys that were added, changed or removed since, such as `/registry/configmaps/shop/settings`.

        The newest comes first, so that in `restore` nothing outlives its namespace or its definition.
        """
        now, then = (_revisions(pairs) for pairs in (self._read(keys_only=True), self._saved))
        changed = (key for key in now.keys() | then.keys() if now.get(key) != then.get(key))
        return sorted(changed, key=lambda key: (-now.get(key, 0), key))

    def restore(self) -> list[str]:
        """Returns the changes that it undid."""
        changes = self.changes()
        for key in changes:
            if was := self._saved.get(key):
                reply = self._call("put", {"key": was["key"], "value": was["value"]})
                was["mod_revision"] = reply["header"]["revision"]
            else:
                self._call("deleterange", {"key": b64encode(key.encode()).decode()})
        return changes

    def _read(self, keys_only: bool) -> dict[str, dict[str, str]]:
        pairs = self._call("range", _EVERY_OBJECT | {"keys_only": keys_only})["kvs"]
        by_key = {b64decode(pair["key"]).decode(): pair for pair in pairs}
        return {key: pair for key, pair in by_key.items() if not key.startswith(_HEARTBEATS)}

    def _call(self, method: str, body: dict[str, Any]) -> Any:
        with closing(http.client.HTTPConnection(self._address, timeout=60)) as connection:
            connection.request("POST", f"/v3/kv/{method}", json.dumps(body))
            response = connection.getresponse()
            if response.status != 200:
                raise SandboxError(f"etcd answered {response.status}: {response.read(500).decode(errors='replace')}")
            return json.load(response)


def _revisions(pairs: dict[str, dict[str, str]]) -> dict[str, int]:
    return {key: int(pair["mod_revision"]) for key, pair in pairs.items()}

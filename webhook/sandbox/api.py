"""A plain, blocking client for the local API server, which shows each answer as it came."""

import http.client
import json
import re
import ssl
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from webhook.sandbox.binaries import SandboxError

EDITORS = "editors"
"""A group that may read and write everything, and may not override."""

PATCH_TYPES = {
    "json": "application/json-patch+json",
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "apply": "application/apply-patch+yaml",
}


@dataclass(frozen=True)
class Reply:
    code: int
    body: Any
    warnings: list[str]
    headers: Mapping[str, str]

    @property
    def message(self) -> str:
        return str(self.body.get("message", "") if isinstance(self.body, dict) else self.body)

    def ok(self) -> Any:
        if self.code >= 300:
            raise SandboxError(f"the API server answered {self.code}: {self.message}")
        return self.body


def _as_json(body: Any) -> bytes:
    """The API server reads an apply as YAML, which takes an emoji only whole, and not as two escapes."""
    return re.sub("[\x7f-\uffff]", lambda char: f"\\u{ord(char[0]):04x}", json.dumps(body, ensure_ascii=False)).encode()


class Api:
    def __init__(self, port: int, tls: ssl.SSLContext, token: str) -> None:
        self._port = port
        self._tls = tls
        self._token = token
        self._local = threading.local()

    def call(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        patch: str | None = None,
        user: str | None = None,
        groups: Sequence[str] = (EDITORS,),
        agent: str = "sandbox",
        accept: str | None = None,
        **params: str | None,
    ) -> Reply:
        headers = [
            ("Authorization", f"Bearer {self._token}"),
            ("User-Agent", agent),
            ("Content-Type", PATCH_TYPES[patch] if patch else "application/json"),
        ]
        if accept is not None:
            headers.append(("Accept", accept))
        if user is not None:
            headers += [("Impersonate-User", user), *(("Impersonate-Group", group) for group in groups)]
        query = urlencode({key: value for key, value in params.items() if value is not None})
        data = body if isinstance(body, bytes) else b"" if body is None else _as_json(body)
        target = f"{path}?{query}" if query else path
        try:
            return self._exchange(method, target, headers, data)
        except (ConnectionError, ssl.SSLEOFError):  # The API server has restarted since this connection was opened.
            return self._exchange(method, target, headers, data)

    def get(self, path: str, **params: Any) -> Any:
        return self.call("GET", path, **params).ok()

    def _exchange(self, method: str, target: str, headers: list[tuple[str, str]], data: bytes) -> Reply:
        if not hasattr(self._local, "connection"):
            self._local.connection = http.client.HTTPSConnection("127.0.0.1", self._port, context=self._tls, timeout=70)
        connection = self._local.connection
        try:
            connection.putrequest(method, target)
            for name, value in (*headers, ("Content-Length", str(len(data)))):
                connection.putheader(name, value)
            connection.endheaders(data)
            response = connection.getresponse()
            raw = response.read()
        except BaseException:
            connection.close()
            raise
        is_json = "json" in response.headers.get("Content-Type", "")
        warnings = [text.partition('"')[2][:-1].replace('\\"', '"') for text in response.headers.get_all("Warning", [])]
        return Reply(response.status, json.loads(raw) if is_json else raw.decode(), warnings, dict(response.headers))

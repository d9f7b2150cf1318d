"""A small client for the API server. Objects stay plain dicts: the typed classes would cost 25 MiB."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from webhook import __version__
from webhook.kube import deep_json
from webhook.kube.clock import Clock
from webhook.kube.credentials import Credentials, CredentialsError, Target, load_credentials

Object = dict[str, Any]

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"
METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"

PAGE_SIZE = 500
BUSY_RETRIES = 2
LIST_RESTARTS = 5
CHECK_SECONDS = 1.0
"""How often, at most, a request first looks whether the CA, the token or the client certificate has changed."""


class ClusterError(Exception):
    """One line that says what went wrong."""


class Unreachable(ClusterError):
    pass


class ApiError(ClusterError):
    def __init__(self, code: int, status: Object) -> None:
        super().__init__(status.get("message") or f"the API server answered {code}")
        self.code = code
        self.details: Object = status.get("details") or {}
        self.retry_after = 0
        """After a 429, the seconds that the API server asked us to wait."""


class Client:
    def __init__(self, target: Target, credentials: Credentials, session: aiohttp.ClientSession) -> None:
        self.credentials = credentials
        self.clock = Clock()
        self.longest_pause = 5
        """A request waits at most this many seconds for a busy API server, however long `Retry-After` is."""
        # A reload keeps to this context, though someone may make another one current meanwhile.
        self._target = replace(target, context=credentials.context or None)
        self._session = session
        self._reloading = asyncio.Lock()
        self._next_check = time.monotonic() + CHECK_SECONDS

    async def get(self, path: str, params: Mapping[str, str] | None = None, accept: str = JSON) -> Object:
        return await self.send("GET", path, params=params, accept=accept)

    async def look_up(self, path: str, accept: str) -> Object:
        """As `get`, but the object's `managedFields` may stay bytes, for the checks to parse if they need them."""
        async with self.open("GET", path, accept=accept) as response:
            return self._decoded(await response.read(), keep_entries_raw=True)

    async def find(self, path: str) -> Object | None:
        try:
            return await self.get(path)
        except ApiError as error:
            if error.code == 404:
                return None
            raise

    async def pages(
        self, path: str, params: Mapping[str, str] | None = None, accept: str = JSON
    ) -> AsyncIterator[Object]:
        """The items of a list, fetched a page at a time. If the list expires on the way, it starts again."""
        first = {**(params or {}), "limit": str(PAGE_SIZE)}
        query, restarts = first, 0
        given: set[tuple[str, str]] = set()
        while True:
            try:
                page = await self.get(path, query, accept)
            except ApiError as error:
                if error.code != 410 or restarts == LIST_RESTARTS:
                    raise
                query, restarts = first, restarts + 1
                continue
            for item in page.get("items") or ():
                key = (item["metadata"].get("namespace", ""), item["metadata"].get("name", ""))
                if not (restarts and key in given):
                    given.add(key)
                    yield item
            if not (token := page["metadata"].get("continue")):
                return
            query = first | {"continue": token}

    async def send(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        params: Mapping[str, str] | None = None,
        content_type: str = JSON,
        accept: str = JSON,
        warnings: list[str] | None = None,
    ) -> Object:
        async with self.open(method, path, body, params=params, content_type=content_type, accept=accept) as response:
            if warnings is not None:
                warnings += map(_warning_text, response.headers.getall("Warning", []))
            return self._decoded(await response.read())

    def _decoded(self, body: bytes, keep_entries_raw: bool = False) -> Object:
        try:
            return deep_json.decode(body, keep_entries_raw)
        except msgspec.DecodeError:
            raise ClusterError(f"{self.credentials.host} does not answer like an API server") from None

    @asynccontextmanager
    async def open(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        params: Mapping[str, str] | None = None,
        content_type: str = JSON,
        accept: str = JSON,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        data = body if body is None or isinstance(body, bytes) else msgspec.json.encode(body)
        if time.monotonic() >= self._next_check:
            await self._renew_credentials()
        try:
            for attempt in range(BUSY_RETRIES + 1):
                credentials = self.credentials
                sent = time.monotonic()
                async with self._session.request(
                    method,
                    URL(credentials.host + path, encoded=True),
                    params=params,
                    data=data,
                    headers=[("Accept", accept), ("Content-Type", content_type), *credentials.headers],
                    ssl=credentials.tls,
                    server_hostname=credentials.server_name,
                    proxy=credentials.proxy,
                    allow_redirects=False,
                ) as response:
                    self.clock.observe(response.headers.get("Date"), sent)
                    if response.status < 300:
                        yield response
                        return
                    error = ApiError(response.status, _status(await response.read()))
                if error.code == 429:
                    pause = response.headers.get("Retry-After", "")
                    error.retry_after = int(pause) if pause.isdigit() else 1
                if error.code == 401 and attempt == 0:
                    await self._reload_credentials(credentials)
                elif error.code == 429 and attempt < BUSY_RETRIES:
                    await asyncio.sleep(min(error.retry_after, self.longest_pause))
                else:
                    raise error
        except (aiohttp.ClientError, OSError) as failure:
            raise Unreachable(_unreachable(self.credentials, failure)) from None

    async def _renew_credentials(self) -> None:
        self._next_check = time.monotonic() + CHECK_SECONDS
        if self.credentials.has_expired():
            await self._reload_credentials(self.credentials)
        elif self.credentials.have_files_changed():
            # A file may be half written. What we have goes on working until the next check.
            with suppress(ClusterError):
                await self._reload_credentials(self.credentials)

    async def _reload_credentials(self, old: Credentials) -> None:
        """Requests that wait here together share one reload, so a plugin asks its user once."""
        async with self._reloading:
            if self.credentials is not old:
                return
            try:
                new = await load_credentials(self._target)
            except CredentialsError as error:
                raise ClusterError(str(error)) from None
            if new.host != old.host:
                raise ClusterError(f"the kubeconfig now names {new.host} in place of {old.host}: start again")
            self.credentials = new


def _unreachable(credentials: Credentials, failure: Exception) -> str:
    cause = str(failure)
    if isinstance(failure, TimeoutError):
        cause = "it did not answer in time"
    elif isinstance(failure, aiohttp.ClientResponseError):  # Its text has the proxy's URL, password and all.
        cause = f"{failure.status} {failure.message}"
    through = f" through the proxy {credentials.proxy.origin()}" if credentials.proxy else ""
    return f"cannot reach the API server at {credentials.host}{through}: {cause}"


def _status(body: bytes) -> Object:
    try:
        return msgspec.json.decode(body, type=Object)
    except msgspec.DecodeError:
        return {}


def _warning_text(header: str) -> str:
    return re.sub(r"\\(.)", r"\1", header.partition('"')[2].removesuffix('"'))


@asynccontextmanager
async def connect(target: Target, silence: float = 30, connections: int = 64) -> AsyncIterator[Client]:
    """`silence`: the seconds without a byte after which a connection counts as dead. `connections`: 0 for any."""
    credentials = await load_credentials(target)
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=connections, keepalive_timeout=60),
        timeout=aiohttp.ClientTimeout(sock_connect=5, sock_read=silence),
        headers={"User-Agent": f"fieldguard/{__version__}"},
        cookie_jar=aiohttp.DummyCookieJar(),
    ) as session:
        yield Client(target, credentials, session)

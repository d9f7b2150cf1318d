"""A small client for the API server. Objects stay plain dicts: the typed classes would cost 25 MiB."""

import asyncio
import re
import socket
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from webhook import __version__
from webhook.kube import deep_json
from webhook.kube.clock import Clock
from webhook.kube.credentials import Connection, Credentials, CredentialsError, load_credentials
from webhook.registration.paths import hide_secrets

Object = dict[str, Any]

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"
METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"

PAGE_SIZE = 500
BUSY_RETRIES = 2
LIST_RESTARTS = 5
CONNECT_SECONDS = 5
CHECK_SECONDS = 1.0
"""How often, at most, a request first looks whether the CA, the token or the client certificate has changed."""

_NO_READ_LIMIT = aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS)
_NETWORK_ERRORS = (aiohttp.ClientError, OSError)


class ClusterError(Exception):
    """One line that says what went wrong."""


class Unreachable(ClusterError):
    pass


class ApiError(ClusterError):
    def __init__(self, code: int, status: Object) -> None:
        # When a call to the webhook fails, the message quotes its path.
        super().__init__(hide_secrets(str(status.get("message") or f"the API server answered {code}")))
        self.code = code
        self.details: Object = status.get("details") or {}
        self.retry_after = 0
        """After a 429, the seconds that the API server asked us to wait."""


class Client:
    def __init__(self, target: Connection, credentials: Credentials, session: aiohttp.ClientSession) -> None:
        self.credentials = credentials
        self.clock = Clock()
        self.longest_pause = 5
        """A request waits at most this many seconds for a busy API server, however long `Retry-After` is."""
        self.has_lasting_watches = False
        """Whether a watch stays open while it is idle. Such a client must also make a request now and then."""
        self._streams: set[aiohttp.ClientResponse] = set()
        # A reload keeps to this context, though someone may make another one current meanwhile.
        self._target = replace(target, context=credentials.context or None)
        self._session = session
        self._reloading = asyncio.Lock()
        self._next_check = time.monotonic() + CHECK_SECONDS

    async def get(self, path: str, params: Mapping[str, str] | None = None, accept: str = JSON) -> Object:
        return await self.send("GET", path, params=params, accept=accept)

    async def look_up(self, path: str, accept: str) -> Object:
        """As `get`, but the object's `managedFields` may stay bytes, for the checks to parse if they need them.

        The caller sets the time limit, which spares each read the timers of a second one.
        """
        try:
            response = await self._request("GET", path, accept, timeout=_NO_READ_LIMIT)
            return self.decoded(await response.read(), keep_entries_raw=True)
        except _NETWORK_ERRORS as failure:
            raise self._unreachable(failure) from None

    async def find(self, path: str) -> Object | None:
        try:
            return await self.get(path)
        except ApiError as error:
            if error.code == 404:
                return None
            raise

    async def pages(
        self, path: str, params: Mapping[str, str] | None = None, accept: str = JSON, may_repeat: bool = False
    ) -> AsyncIterator[Object]:
        """The items of a list, fetched a page at a time. If the list expires on the way, it starts again.

        With `may_repeat` an item may then come twice, and no names need to be remembered.
        """
        first = {"limit": str(PAGE_SIZE), **(params or {})}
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
                    given.update(() if may_repeat else [key])
                    yield item
            if not (token := page["metadata"].get("continue")):
                return
            del page  # So that two pages are never in memory at once.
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
        data = body if body is None or isinstance(body, bytes) else msgspec.json.encode(body)
        try:
            response = await self._request(method, path, accept, content_type, params=params, data=data)
            if warnings is not None:
                warnings += map(_warning_text, response.headers.getall("Warning", []))
            return self.decoded(await response.read())
        except _NETWORK_ERRORS as failure:
            raise self._unreachable(failure) from None

    @asynccontextmanager
    async def stream(
        self, path: str, params: Mapping[str, str], accept: str, silence: float
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """A watch's response. `silence`: the seconds without a byte after which its connection counts as dead."""
        timeout = aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS, sock_read=silence)
        try:
            async with await self._request("GET", path, accept, params=params, timeout=timeout) as response:
                self._streams.add(response)
                try:
                    yield response
                finally:
                    self._streams.discard(response)
        except _NETWORK_ERRORS as failure:
            raise self._unreachable(failure) from None

    def decoded(self, body: bytes, keep_entries_raw: bool = False) -> Object:
        try:
            return deep_json.decode(body, keep_entries_raw)
        except msgspec.DecodeError:
            raise ClusterError(f"{self.credentials.host} does not answer like an API server") from None

    async def _request(
        self, method: str, path: str, accept: str, content_type: str = JSON, **options: Any
    ) -> aiohttp.ClientResponse:
        """A response that is no error. Reading it to its end frees its connection."""
        if time.monotonic() >= self._next_check:
            await self._renew_credentials()
        attempt = 0
        while True:
            credentials, sent = self.credentials, time.monotonic()
            response = await self._session.request(
                method,
                _url(credentials.host + path),
                headers=[("Accept", accept), ("Content-Type", content_type), *credentials.headers],
                ssl=credentials.tls,
                server_hostname=credentials.server_name,
                proxy=credentials.proxy,
                allow_redirects=False,
                **options,
            )
            self.clock.observe(response.headers.get("Date"), sent)
            if response.status < 300:
                return response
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
            attempt += 1

    def _unreachable(self, failure: Exception) -> Unreachable:
        cause, credentials = str(failure), self.credentials
        if isinstance(failure, TimeoutError):
            cause = "it did not answer in time"
            # A watch on a dead connection looks like one with nothing to say. So they all reconnect.
            for stream in list(self._streams) if self.has_lasting_watches else ():
                stream.close()
        elif isinstance(failure, aiohttp.ClientResponseError):  # Its text has the proxy's URL, password and all.
            cause = f"{failure.status} {failure.message}"
        through = f" through the proxy {credentials.proxy.origin()}" if credentials.proxy else ""
        return Unreachable(f"cannot reach the API server at {credentials.host}{through}: {cause}")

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


@lru_cache(maxsize=128)
def _url(text: str) -> URL:
    """A URL remembers its parts once it has worked them out."""
    return URL(text, encoded=True)


def _probing_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """The kernel probes an idle connection, which keeps it open in firewalls and ends it if its peer is gone."""
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in (("TCP_KEEPIDLE", 20), ("TCP_KEEPINTVL", 5), ("TCP_KEEPCNT", 3)):
        if hasattr(socket, name):  # Not every system has each.
            made.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return made


def _status(body: bytes) -> Object:
    try:
        return msgspec.json.decode(body, type=Object)
    except msgspec.DecodeError:
        return {}


def _warning_text(header: str) -> str:
    return re.sub(r"\\(.)", r"\1", header.partition('"')[2].removesuffix('"'))


@asynccontextmanager
async def connect(target: Connection, silence: float = 30, connections: int = 64) -> AsyncIterator[Client]:
    """`silence`: the seconds without a byte after which a connection counts as dead. `connections`: 0 for any."""
    credentials = await load_credentials(target)
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=connections, keepalive_timeout=60, socket_factory=_probing_socket),
        timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS, sock_read=silence),
        headers={"User-Agent": f"fieldguard/{__version__}"},
        cookie_jar=aiohttp.DummyCookieJar(),
    ) as session:
        yield Client(target, credentials, session)

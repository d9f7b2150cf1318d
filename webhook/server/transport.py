"""HTTP for the admission port: bodies bounded in size and time, on aiohttp's low-level server, which skips routing."""

import asyncio
import io
import logging
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import cast

from aiohttp import HttpVersion11, web

MAX_BODY = 40 * 1024 * 1024
"""A 3 MiB write beside a 1.5 MiB stored object, with JSON's sixfold escaping of characters such as `<`."""
SMALL_BODY = 128 * 1024
"""A review up to this size never waits for its turn."""
READ_SECONDS = 3
IDLE_SECONDS = 120
"""Longer than the API server's 90, so that it is never we who close a connection as it sends."""

# A connection reads ahead into the kernel's, TLS's and aiohttp's buffers. By default that is megabytes for each one.
_READ_AHEAD = 64 * 1024
"""Any less, and the largest TCP segments do not fit, which stalls the sender."""
_READ_AHEAD_IN_TURN = 1024 * 1024
_PIECE = 64 * 1024

_TOO_SLOW = f"the request did not arrive within {READ_SECONDS} seconds"
_TOO_LARGE = f"the body is larger than {MAX_BODY >> 20} MiB"

_JSON_HEADERS = {"Content-Type": "application/json"}
_OK = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b"

Answer = web.StreamResponse | bytes
"""Bytes are the JSON of a 200."""
Handler = Callable[[web.BaseRequest], Awaitable[Answer]]


class Refused(Exception):
    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause)
        self.status = status


async def read_start(request: web.BaseRequest) -> bytes:
    """All of a small body. Of a large one, as little as shows that it is large."""
    content = request.content
    if content.is_eof():
        return content.read_nowait()
    if (request.content_length or 0) > MAX_BODY:
        raise Refused(413, _TOO_LARGE)
    if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    return b"" if (request.content_length or 0) > SMALL_BODY else await _read_past(SMALL_BODY, request, b"")


async def read_large_body(request: web.BaseRequest, start: bytes) -> bytes:
    _limit_read_ahead(request.transport, _READ_AHEAD_IN_TURN)
    request.content.set_read_chunk_size(_READ_AHEAD_IN_TURN)
    try:
        body = await _read_past(MAX_BODY, request, start)
    finally:
        _limit_read_ahead(request.transport, _READ_AHEAD)
    if len(body) > MAX_BODY:
        raise Refused(413, _TOO_LARGE)
    return body


async def _read_past(size: int, request: web.BaseRequest, start: bytes) -> bytes:
    """Stops at the body's end, or once it has more than `size` bytes."""
    # Unlike a join of chunks, this never holds the body twice.
    with io.BytesIO() as body:
        body.write(start)
        try:
            async with asyncio.timeout(READ_SECONDS) as patience:
                while body.tell() <= size and (chunk := await request.content.readany()):
                    body.write(chunk)
                    if size > SMALL_BODY:  # It may be we who are slow, and the caller's timeout bounds the whole.
                        patience.reschedule(asyncio.get_running_loop().time() + READ_SECONDS)
        except TimeoutError:
            raise Refused(408, _TOO_SLOW) from None
        except (OSError, web.RequestPayloadError):
            raise Refused(400, "the body was cut short") from None
        return body.getvalue()


async def write_in_pieces(request: web.BaseRequest, body: bytes) -> web.StreamResponse:
    """Written whole, a large answer would be copied several times, and its connection would keep buffers that large."""
    response = web.StreamResponse(headers=_JSON_HEADERS)
    response.content_length = len(body)
    try:
        await response.prepare(request)
        for offset in range(0, len(body), _PIECE):
            await asyncio.sleep(0)  # A lost connection shows only after a turn of the event loop.
            await response.write(body[offset : offset + _PIECE])
        await response.write_eof()
    except asyncio.CancelledError:
        if request.transport is not None:
            request.transport.abort()  # Nothing else may follow half an answer.
        raise
    return response


def _limit_read_ahead(transport: asyncio.BaseTransport | None, size: int) -> None:
    if transport is None or transport.is_closing():
        return
    transport.set_read_buffer_limits(size // 2)  # type: ignore[attr-defined]  # Only TLS transports have it.
    if (connected := transport.get_extra_info("socket")) is not None:
        with suppress(OSError):  # The caller has gone.
            connected.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, size)


class _Written(web.StreamResponse):
    """Tells aiohttp that the answer has gone out, and that the connection stays open."""

    keep_alive = True

    async def prepare(self, request: web.BaseRequest) -> None:
        pass

    async def write_eof(self, data: bytes = b"") -> None:
        pass


_WRITTEN = _Written()


class _Connection(web.RequestHandler):
    __slots__ = ("waiting_since",)

    waiting_since: float | None
    """When the first byte came of a request that has not been answered."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        _limit_read_ahead(transport, _READ_AHEAD)
        cast(asyncio.Transport, transport).set_write_buffer_limits(_PIECE)
        super().connection_made(transport)

    def data_received(self, data: bytes) -> None:
        if data and self.waiting_since is None:
            self.waiting_since = time.monotonic()
        super().data_received(data)


class AdmissionServer(web.Server):
    def __init__(self, handler: Handler) -> None:
        self.is_draining = False

        async def handle(request: web.BaseRequest) -> web.StreamResponse:
            connection = request.protocol
            assert isinstance(connection, _Connection)
            connection.waiting_since = float("inf")
            response = await handler(request)
            if isinstance(response, bytes):
                # The usual answer skips aiohttp's response object, which takes several times as long to write it.
                is_usual = request.keep_alive and request.version == HttpVersion11 and not self.is_draining
                if is_usual and connection.transport is not None and not connection.writing_paused:
                    connection.transport.write(_OK % (len(response), response))
                    connection.waiting_since = None
                    return _WRITTEN
                response = web.Response(body=response, headers=_JSON_HEADERS)
            # While draining, this makes the API server dial again, and so reach another replica.
            if (self.is_draining and not response.prepared) or not request.content.is_eof():
                response.force_close()
            if request.content.is_eof():
                connection.waiting_since = None
            return response

        super().__init__(handle, handler_cancellation=True)
        # aiohttp's own log of a bad request quotes its bytes.
        self._quiet = logging.Logger("aiohttp", logging.CRITICAL + 1)

    def __call__(self) -> web.RequestHandler:
        connection = _Connection(
            self,
            loop=asyncio.get_running_loop(),
            access_log=self._quiet,
            logger=self._quiet,
            keepalive_timeout=IDLE_SECONDS,
            auto_decompress=False,
            read_bufsize=_READ_AHEAD // 2,  # aiohttp pauses at twice this.
        )
        connection.waiting_since = None
        return connection

    async def drain(self, seconds: float) -> None:
        """Finish the requests that have begun to arrive, then close every connection."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and any(each.waiting_since is not None for each in self._open()):
            await asyncio.sleep(0.01)
        self.pre_shutdown()
        await self.shutdown(1)

    def _open(self) -> list[_Connection]:
        return [each for each in self.connections if isinstance(each, _Connection) and each.transport is not None]

    async def refuse_slow_headers(self) -> None:
        reply = (
            f"HTTP/1.1 408 Request Timeout\r\nConnection: close\r\nContent-Length: {len(_TOO_SLOW)}\r\n\r\n{_TOO_SLOW}"
        )
        while True:
            await asyncio.sleep(0.5)
            for connection in self._open():
                since = connection.waiting_since
                if since is not None and time.monotonic() - since > READ_SECONDS and connection.transport:
                    connection.transport.write(reply.encode())
                    connection.force_close()

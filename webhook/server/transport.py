"""HTTP for the admission port: bodies bounded in size and time, on aiohttp's low-level server, which skips routing."""

import asyncio
import io
import math
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import cast

from aiohttp import web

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
_SWEEP_SECONDS = 0.5

_TOO_SLOW = f"the request did not arrive within {READ_SECONDS} seconds"
_TOO_LARGE = f"the body is larger than {MAX_BODY >> 20} MiB"

_JSON_HEADERS = {"Content-Type": "application/json"}

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]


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
                while body.tell() <= size and (chunk := await request.content.read(min(size, _READ_AHEAD_IN_TURN))):
                    body.write(chunk)
                    if size > SMALL_BODY:  # It may be we who are slow, and the caller's timeout bounds the whole.
                        patience.reschedule(asyncio.get_running_loop().time() + READ_SECONDS)
        except TimeoutError:
            raise Refused(408, _TOO_SLOW) from None
        except (OSError, web.RequestPayloadError):
            raise Refused(400, "the body was cut short") from None
        return body.getvalue()


def in_one_piece(body: bytes) -> web.Response:
    return web.Response(body=body, headers=_JSON_HEADERS)


async def write_in_pieces(request: web.BaseRequest, body: bytes) -> web.StreamResponse:
    """Written whole, a large answer would be copied several times, and its connection would keep buffers that large."""
    if len(body) <= SMALL_BODY:
        return in_one_piece(body)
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


class _CallerConnection(asyncio.Protocol):
    """Passes all on to aiohttp, which limits neither the time that headers may take nor the buffers below its own."""

    def __init__(self, http: asyncio.Protocol, busy: dict["_CallerConnection", float]) -> None:
        self._http = http
        self._busy = busy

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.set_write_buffer_limits(_PIECE)
        _limit_read_ahead(transport, _READ_AHEAD)
        self._http.connection_made(transport)

    def data_received(self, data: bytes) -> None:
        self._busy.setdefault(self, time.monotonic() + READ_SECONDS)
        self._http.data_received(data)

    def refuse_slow_headers(self) -> None:
        if not self._transport.is_closing():
            head = f"HTTP/1.1 408 Request Timeout\r\nConnection: close\r\nContent-Length: {len(_TOO_SLOW)}\r\n\r\n"
            self._transport.write((head + _TOO_SLOW).encode())
            self._transport.close()

    def pause_writing(self) -> None:
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._http.resume_writing()

    def connection_lost(self, error: Exception | None) -> None:
        self._busy.pop(self, None)
        self._http.connection_lost(error)


class AdmissionServer:
    """The protocol factory for `create_server`."""

    def __init__(self, handler: Handler) -> None:
        self.is_draining = False
        self._handler = handler
        self._busy: dict[_CallerConnection, float] = {}
        """Those with a request that has begun to arrive and is not answered, and when its headers are due."""
        self._server = web.Server(
            self._handle,
            handler_cancellation=True,
            access_log=None,
            keepalive_timeout=IDLE_SECONDS,
            auto_decompress=False,
            read_bufsize=_READ_AHEAD // 2,  # aiohttp pauses at twice this.
        )

    def __call__(self) -> asyncio.Protocol:
        return _CallerConnection(self._server(), self._busy)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        connection = request.transport and request.transport.get_protocol()
        if not isinstance(connection, _CallerConnection):  # The caller has gone, which the handler counts.
            return await self._handler(request)
        self._busy[connection] = math.inf
        response = await self._handler(request)
        # While draining, this makes the API server dial again, and so reach another replica.
        if (self.is_draining and not response.prepared) or not request.content.is_eof():
            response.force_close()
        if request.content.is_eof():
            self._busy.pop(connection, None)
        return response

    async def refuse_slow_headers_forever(self) -> None:
        """One loop costs less than a timer for each request."""
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            now = time.monotonic()
            for connection in [connection for connection, due in self._busy.items() if due < now]:
                connection.refuse_slow_headers()

    async def drain(self, seconds: float) -> None:
        """Finish the requests that have begun to arrive, then close every connection."""
        deadline = time.monotonic() + seconds
        while self._busy and time.monotonic() < deadline:
            await asyncio.sleep(0.01)
        runner = web.ServerRunner(self._server, shutdown_timeout=1)
        await runner.setup()
        await runner.cleanup()

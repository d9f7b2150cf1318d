"""A GET with no request or response object, for the reads that a write waits for.

aiohttp still makes and pools the connection, and parses the answer. What its session does around that takes longer
than a whole decision.
"""

from typing import NamedTuple

import aiohttp
from aiohttp.http import HttpProcessingError, RawResponseMessage
from yarl import URL

from webhook.kube.credentials import Credentials


class Reply(NamedTuple):
    head: RawResponseMessage
    body: bytes


class BareGet:
    """For a server that is reached with no proxy."""

    def __init__(self, session: aiohttp.ClientSession, credentials: Credentials) -> None:
        self.credentials = credentials
        self._session = session
        server = URL(credentials.host, encoded=True)
        self._route = aiohttp.ClientRequest("GET", server, ssl=credentials.tls, server_hostname=credentials.server_name)
        self._root = server.raw_path.rstrip("/")
        headers = [("Host", self._route.headers["Host"]), *session.headers.items(), *credentials.headers]
        self._headers = "".join(f"{name}: {value}\r\n" for name, value in headers)

    async def __call__(self, path: str, accept: str) -> Reply | None:
        """None if the connection failed. The path must be quoted, and the caller must limit the time."""
        connector = self._session.connector
        assert connector is not None
        try:
            connection = await connector.connect(self._route, [], self._session.timeout)
        except (aiohttp.ClientError, OSError):
            return None
        try:
            protocol, transport = connection.protocol, connection.transport
            if protocol is None or transport is None or transport.is_closing():
                return None
            protocol.set_response_params(read_until_eof=True)
            transport.write(f"GET {self._root}{path} HTTP/1.1\r\nAccept: {accept}\r\n{self._headers}\r\n".encode())
            head, content = await protocol.read()
            body = content.read_nowait() if content.is_eof() else await content.read()
            if head.code < 200:  # The real answer is still to come.
                return None
            connection.release()
            return Reply(head, body)
        except (aiohttp.ClientError, aiohttp.EofStream, HttpProcessingError, OSError):
            return None
        finally:
            # Unless it was released, an answer may still arrive on it, which the next read would take for its own.
            connection.close()

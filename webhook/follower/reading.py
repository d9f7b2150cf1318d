"""Lists and watches of metadata alone."""

from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any, TypeVar

import msgspec

from webhook.admission.review import Metadata
from webhook.fields import nesting
from webhook.kube.client import METADATA, METADATA_LIST, PAGE_SIZE, ApiError, Client, ClusterError
from webhook.kube.watch import WATCH_SECONDS

T = TypeVar("T")


class Item(Metadata, rename="camel"):
    """An object's metadata."""

    namespace: str = ""
    generation: int = 0


class _Object(msgspec.Struct):
    metadata: Item


class _Position(msgspec.Struct, rename={"version": "resourceVersion", "token": "continue"}):
    version: str = ""
    token: str = ""


class _Page(msgspec.Struct):
    metadata: _Position
    items: list[_Object] | None = None


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


def item_of(obj: dict[str, Any]) -> Item:
    return _decoded(msgspec.json.encode(obj["metadata"]), Item)


async def latest_version(client: Client, collection: str) -> str:
    return (await _page(client, collection, {"limit": "1"})).metadata.version


async def items(client: Client, collection: str) -> AsyncIterator[Item]:
    """Unlike `Client.pages`, this remembers no names. If the list expires, the caller starts again."""
    query = {"limit": str(PAGE_SIZE)}
    while True:
        page = await _page(client, collection, query)
        for each in page.items or ():
            yield each.metadata
        if not page.metadata.token:
            return
        query["continue"] = page.metadata.token


async def events(client: Client, collection: str, version: str) -> AsyncGenerator[tuple[str, Item], None]:
    """One watch, until the API server ends it. It begins with a BOOKMARK of our own, once it is open."""
    query = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(WATCH_SECONDS)}
    async with client.open("GET", collection, params=query | {"resourceVersion": version}, accept=METADATA) as response:
        yield "BOOKMARK", Item(resource_version=version)
        pending = b""
        async for chunk in response.content.iter_any():
            *lines, pending = (pending + chunk).split(b"\n")
            for line in filter(None, lines):
                event = _decoded(line, _Event)
                if event.type == "ERROR":
                    status = _decoded(bytes(event.object), dict[str, Any])
                    raise ApiError(status.get("code", 500), status)
                yield event.type, _decoded(bytes(event.object), _Object).metadata


async def _page(client: Client, collection: str, query: dict[str, str]) -> _Page:
    async with client.open("GET", collection, params=query, accept=METADATA_LIST) as response:
        return _decoded(await response.read(), _Page)


def _decoded(text: bytes, shape: type[T]) -> T:
    try:
        try:
            return msgspec.json.decode(text, type=shape)
        except RecursionError:
            return msgspec.json.decode(nesting.flattened(text), type=shape)
    except msgspec.DecodeError:
        raise ClusterError("the API server sent something that is not an object's metadata") from None

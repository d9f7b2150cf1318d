"""Watches a collection, or follows one named object through restarts, expired versions and dead connections."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, aclosing

from webhook.kube.backoff import Backoff
from webhook.kube.client import JSON, ApiError, Client, ClusterError, Object, Unreachable

WATCH_SECONDS = 15
"""The API server ends each watch after this long, so a longer silence means that the connection is dead."""
SILENCE = WATCH_SECONDS + 5
LASTING_SECONDS = 60 * 60
"""The same for a client with lasting watches, which has other ways to notice a dead connection."""
RECONNECT = Backoff(0.1, 1.5)

OnChange = Callable[[Object | None, str], Awaitable[None]]
"""Gets the object, or None while there is none, and the resourceVersion at which that was so."""


async def events(
    client: Client, collection: str, version: str, selector: Mapping[str, str] | None = None, accept: str = JSON
) -> AsyncGenerator[tuple[str, Object], None]:
    """Each event's type and object, until the API server ends the watch. The first is a BOOKMARK: it is open."""
    seconds = LASTING_SECONDS if client.has_lasting_watches else WATCH_SECONDS
    query = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(seconds), "resourceVersion": version}
    async with AsyncExitStack() as stack:
        try:
            async with asyncio.timeout(SILENCE):
                opening = client.stream(collection, query | dict(selector or {}), accept, silence=seconds + 5)
                response = await stack.enter_async_context(opening)
        except TimeoutError:
            raise Unreachable("the API server did not open a watch in time") from None
        yield "BOOKMARK", {"metadata": {"resourceVersion": version}}
        pending = b""
        # An event can be longer than aiohttp's limit for a line.
        async for chunk in response.content.iter_any():
            *lines, pending = (pending + chunk).split(b"\n")
            for event in map(client.decoded, filter(None, lines)):
                if event["type"] == "ERROR":
                    raise ApiError(event["object"].get("code", 500), event["object"])
                yield event["type"], event["object"]


async def follow(
    client: Client, collection: str, name: str, on_change: OnChange, on_error: Callable[[ClusterError], None]
) -> None:
    # RBAC with resourceNames allows a list or a watch only with this selector.
    selector = {"fieldSelector": f"metadata.name={name}"}
    failures = 0
    while True:
        try:
            listing = await client.get(collection, selector)
            version = listing["metadata"]["resourceVersion"]
            found = next(iter(listing.get("items") or ()), None)
            await on_change(found, found["metadata"]["resourceVersion"] if found else version)
            while True:
                version = await _watch(client, collection, selector, version, on_change)
                failures = 0
                await asyncio.sleep(RECONNECT.first)
        except ClusterError as error:
            if not (isinstance(error, ApiError) and error.code == 410):
                on_error(error)
            failures += 1
        await asyncio.sleep(RECONNECT.seconds(failures))


async def _watch(client: Client, collection: str, selector: dict[str, str], version: str, on_change: OnChange) -> str:
    async with aclosing(events(client, collection, version, selector)) as watch:
        async for kind, obj in watch:
            version = obj["metadata"]["resourceVersion"]
            if kind != "BOOKMARK":
                await on_change(None if kind == "DELETED" else obj, version)
    return version

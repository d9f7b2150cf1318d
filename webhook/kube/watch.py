"""Follows one named object, through restarts, expired versions and dead connections."""

import asyncio
import random
from collections.abc import Awaitable, Callable

import msgspec

from webhook.kube.client import ApiError, Client, ClusterError, Object

WATCH_SECONDS = 15
"""The API server ends each watch after this long, so a longer silence means that the connection is dead."""
SILENCE = WATCH_SECONDS + 5
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 1.5

OnChange = Callable[[Object | None, str], Awaitable[None]]
"""Gets the object, or None while there is none, and the resourceVersion at which that was so."""


async def follow(
    client: Client, collection: str, name: str, on_change: OnChange, on_error: Callable[[ClusterError], None]
) -> None:
    # RBAC with resourceNames allows a list or a watch only with this selector.
    selector = {"fieldSelector": f"metadata.name={name}"}
    pause = FIRST_PAUSE
    while True:
        try:
            listing = await client.get(collection, selector)
            version = listing["metadata"]["resourceVersion"]
            found = next(iter(listing.get("items") or ()), None)
            await on_change(found, found["metadata"]["resourceVersion"] if found else version)
            while True:
                version = await _watch(client, collection, selector, version, on_change)
                pause = FIRST_PAUSE
                await asyncio.sleep(pause)
        except ClusterError as error:
            if not (isinstance(error, ApiError) and error.code == 410):
                on_error(error)
        await asyncio.sleep(pause * random.uniform(0.5, 1))
        pause = min(pause * 2, LONGEST_PAUSE)


async def _watch(client: Client, collection: str, selector: dict[str, str], version: str, on_change: OnChange) -> str:
    options = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(WATCH_SECONDS)}
    async with client.open("GET", collection, params=selector | options | {"resourceVersion": version}) as response:
        pending = b""
        # An event can be longer than aiohttp's limit for a line.
        async for chunk in response.content.iter_any():
            *lines, pending = (pending + chunk).split(b"\n")
            for line in filter(None, lines):
                try:
                    event = msgspec.json.decode(line)
                except msgspec.DecodeError:
                    raise ClusterError("a watch sent something that is not JSON") from None
                if event["type"] == "ERROR":
                    raise ApiError(event["object"].get("code", 500), event["object"])
                version = event["object"]["metadata"]["resourceVersion"]
                if event["type"] != "BOOKMARK":
                    await on_change(None if event["type"] == "DELETED" else event["object"], version)
    return version

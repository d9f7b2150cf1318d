"""Answers a decision's look-ups from the live cluster.

There is no informer: a cache would race with the controller that creates a child, and grow with the cluster.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar
from urllib.parse import urlencode

from webhook.admission.lookups import (
    AccessReview,
    Answer,
    Failed,
    Found,
    ListAutoscalers,
    ListObjects,
    Lookup,
    Lookups,
    ReadObject,
    ReadOwner,
    Together,
)
from webhook.kube import urls
from webhook.kube.client import JSON, METADATA, METADATA_LIST, ApiError, Client, ClusterError, Object
from webhook.kube.discovery import Discovery
from webhook.kube.shared_reads import SharedReads
from webhook.lookups.access import is_allowed
from webhook.lookups.driver import Offload, drive

T = TypeVar("T")

AGGREGATION_LABEL = "fieldguard.io/aggregate-to-fieldguard"
UNHURRIED_SECONDS = 30
_TABLE = "application/json;as=Table;g=meta.k8s.io;v=v1"


class Resolver:
    def __init__(self, client: Client, count_read: Callable[[str], None] = lambda result: None) -> None:
        self.discovery = Discovery(client)
        self._client = client
        self._count_read = count_read
        self._reads: SharedReads[Object] = SharedReads()

    async def run(
        self,
        steps: Lookups[T],
        seconds: Callable[[], float] | None = None,
        offload: Offload[T] | None = None,
        answers: dict[Lookup, Answer] | None = None,
    ) -> T:
        """Take a decision to its end. Its look-ups share `seconds`."""
        began = time.monotonic()

        def look_up(lookup: Lookup) -> Awaitable[Answer]:
            return self.answer(lookup, began, began + (seconds() if seconds else UNHURRIED_SECONDS) - time.monotonic())

        return await drive(steps, look_up, offload, answers)

    async def answer(
        self, lookup: Lookup, not_before: float | None = None, seconds: float = UNHURRIED_SECONDS
    ) -> Answer:
        """From a read that began at `not_before` or later, by the monotonic clock. The default is now."""
        try:
            async with asyncio.timeout(seconds):
                return await self._look_up(lookup, not_before or time.monotonic())
        except urls.BadName:
            return None
        except TimeoutError:
            self._count_read("timeout")
            return Failed("the API server did not answer in time")
        except ApiError as error:
            return Failed(f"the API server answered {error.code}")
        except ClusterError as error:
            return Failed(str(error))

    async def _look_up(self, lookup: Lookup, began: float) -> Answer:
        match lookup:
            case ReadOwner(api_version, kind, namespace, name, whole):
                group, _, version = api_version.rpartition("/")
                return await self._read(group, version, kind, namespace, name, JSON if whole else METADATA, began)
            case ReadObject(group, plural, namespace, name, version, whole):
                return await self._read(group, version, plural, namespace, name, JSON if whole else METADATA, began)
            case ListObjects(group, plural, namespace, labels, whole):
                query = "?" + urlencode({"labelSelector": labels}) if labels else ""
                return await self._read(
                    group, "", plural, namespace, None, JSON if whole else METADATA_LIST, began, query
                )
            case ListAutoscalers(namespace, target):
                return await self._autoscalers(namespace, target, began)
            case AccessReview(group, plural, namespace, name, user, verb):
                attributes = {"verb": verb, "group": group, "resource": plural, "namespace": namespace, "name": name}
                return Found({"allowed": await is_allowed(self._client, attributes, user)})
            case Together():
                return None

    async def _autoscalers(self, namespace: str, target: str, began: float) -> Answer:
        """No selector finds an autoscaler by its target. The table that kubectl prints is far smaller than the list."""
        read = partial(self._read, "autoscaling", "v2", "horizontalpodautoscalers", namespace, None)
        table = await read(_TABLE, began, "?includeObject=None")
        if not isinstance(table, Found):
            return table
        items = []
        for name, reference, *_ in (row["cells"] for row in table.value.get("rows") or ()):
            if reference.partition("/")[2] == target:
                found = await read(JSON, began, "?" + urlencode({"fieldSelector": f"metadata.name={name}"}))
                if not isinstance(found, Found):
                    return found
                items += found.value["items"]
        return Found({"items": items})

    async def _read(
        self,
        group: str,
        version: str,
        what: str,
        namespace: str,
        name: str | None,
        accept: str,
        began: float,
        query: str = "",
    ) -> Answer:
        for _ in range(2):
            resource = await self.discovery.resolve(group, version, what)
            if resource is None or (resource.namespaced and not namespace):
                return None
            try:
                found = await self._shared_get(resource.path(namespace, name) + query, accept, began)
            except ApiError as error:
                if error.code == 403:
                    return Failed(_how_to_grant(resource.name, "list" if name is None else "get"), resource.name)
                if error.code != 404:
                    raise
                if error.details.get("name"):
                    return None
                self.discovery.forget(resource)  # Not the object is gone, but this version of its API.
            else:
                return Found(found, resource.name, resource.kind)
        return None

    async def _shared_get(self, path: str, accept: str, began: float) -> Object:
        async def fetch() -> Object:
            try:
                found = await self._client.look_up(path, accept)
            except ClusterError as error:
                code = error.code if isinstance(error, ApiError) else 0
                self._count_read({403: "forbidden", 404: "gone"}.get(code, "error"))
                raise
            self._count_read("found")
            return found

        return await self._reads.read((path, accept), fetch, began)


def _how_to_grant(resource: str, verb: str) -> str:
    if resource == "secrets":
        return "fieldguard may not get secrets; if it must, grant that with a Role in this namespace alone"
    return f"fieldguard may not {verb} {resource}; grant that in a ClusterRole labelled {AGGREGATION_LABEL}=true"

"""Reads, lists and watches objects, and keeps only their metadata."""

from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, contextmanager
from typing import NamedTuple

import msgspec

from webhook.admission.review import Metadata
from webhook.inherit.links import parent_named_in, uid_named_in
from webhook.kube import watch
from webhook.kube.client import JSON, METADATA, METADATA_LIST, ApiError, Client, Object
from webhook.kube.discovery import ApiResource, Discovery
from webhook.policy.rules import Policy

DEFINITIONS = "customresourcedefinitions.apiextensions.k8s.io"
PAGE_SIZE, WHOLE_PAGE_SIZE = 200, 50
"""A page is decoded in one piece, so its size sets the peak of our memory."""


class Place(NamedTuple):
    """The objects of one type in one namespace."""

    resource: str
    namespace: str


class ObjectKey(NamedTuple):
    resource: str
    namespace: str
    name: str

    @property
    def place(self) -> Place:
        return Place(self.resource, self.namespace)


class ObjectMeta(Metadata, rename="camel"):
    namespace: str = ""
    generation: int = 0
    linked_parents: int = 0
    """A hash of the parents that it names outside its metadata."""


def meta_of(obj: Object) -> ObjectMeta:
    return msgspec.json.decode(msgspec.json.encode(obj["metadata"]), type=ObjectMeta)


class Reader:
    def __init__(self, client: Client, discovery: Discovery, policy: Policy) -> None:
        self._client = client
        self._discovery = discovery
        self._links = [link for rule in policy.inherit for link in rule.links if not link.is_in_metadata]

    def needs_whole(self, resource: str) -> bool:
        """Metadata does not show that a link's field has changed. Binding a Pod, for one, raises no generation."""
        return bool(self._links) and resource != DEFINITIONS

    def reduced(self, obj: Object) -> ObjectMeta:
        meta = meta_of(obj)
        meta.linked_parents = hash(
            tuple((parent_named_in(obj, link, meta.namespace), uid_named_in(obj, link)) for link in self._links)
        )
        return meta

    async def resolve(self, name: str) -> ApiResource | None:
        plural, _, group = name.partition(".")
        return await self._discovery.resolve(group, "", plural)

    async def get(self, resource: ApiResource, key: ObjectKey) -> ObjectMeta | None:
        try:
            with self._minding_versions(resource):
                path = resource.path(key.namespace, key.name)
                return self.reduced(await self._client.get(path, accept=self._accept(resource)))
        except ApiError as error:
            if is_gone(error):
                return None
            raise

    async def listed(self, resource: ApiResource, namespace: str = "") -> AsyncIterator[ObjectMeta]:
        size, accept = (WHOLE_PAGE_SIZE, JSON) if self.needs_whole(resource.name) else (PAGE_SIZE, METADATA_LIST)
        with self._minding_versions(resource):
            async for obj in self._client.pages(
                resource.path(namespace), {"limit": str(size)}, accept, may_repeat=True
            ):
                yield self.reduced(obj)

    async def events(self, resource: ApiResource, version: str) -> AsyncGenerator[tuple[str, ObjectMeta], None]:
        """One watch. With no version it begins now."""
        client, path = self._client, resource.path()
        with self._minding_versions(resource):
            version = version or (await client.get(path, {"limit": "1"}, METADATA_LIST))["metadata"]["resourceVersion"]
            async with aclosing(watch.events(client, path, version, accept=self._accept(resource))) as events:
                async for kind, obj in events:
                    yield kind, self.reduced(obj)

    def _accept(self, resource: ApiResource) -> str:
        return JSON if self.needs_whole(resource.name) else METADATA

    @contextmanager
    def _minding_versions(self, resource: ApiResource) -> Iterator[None]:
        """A 404 that names no object means that this version of the type is no longer served."""
        try:
            yield
        except ApiError as error:
            if error.code == 404 and not is_gone(error):
                self._discovery.forget(resource)
            raise


def is_gone(error: ApiError) -> bool:
    return error.code == 404 and bool(error.details.get("name"))

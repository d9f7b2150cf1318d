"""Which resources the cluster serves, and under what names."""

import asyncio
import time
from dataclasses import dataclass

from webhook.kube import urls
from webhook.kube.client import ApiError, Client, Object
from webhook.kube.shared_reads import SharedReads

MAX_CACHED = 1024


@dataclass(frozen=True)
class ApiResource:
    group: str
    version: str
    plural: str
    kind: str
    namespaced: bool
    verbs: tuple[str, ...]
    short_names: tuple[str, ...]

    @property
    def name(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    def path(self, namespace: str = "", name: str | None = None) -> str:
        return urls.resource_path(self.group, self.version, self.plural, namespace if self.namespaced else "", name)

    def answers_to(self, word: str) -> bool:
        """As kubectl reads it: plural, kind or short name, with or without group and version."""
        name, _, rest = word.lower().partition(".")
        return name in (self.plural, self.kind.lower(), *self.short_names) and rest in (
            *("", self.group),
            f"{self.version}.{self.group}",
        )


class Discovery:
    """Remembers what it found. What it did not find, it asks for again: a CRD may be a moment old."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._reads: SharedReads[list[ApiResource]] = SharedReads()
        self._known: dict[tuple[str, str, str], ApiResource] = {}
        self.unavailable: dict[str, ApiError] = {}
        """The API versions that `everything` last had to leave out, such as `metrics.k8s.io/v1beta1`."""

    async def resolve(self, group: str, version: str, kind_or_plural: str) -> ApiResource | None:
        """In that version if it is served, else in the one that the cluster prefers."""
        key = (group, version, kind_or_plural)
        if key in self._known:
            return self._known[key]
        found = await self._in_version(group, version, kind_or_plural) if version else None
        for other in [] if found else await self._versions(group):
            if other != version and (found := await self._in_version(group, other, kind_or_plural)):
                break
        if found is not None:
            if len(self._known) >= MAX_CACHED:
                self._known.clear()
            self._known[key] = found
        return found

    def forget(self, resource: ApiResource) -> None:
        self._known = {key: known for key, known in self._known.items() if known != resource}

    async def in_group(self, group: str) -> list[ApiResource]:
        return _each_once([await self._listed(group, version) for version in await self._versions(group)])

    async def everything(self) -> list[ApiResource]:
        """Core first, then in the API server's order. A version whose own server is down goes to `unavailable`."""
        unavailable = self.unavailable = {}

        async def if_available(group: str, version: str) -> list[ApiResource]:
            try:
                return await self._listed(group, version)
            except ApiError as error:
                unavailable[f"{group}/{version}"] = error
                return []

        groups = (await self._client.get("/apis")).get("groups") or []
        listings = (if_available(group["name"], version) for group in groups for version in _preferred_first(group))
        return _each_once([await self._listed("", "v1"), *await asyncio.gather(*listings)])

    async def _in_version(self, group: str, version: str, kind_or_plural: str) -> ApiResource | None:
        listed = await self._reads.read((group, version), lambda: self._listed(group, version), time.monotonic())
        return next((each for each in listed if kind_or_plural in (each.kind, each.plural)), None)

    async def _versions(self, group: str) -> list[str]:
        if not group:
            return ["v1"]
        found = await self._client.find(urls.group_path(group))
        return _preferred_first(found) if found else []

    async def _listed(self, group: str, version: str) -> list[ApiResource]:
        listing = await self._client.find(urls.group_path(group, version)) or {}
        return [
            ApiResource(
                group,
                version,
                each["name"],
                each["kind"],
                each["namespaced"],
                tuple(each.get("verbs") or ()),
                tuple(each.get("shortNames") or ()),
            )
            for each in listing.get("resources") or ()
            if "/" not in each["name"]
        ]


def _each_once(listings: list[list[ApiResource]]) -> list[ApiResource]:
    """Each resource in the first version that has it."""
    by_name: dict[str, ApiResource] = {}
    for listing in listings:
        for resource in listing:
            by_name.setdefault(resource.name, resource)
    return list(by_name.values())


def _preferred_first(group: Object) -> list[str]:
    versions = [each["version"] for each in group.get("versions") or ()]
    return sorted(versions, key=lambda version: version != group.get("preferredVersion", {}).get("version"))

"""A command's connection to a cluster, and the objects that its arguments name."""

import asyncio
import difflib
import gc
import os
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from webhook.admission.lookups import Lookups
from webhook.admission.review import metadata_of
from webhook.admission.verdict import Settings
from webhook.cli import terminal
from webhook.cli.failures import Failure
from webhook.cli.policy_file import read_policy_file
from webhook.fields.nesting import MAX_DEPTH
from webhook.kube import urls
from webhook.kube.client import JSON, METADATA, METADATA_LIST, ApiError, Client, Object, connect
from webhook.kube.credentials import Connection
from webhook.kube.deep_json import TOO_DEEP
from webhook.kube.discovery import ApiResource
from webhook.lookups.resolver import Resolver
from webhook.policy.exemptions import DEFAULT_NAMESPACE, UNPROTECTED_RESOURCES
from webhook.policy.load import POLICY_KEY, policy_text
from webhook.policy.problems import PolicyError, Problem
from webhook.policy.rules import Policy
from webhook.registration.stamp import is_paused
from webhook.registration.webhooks import NAME, accept_policy
from webhook.state import registration
from webhook.state.objects import LAST_GOOD_POLICY, data_of
from webhook.state.replicas import read_running_replicas
from webhook.tools.operators.source_of_truth import SourceOfTruth
from webhook.tools.registry import read_source_of_truth

T = TypeVar("T")

NESTED_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"
NAMESPACE_VARIABLE = "FIELDGUARD_NAMESPACE"
HOW_TO_NAME_THE_NAMESPACE = f"if fieldguard is in another namespace, set {NAMESPACE_VARIABLE}=NAME"


class NoPolicy(PolicyError):
    """Having found no policy is not the same as a policy with no rules, by which `--prune` removes every label."""

    def __init__(self, namespace: str, advice: str) -> None:
        super().__init__(Problem(None, "", f"no policy was found in the namespace {namespace}: {advice}"))


@dataclass(frozen=True)
class Scope:
    """What `TYPE/NAME`, `TYPE NAME`, `TYPE`, `-n`, `-A` and `-l` select."""

    words: list[str]
    namespace: str | None
    all_namespaces: bool = False
    selector: str | None = None


def describe(resource: ApiResource, obj: Object) -> str:
    return " ".join(as_arguments(resource, obj))


def as_arguments(resource: ApiResource, obj: Object) -> list[str]:
    namespace = obj["metadata"].get("namespace")
    return [f"{resource.name}/{obj['metadata']['name']}", *(["-n", namespace] if namespace else [])]


def identify(resource: ApiResource, obj: Object) -> dict[str, str]:
    """The keys by which JSON output names an object."""
    where = {key: obj["metadata"].get(key, "") for key in ("namespace", "name")}
    return {"apiVersion": resource.api_version, "kind": resource.kind} | where


def own_namespace_in(configuration: Object | None) -> str:
    """The webhooks name it. They are of no help if they are deleted, empty, or not for this user to read."""
    services = (hook["clientConfig"].get("service") for hook in (configuration or {}).get("webhooks") or ())
    registered = next((service["namespace"] for service in services if service), None)
    return registered or os.environ.get(NAMESPACE_VARIABLE) or DEFAULT_NAMESPACE


class Session:
    def __init__(self, client: Client, target: Connection | None = None) -> None:
        self.client = client
        self.unlisted: dict[ApiResource, ApiError] = {}
        """The types that the last sweep could not list."""
        self._target = target or Connection()
        self.resolver = Resolver(client)
        self.discovery = self.resolver.discovery
        self.default_namespace = client.credentials.namespace or "default"

    def command(self, *words: str) -> str:
        """A command for the user to run next, aimed at the same cluster."""
        flags = {"--kubeconfig": self._target.kubeconfig, "--context": self._target.context}
        return shlex.join(
            ["fieldguard", *words, *(word for pair in flags.items() if pair[1] for word in map(str, pair))]
        )

    def for_other_readers(self) -> "Session":
        """Its commands leave out this user's kubeconfig and context."""
        return Session(self.client)

    async def configuration(self) -> Object | None:
        """Our webhook configuration, if this user may see it."""
        try:
            return await self.client.find(registration.PATH)
        except ApiError as error:
            if error.code == 403:
                return None
            raise

    async def settings(self, policy: str | Policy | None = None) -> Settings:
        """What the server goes by, or would with that policy or its file."""
        configuration = await self.configuration()
        namespace = own_namespace_in(configuration)
        if policy is not None:
            return Settings(read_policy_file(policy).policy if isinstance(policy, str) else policy, False, namespace)
        is_known = bool(configuration and configuration.get("webhooks"))
        try:
            installed = await self._installed_policy(namespace)
        except ApiError as error:
            if error.code != 403 or is_known:
                raise
            raise ApiError(403, {"message": f"{error}; {HOW_TO_NAME_THE_NAMESPACE}"}) from None
        if installed is None:
            advice = "apply a valid one, such as `fieldguard init` prints"
            raise NoPolicy(namespace, advice if is_known else f"{HOW_TO_NAME_THE_NAMESPACE}; otherwise {advice}")
        paused = is_paused(configuration) if configuration else await self._do_replicas_say_paused(namespace)
        return Settings(installed, paused, namespace)

    async def _do_replicas_say_paused(self, namespace: str) -> bool:
        """Few may read the registration, as its paths hold a secret."""
        try:
            replicas = await read_running_replicas(self.client, namespace)
        except ApiError as error:
            if error.code == 403:
                return False
            raise
        return any(report.paused for report in replicas.values())

    async def home_of(self, resource: ApiResource, obj: Object) -> SourceOfTruth | None:
        """The object's ancestors, as far as this user may read them."""
        if TOO_DEEP in obj or not obj["metadata"].get("ownerReferences"):
            return None

        def steps() -> Lookups[list[SourceOfTruth | None]]:
            return [
                (yield from read_source_of_truth(resource.kind, metadata_of(obj), obj["metadata"].get("namespace", "")))
            ]

        return (await self.resolver.run(steps()))[0]

    async def _installed_policy(self, namespace: str) -> Policy | None:
        config_maps = urls.config_maps(namespace)
        try:
            text = policy_text(await self.client.find(f"{config_maps}/{NAME}"))
            return accept_policy(text) if text else None
        except PolicyError:
            text = data_of(await self.client.find(f"{config_maps}/{LAST_GOOD_POLICY}")).get(POLICY_KEY, "")
            instead = "so this goes by the last good one" if text else "and no good one is stored"
            terminal.warn(f"the installed policy is not valid, {instead}")
            return accept_policy(text) if text else None

    async def select(
        self, scope: Scope, whole: bool = False, wanted: Callable[[ApiResource], bool] = lambda _: True
    ) -> AsyncIterator[tuple[ApiResource, Object]]:
        """As `select_at_any_depth`, less the objects that are nested too deeply to work on."""
        names = [name for _, name in _types_and_names(scope.words)]
        async for resource, obj in self.select_at_any_depth(scope, whole, wanted):
            if TOO_DEEP not in obj:
                yield resource, obj
            elif len(names) == 1 and names[0]:
                raise Failure(f"{describe(resource, obj)}: {NESTED_TOO_DEEP}")
            else:
                terminal.warn(f"skipped {describe(resource, obj)}: {NESTED_TOO_DEEP}")

    async def select_at_any_depth(
        self, scope: Scope, whole: bool = False, wanted: Callable[[ApiResource], bool] = lambda _: True
    ) -> AsyncIterator[tuple[ApiResource, Object]]:
        """Metadata alone, unless `whole`. With no words, every type that is `wanted`."""
        namespace = "" if scope.all_namespaces else scope.namespace or self.default_namespace
        served = await self.discovery.everything()
        if not scope.words:
            listable = [each for each in served if {"list", "patch"} <= set(each.verbs)]
            types = [each for each in listable if each.name not in UNPROTECTED_RESOURCES and wanted(each)]
            if down := ", ".join(sorted(self.discovery.unavailable)):
                terminal.warn(f"left out the types of {down}, which the cluster cannot serve at the moment")
            async for found in self._sweep([t for t in types if t.namespaced or not namespace], namespace, scope):
                yield found
            return
        for word, name in _types_and_names(scope.words):
            resource = _resolve(word, served, sorted(self.discovery.unavailable))
            if name is None:
                async for obj in self._list(resource, namespace, scope, JSON if whole else METADATA_LIST):
                    yield resource, obj
            elif scope.selector or (scope.all_namespaces and resource.namespaced):
                raise Failure("a name cannot be combined with -A or -l")
            else:
                obj = await self.client.get(resource.path(namespace, name), accept=JSON if whole else METADATA)
                yield resource, _typed(resource, obj)

    async def _list(self, resource: ApiResource, namespace: str, scope: Scope, accept: str) -> AsyncIterator[Object]:
        params = {"labelSelector": scope.selector} if scope.selector else None
        async for obj in self.client.pages(resource.path(namespace), params, accept):
            yield _typed(resource, obj)

    async def _sweep(
        self, types: list[ApiResource], namespace: str, scope: Scope
    ) -> AsyncIterator[tuple[ApiResource, Object]]:
        skipped = self.unlisted = {}
        with terminal.progress("Reading the cluster") as show:
            for index, resource in enumerate(types):
                show(f"Reading {resource.name} ({index + 1} of {len(types)})")
                try:
                    async for obj in self._list(resource, namespace, scope, METADATA_LIST):
                        yield resource, obj
                except ApiError as error:
                    if error.code in (400, 401):
                        raise
                    skipped[resource] = error
        if skipped and len(skipped) == len(types):
            raise next(iter(skipped.values()))
        if skipped:
            names = ", ".join(each.name for each in list(skipped)[:5]) + (", ..." if len(skipped) > 5 else "")
            terminal.warn(f"left out {terminal.counted(len(skipped), 'type')} that could not be listed: {names}")


def _typed(resource: ApiResource, obj: Object) -> Object:
    """A list's items have no type, and metadata alone has the type PartialObjectMetadata."""
    named = {"apiVersion": resource.api_version, "kind": resource.kind}
    return named | obj | named  # In this order of keys, which `owners` prints.


def _types_and_names(words: list[str]) -> list[tuple[str, str | None]]:
    if all("/" in word for word in words):
        return [(word.partition("/")[0], word.partition("/")[2]) for word in words]
    if any("/" in word for word in words):
        raise Failure("write either TYPE/NAME for each object, or TYPE and then names")
    names: list[str | None] = [*words[1:]] or [None]
    return [(word, name) for word in words[0].split(",") for name in names]


def _resolve(word: str, served: list[ApiResource], unavailable: list[str]) -> ApiResource:
    for resource in served:
        if resource.answers_to(word):
            return resource
    close = difflib.get_close_matches(word.lower(), [each.plural for each in served], n=1)
    unless = f", unless it is in {' or '.join(unavailable)}, which it cannot serve at the moment" if unavailable else ""
    hint = f"; did you mean {close[0]!r}?" if close else ""
    raise Failure(f"the cluster has no resource type {word!r}{unless}{hint}")


def run(target: Connection, work: Callable[[Session], Awaitable[T]]) -> T:
    async def connected() -> T:
        async with connect(target) as client:
            return await work(Session(client, target))

    # Otherwise each full collection during a large listing walks all that the libraries have loaded.
    gc.freeze()
    return asyncio.run(connected())

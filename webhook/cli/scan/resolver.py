"""The look-ups of one scan. Each is made once, however many objects need it."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from webhook.admission.lookups import Answer, Failed, Found, Lookup, Lookups, ReadObject, ReadOwner
from webhook.cli import terminal
from webhook.cli.failures import explain
from webhook.cli.session import Session
from webhook.kube import urls
from webhook.kube.client import JSON, METADATA_LIST, ApiError, ClusterError, Object
from webhook.kube.deep_json import TOO_DEEP
from webhook.kube.discovery import ApiResource
from webhook.lookups.driver import drive
from webhook.policy.parents import is_custom_group

T = TypeVar("T")

WORTH_A_LIST = 20
"""After this many reads of owners of one kind, the rest come from one list."""


class ScanResolver:
    def __init__(self, session: Session, namespace: str) -> None:
        """`namespace` is empty for all."""
        self.has_failed = False
        """Whether a read failed for another reason than a missing right, so that the next scan may know more."""
        self.failures = 0
        """How often a failed read has been given as an answer, for any reason."""
        self._session = session
        self._namespace = namespace
        self._answers: dict[Lookup, Answer] = {}
        self._reads: Counter[ReadOwner] = Counter()
        """Of owners, by their kind."""
        self._warned: set[str] = set()
        self._autoscaled: set[tuple[str, str, str, str]] | None = None
        self._lacks_autoscalers = False

    async def run(self, steps: Lookups[T], known: Callable[[Lookup], Answer] = lambda _lookup: None) -> T:
        """`known` answers what it can with no read."""

        async def look_up(lookup: Lookup) -> Answer:
            answer = known(lookup) or await self._answer(lookup)
            self.failures += isinstance(answer, Failed)
            return answer

        return await drive(steps, look_up)

    async def _answer(self, lookup: Lookup) -> Answer:
        if isinstance(lookup, ReadOwner) and lookup not in self._answers:
            await self._list_if_worth_it(lookup)
        if lookup not in self._answers:
            answer = await self._session.resolver.answer(lookup)
            self.has_failed |= isinstance(answer, Failed) and not answer.forbidden
            if isinstance(answer, Failed) and isinstance(lookup, ReadObject) and lookup.plural not in self._warned:
                self._warned.add(lookup.plural)
                why = f"you may not get {answer.forbidden}" if answer.forbidden else answer.reason
                terminal.warn(f"what depends on {lookup.plural} may be missing or wrong: {why}")
            self._answers[lookup] = _trimmed(answer) if isinstance(answer, Found) else answer
        return self._answers[lookup]

    async def _list_if_worth_it(self, owner: ReadOwner) -> None:
        """An operator may have thousands of parents. Any that the list lacks is still read by itself."""
        group, _, version = owner.api_version.rpartition("/")
        self._reads[kind := replace(owner, namespace="", name="")] += 1
        if self._reads[kind] != WORTH_A_LIST or not is_custom_group(group):
            return
        with suppress(ClusterError, urls.BadName):
            resource = await self._session.discovery.resolve(group, version, owner.kind)
            if resource and resource.namespaced:
                accept = JSON if owner.whole else METADATA_LIST
                async for obj in self._session.client.pages(resource.path(self._namespace), accept=accept):
                    lookup = replace(owner, namespace=obj["metadata"]["namespace"], name=obj["metadata"]["name"])
                    if TOO_DEEP not in obj:
                        self._answers.setdefault(lookup, _trimmed(Found(obj, resource.name, resource.kind)))

    async def is_autoscaled(self, resource: ApiResource, obj: Object) -> bool:
        if self._autoscaled is None:
            self._autoscaled = set()
            path = urls.resource_path("autoscaling", "v2", "horizontalpodautoscalers", self._namespace, None)
            try:
                async for each in self._session.client.pages(path):
                    target = each["spec"]["scaleTargetRef"]
                    group = target.get("apiVersion", "").rpartition("/")[0]
                    self._autoscaled.add((each["metadata"]["namespace"], group, target["kind"], target["name"]))
            except ApiError as error:
                self.has_failed |= error.code != 403
                self._lacks_autoscalers = True
                terminal.warn(f"what depends on autoscalers may be missing or wrong: {explain(error)}")
        self.failures += self._lacks_autoscalers
        metadata = obj["metadata"]
        return (metadata.get("namespace", ""), resource.group, resource.kind, metadata["name"]) in self._autoscaled


def _trimmed(found: Found) -> Found:
    """An Application's status can be a hundred times its spec. Decisions read only what it has let go."""
    if found.kind != "Application":
        return found
    resources = (found.value.get("status") or {}).get("resources") or ()
    status = {"resources": [each for each in resources if each.get("requiresPruning")]}
    return replace(found, value=found.value | {"status": status})

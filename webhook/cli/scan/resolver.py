"""The look-ups of one scan. Each is made once, however many objects need it."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from webhook.admission.lookups import Answer, Failed, Found, Lookup, Lookups, ReadObject
from webhook.cli import terminal
from webhook.cli.failures import explain
from webhook.cli.session import Session
from webhook.kube import urls
from webhook.kube.client import ApiError, Object
from webhook.kube.discovery import ApiResource
from webhook.lookups.driver import drive

T = TypeVar("T")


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
        if lookup not in self._answers:
            answer = await self._session.resolver.answer(lookup)
            self.has_failed |= isinstance(answer, Failed) and not answer.forbidden
            if isinstance(answer, Failed) and isinstance(lookup, ReadObject) and lookup.plural not in self._warned:
                self._warned.add(lookup.plural)
                why = f"you may not get {answer.forbidden}" if answer.forbidden else answer.reason
                terminal.warn(f"what depends on {lookup.plural} may be missing or wrong: {why}")
            self._answers[lookup] = _trimmed(answer) if isinstance(answer, Found) else answer
        return self._answers[lookup]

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

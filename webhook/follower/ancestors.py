"""Answers a plan's questions, and remembers where the children are that depend on each ancestor.

An answer may be a moment old. That does no harm, as a plan only decides whether to ask the webhook, which reads again.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from webhook.admission.questions import Answer, Asking, Failed, Found, Question, ReadObject, ReadOwner, Together, step
from webhook.follower.digests import Digests, Recent, merged
from webhook.follower.reading import Item, item_of
from webhook.kube import urls
from webhook.kube.client import ClusterError
from webhook.lookups.facts import Facts

T = TypeVar("T")

KEPT_ANSWERS = 256
_ABSENT = 0


class Place(NamedTuple):
    """The objects of one type in one namespace, or with no namespace in all."""

    resource: str
    namespace: str = ""


class Name(NamedTuple):
    resource: str
    namespace: str
    name: str

    @property
    def place(self) -> Place:
        return Place(self.resource, self.namespace)


@dataclass(slots=True)
class _Dependents:
    digest: int | None = None
    """Of the ancestor as it was read. None until then."""
    places: tuple[Place, ...] = ()


class Ancestors:
    def __init__(self, facts: Facts, digests: Digests, watch: Callable[[str], Awaitable[None]]) -> None:
        self.types: set[str] = set()
        """Of all the ancestors that were asked for."""
        self.forbidden: set[str] = set()
        self._facts = facts
        self._digests = digests
        self._watch = watch
        self._dependents: Recent[_Dependents] = Recent()
        self._answers: dict[tuple[Name, bool], Answer] = {}

    async def run(self, asking: Asking[T], child: Name, is_fresh: bool = False) -> T:
        """Raises ClusterError if a read fails for a reason that may pass."""
        answer: Answer = None
        while True:
            question, result = step(asking, answer)
            if question is None:
                assert result is not None
                return result
            answer = None if isinstance(question, Together) else await self._answer(question, child, is_fresh)

    def affected_by(self, name: Name, item: Item | None) -> tuple[Place, ...]:
        """Where children depend on something that has changed in this object. `item` is None if it is gone."""
        if name.resource not in self.types or (dependents := self._dependents.get(hash(name))) is None:
            return ()
        digest = self._digest(name, item)
        if digest == dependents.digest:
            return ()
        # A new entry, by which a read that is under way can tell that its answer may be too old to keep.
        self._dependents.put(hash(name), _Dependents(digest, () if item else dependents.places))
        for whole in (False, True):
            self._answers.pop((name, whole), None)
        return dependents.places

    def forget_answers(self) -> None:
        self._answers.clear()

    def age(self) -> None:
        self._dependents.age()
        self.forbidden.clear()

    def _digest(self, name: Name, item: Item | None) -> int:
        return self._digests.as_ancestor(name.resource, item) if item else _ABSENT

    async def _answer(self, question: Question, child: Name, is_fresh: bool) -> Answer:
        if (name := await self._name_in(question)) is None:
            return None
        if name == child:
            return await self._read(question)
        if (dependents := self._dependents.get(hash(name))) is None:
            self._dependents.put(hash(name), dependents := _Dependents())
        if child.place not in dependents.places:
            dependents.places += (child.place,)
        key = (name, isinstance(question, ReadObject) and question.whole)
        if key in self._answers and not is_fresh:
            answer = self._answers[key] = self._answers.pop(key)
            return answer
        self.types.add(name.resource)
        await self._watch(name.resource)  # First, so that no change falls between the read and the watch.
        answer = await self._read(question)
        if self._dependents.get(hash(name)) is dependents:
            found = item_of(answer.value) if isinstance(answer, Found) else None
            dependents.digest = merged(dependents.digest, self._digest(name, found))
            self._answers[key] = answer
            if len(self._answers) > KEPT_ANSWERS:
                del self._answers[next(iter(self._answers))]
        return answer

    async def _name_in(self, question: Question) -> Name | None:
        """None if the cluster has no such type."""
        if isinstance(question, ReadOwner):
            (group, _, version), what = question.api_version.rpartition("/"), question.kind
        else:
            assert isinstance(question, ReadObject)
            group, version, what = question.group, question.version, question.plural
        try:
            resource = await self._facts.discovery.resolve(group, version, what)
        except urls.BadName:
            return None
        if resource is None:
            return None
        return Name(resource.name, question.namespace if resource.namespaced else "", question.name)

    async def _read(self, question: Question) -> Answer:
        [answer] = await self._facts.run(_asking(question))
        if isinstance(answer, Failed):
            if not answer.forbidden:
                raise ClusterError(f"an ancestor could not be read: {answer.reason}")
            self.forbidden.add(answer.forbidden)
        elif answer is not None:
            self.forbidden.discard(answer.resource)
        return answer


def _asking(question: Question) -> Asking[list[Answer]]:
    return [(yield question)]

"""What a decision may need to know about the cluster.

A decision is a generator: it yields a look-up and is sent the answer. So it does no I/O itself, asks only what the
request at hand needs, and runs unchanged in the server and on the command line.
"""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from webhook.admission.review import UserInfo

T = TypeVar("T")


@dataclass(frozen=True)
class ReadObject:
    group: str
    plural: str
    namespace: str
    name: str
    version: str = ""
    """Empty for the version that the cluster prefers."""
    whole: bool = False
    """Metadata is enough unless this is set."""


@dataclass(frozen=True)
class ReadOwner:
    api_version: str
    kind: str
    namespace: str
    name: str
    whole: bool = False


@dataclass(frozen=True)
class ListObjects:
    group: str
    plural: str
    namespace: str
    labels: str = ""
    """A label selector, as kubectl takes it."""
    whole: bool = True
    """Otherwise the items hold only metadata."""


@dataclass(frozen=True)
class ListAutoscalers:
    """The answer holds at least those that target an object of this name."""

    namespace: str
    target: str


@dataclass(frozen=True)
class AccessReview:
    group: str
    plural: str
    namespace: str
    name: str
    user: UserInfo = field(compare=False)
    verb: str = "override"


@dataclass(frozen=True)
class Found:
    value: dict[str, Any]
    resource: str = ""
    kind: str = ""


@dataclass(frozen=True)
class Failed:
    reason: str
    """What could not be read and why, with the fix where there is one."""
    forbidden: str = ""
    """The resource, if it was RBAC that refused the read."""


@dataclass(frozen=True)
class Together:
    """Says that these look-ups come next, so that they can be made at once. Each is then asked as usual.

    It has no answer of its own, and a driver that gains nothing from it may pass it over.
    """

    lookups: tuple["Lookup", ...]


Lookup = ReadObject | ReadOwner | ListObjects | ListAutoscalers | AccessReview | Together
Answer = Found | Failed | None
"""None: there is no such object."""
Lookups = Generator[Lookup, Answer, T]


def together(*lookups: Lookup) -> Lookups[list[Answer]]:
    """The answers to look-ups that do not depend on each other."""
    if len(lookups) > 1:
        yield Together(lookups)
    answers = []
    for lookup in lookups:
        answers.append((yield lookup))
    return answers


def step(steps: Lookups[T], answer: Answer) -> tuple[Lookup | None, T | None]:
    """The next look-up, or the result. A StopIteration cannot cross a thread or a coroutine, so this catches it."""
    try:
        return steps.send(answer), None
    except StopIteration as done:
        return None, done.value

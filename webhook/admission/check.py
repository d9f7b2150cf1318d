"""The contract for a check: one thing that fieldguard looks for in a write."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, ParamSpec, TypeVar

import msgspec

from webhook.admission.findings import Finding
from webhook.admission.questions import Asking
from webhook.admission.review import Review
from webhook.admission.verdict import Job, Settings
from webhook.fields.entries import Entry
from webhook.policy.globs import Globs
from webhook.policy.scope import Rule

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R", bound=Rule)

Watched = Iterable[tuple[Globs, str]]
"""Resources, each with a subresource or the empty string."""


class Write(msgspec.Struct, frozen=True):
    """A review, with the parts of its object that earlier checks may have edited."""

    review: Review
    settings: Settings
    now: float
    entries: list[Entry]
    metadata: Mapping[str, Mapping[str, str] | None]
    """The maps `labels` and `annotations`."""
    earlier: Sequence[Finding] = ()
    """What the earlier checks found."""


def asks_nothing(function: Callable[P, T]) -> Callable[P, Asking[T]]:
    """Lets a plain function stand where look-ups are allowed."""

    def asking(*arguments: P.args, **keywords: P.kwargs) -> Asking[T]:
        yield from ()
        return function(*arguments, **keywords)

    return asking


def main_resource(rule: Rule) -> Watched:
    return [(rule.resources, "")]


def advisory(_settings: Settings, _rule: Rule) -> Job:
    return Job.ADVISE


@dataclass(frozen=True, eq=False)
class Check(Generic[R]):
    name: str
    """Its findings carry this, and the log shows it."""
    operation: Literal["CREATE", "UPDATE", "DELETE"]
    rules: Callable[[Settings], Sequence[R]]
    """The rules under which it works."""
    run: Callable[[Write, Collection[R]], Asking[Sequence[Finding]]]
    condition: Callable[[Sequence[R]], str]
    """CEL that is true for every write in which `run` could find something. It may be true for others too."""
    job: Callable[[Settings, R], Job] = advisory
    """Decides which webhook is called for a rule, and so whether an outage blocks the write."""
    watches: Callable[[R], Watched] = main_resource
    is_protection: bool = True
    """Exempt users and namespaces pass it."""
    may_revert: bool = False
    """Such checks run first and are acted on together, as a write can be reverted only once."""
    needs_protected_entry: bool = False
    """It finds nothing unless the object has an entry that a rule protects, and the requester is no writer of it."""
    yields_to_denial: bool = False
    """It needs a look-up, and would add nothing to a write that an earlier check denies."""
    simplified: Callable[[R], R] = lambda rule: rule
    """A rule for which the condition is shorter, and true more often. It is used if the exact one does not fit."""

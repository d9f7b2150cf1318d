"""The contract for a check: one thing that fieldguard looks for in a write."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, ParamSpec, TypeVar

import msgspec

from webhook.admission.findings import Finding
from webhook.admission.lookups import Lookups
from webhook.admission.ownership import Ownership
from webhook.admission.review import Review
from webhook.admission.verdict import Job, Settings
from webhook.fields.entries import Entry
from webhook.policy.globs import Globs
from webhook.policy.scope import Rule

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R", bound=Rule)

Operation = Literal["CREATE", "UPDATE", "DELETE"]
Watched = Iterable[tuple[Globs, str]]
"""Resources, each with a subresource or the empty string."""


class Write(msgspec.Struct, frozen=True):
    """A review, with the parts of its object that earlier checks may have edited."""

    review: Review
    ownership: Ownership
    settings: Settings
    now: float
    entries: list[Entry]
    metadata: Mapping[str, Mapping[str, str] | None]
    """The maps `labels` and `annotations`."""
    earlier: Sequence[Finding] = ()
    """What the earlier checks found."""


class Signal(NamedTuple):
    """A sign, in CEL, that an update may matter to a check. It may be true too often, but never too seldom."""

    test: str
    """Worked out once for a write, however many checks and rules give it."""
    also: str = "true"
    """Asked only for a rule under which the requester is an outsider."""
    needs_entry: bool = True
    """It matters only on an object with an entry that the rule protects. `also` then knows that as `entry`."""


def needs_no_lookups(function: Callable[P, T]) -> Callable[P, Lookups[T]]:
    """Lets a plain function stand where look-ups are allowed."""

    def steps(*arguments: P.args, **keywords: P.kwargs) -> Lookups[T]:
        yield from ()
        return function(*arguments, **keywords)

    return steps


def main_resource(rule: Rule) -> Watched:
    return [(rule.resources, "")]


def advisory(_settings: Settings, _rule: Rule) -> Job:
    return Job.ADVISE


@dataclass(frozen=True, eq=False)
class Check(Generic[R]):
    name: str
    """Its findings carry this, and the log shows it."""
    operation: Operation
    rules: Callable[[Settings], Sequence[R]]
    """The rules under which it works."""
    run: Callable[[Write, Collection[R]], Lookups[Sequence[Finding]]]
    condition: Callable[[Sequence[R]], str] | None
    """CEL that is true for every write in which `run` could find something. It may be true for others too."""
    job: Callable[[Settings, R], Job] = advisory
    """Decides which webhook is called for a rule, and so whether an outage blocks the write."""
    watches: Callable[[R], Watched] = main_resource
    is_protection: bool = True
    """Exempt users and namespaces pass it."""
    may_revert: bool = False
    """Such checks run first and are acted on together, as a write can be reverted only once."""
    yields_to_denial: bool = False
    """It needs a look-up, and would add nothing to a write that an earlier check denies."""
    signals: Callable[[R], Sequence[Signal]] | None = None
    """Where an update fails open, these stand in for `condition`."""

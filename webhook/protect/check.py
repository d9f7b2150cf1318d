"""What a protect check is, and what it is given. `pipeline/run.py` does the rest."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from webhook.admission.check import Operation, Signal, Write
from webhook.admission.lookups import Lookups
from webhook.admission.review import Metadata, Review
from webhook.admission.verdict import Job
from webhook.fields.entries import Entry, by_identity
from webhook.policy.globs import Globs
from webhook.policy.protect import ProtectRule
from webhook.policy.resources import CRDS
from webhook.protect.conditions.signals import TOUCHED
from webhook.protect.deployed import deploys
from webhook.protect.protected import protecting
from webhook.protect.requester import is_manager
from webhook.protect.tool import Tools
from webhook.protect.violation import Violation


class Concern(Enum):
    """What a check's violations are about. That decides which exceptions can lift them."""

    FIELDS = auto()
    """An `allow` entry, the rule's lists of fields, and the except-fields annotation."""
    MARKS = auto()
    """Labels, annotations and references that steer protection. Only an `allow` entry that covers them."""
    OBJECT = auto()
    """Only an `allow` entry without `fields`."""
    CONTENTS = auto()
    """The same, for a namespace or a CRD, which holds objects that the rule may guard."""


class OutsidersWrite:
    """A write, with the rules under which its requester is an outsider."""

    def __init__(self, write: Write, concern: Concern, rules: Collection[ProtectRule], tools: Tools) -> None:
        self.write = write
        self.review = write.review
        self.ownership = write.ownership
        self.tools = tools
        self._concern = concern
        self._rules = rules

    def rules(self) -> list[ProtectRule]:
        """Those that reach the object, whether or not they protect one of its entries."""
        review = self.review
        if self._concern is Concern.CONTENTS:
            reaching = [rule for rule in self._rules if _may_guard_contents(rule, review)]
        else:
            reaching = [rule for rule in self._rules if rule.reaches(review.resource, review.namespace)]
        return [rule for rule in reaching if not is_manager(rule, review, self.ownership)]

    def protected(
        self, entries: Iterable[Entry] | None = None, stored: Metadata | None = None
    ) -> Iterator[tuple[ProtectRule, Entry]]:
        """Each entry, of the stored ones by default, with each rule that protects it."""
        for entry in self.review.old_entries.values() if entries is None else entries:
            for rule in protecting(self.write, entry, stored):
                if rule in self._rules and not is_manager(rule, self.review, self.ownership):
                    yield rule, entry

    def deployers(self, stored: Metadata | None = None) -> dict[ProtectRule, Entry]:
        """For each rule, the entry of the protected manager that deploys the object."""
        stored = stored or self.review.old
        entries = sorted(by_identity(stored.managed_fields).values(), key=lambda entry: entry.operation)
        found: dict[ProtectRule, Entry] = {}
        for rule, entry in self.protected(entries, stored):
            # Anyone can add an entry under a name that the tool deploys nothing with. It must not hide the real one.
            if rule not in found and deploys(rule, entry, entries) and self.is_managed(rule, entry, stored):
                found[rule] = entry
        return found

    def is_managed(self, rule: ProtectRule, entry: Entry, metadata: Metadata) -> bool:
        return not rule.tool or self.tools[rule.tool].manages(self.review, metadata, rule, entry.manager)


def _may_guard_contents(rule: ProtectRule, review: Review) -> bool:
    if review.resource == CRDS:
        return rule.reaches_resource(review.name)
    if review.resource != "namespaces" or review.name not in rule.namespaces or review.name in rule.except_namespaces:
        return False
    return not rule.namespace_selector or rule.namespace_selector.matches(review.old.labels or {})


@dataclass(frozen=True, eq=False)
class ProtectCheck:
    name: str
    detect: Callable[[OutsidersWrite], Lookups[Sequence[Violation]]]
    applies: Callable[[ProtectRule], object]
    """Whether a rule asks for this check."""
    concerns: Concern = Concern.FIELDS
    operation: Operation = "UPDATE"
    resources: Callable[[ProtectRule], Globs] = lambda rule: rule.resources
    subresources: tuple[str, ...] = ("",)
    asks_tool: bool = False
    """Its violations matter only if the rule's tool would undo the write, and is not paused."""
    speaks_once: bool = False
    """What it finds does not depend on the rule, so only the rule with the strictest mode reports it."""
    signals: Callable[[ProtectRule], Sequence[Signal]] = lambda _rule: [TOUCHED]
    """For an update: what the condition that fails open must notice."""
    condition: Callable[[Sequence[ProtectRule]], str] | None = None
    """Its own CEL. Only a check that may fail closed needs one, or one that is about no update of a guarded object."""
    job: Job = Job.ADVISE
    """`ENFORCE` lets it fail closed, under a rule that enforces."""
    may_revert: bool = False
    yields_to_denial: bool = False


def guarding(guard: str) -> Callable[[ProtectRule], bool]:
    return lambda rule: guard in rule.guards

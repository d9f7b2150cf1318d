"""The policy compiled for matching: defaults filled in, presets expanded, patterns parsed."""

from functools import lru_cache

from webhook.policy import model
from webhook.policy.globs import Globs
from webhook.policy.inherit import BACKFILL_MANAGER, RECORD_MANAGER, InheritRule
from webhook.policy.observe import ObserveRule
from webhook.policy.people import People
from webhook.policy.protect import ProtectRule
from webhook.policy.scope import Rule, Subjects
from webhook.policy.source import Source


class Policy:
    def __init__(self, document: model.Document, source: Source, text: str, digest: str) -> None:
        self.document = document
        self.source = source
        self.text = text
        self.digest = digest
        self.fails_closed = document.failure_policy == "Fail"
        self.exempt = Subjects(Globs(document.exempt.users), Globs(document.exempt.groups))
        self.exempt_namespaces = Globs(document.exempt.namespaces)
        self.protect = tuple(ProtectRule(rule, document.mode) for rule in document.protect)
        self.inherit = tuple(InheritRule(rule, document.mode) for rule in document.inherit)
        self.observe = tuple(map(ObserveRule, document.observe))
        self.rules: tuple[Rule, ...] = (*self.protect, *self.inherit, *self.observe)
        self.people = People(document.people)
        for rule in self.rules:
            rule.people = self.people
        self.messages = {rule.name: rule.message for rule in self.protect if rule.message}
        # With these caches, the number of rules does not show in the time that a review takes.
        self.naming = lru_cache(maxsize=4096)(self._naming)
        self.inheriting = lru_cache(maxsize=4096)(self._inheriting)

    def guarding(self, guard: str) -> list[ProtectRule]:
        return [rule for rule in self.protect if guard in rule.guards]

    def _naming(self, manager: str, subresource: str, resource: str, namespace: str) -> tuple[ProtectRule, ...]:
        """The rules that may protect what `manager` set through `subresource`. `protect/protected.py` decides."""
        return tuple(
            rule
            for rule in self.protect
            if manager not in ("", RECORD_MANAGER, BACKFILL_MANAGER)
            and rule.may_protect(manager, subresource)
            and rule.reaches(resource, namespace)
        )

    def _inheriting(self, resource: str, namespace: str) -> tuple[InheritRule, ...]:
        return tuple(rule for rule in self.inherit if rule.reaches(resource, namespace))

"""What a decision starts from, and what it comes to."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import msgspec

from webhook.admission.findings import Finding
from webhook.policy.exemptions import DEFAULT_NAMESPACE
from webhook.policy.protect import ProtectRule
from webhook.policy.rules import Policy
from webhook.policy.scope import Mode

Patch = list[dict[str, Any]]


class Job(StrEnum):
    """The shares into which the registration splits the work, as only two of them may fail closed."""

    ADVISE = "advise"
    """Protect rules that audit or warn, and every check that must never block a write during an outage."""
    ENFORCE = "enforce"
    INHERIT = "inherit"
    REQUIRE = "require"
    """Creating a child under an enforcing inherit rule with `required`."""
    RELABEL = "relabel"
    """A namespace leaves a rule's selector. The other webhooks go by its new labels, and so are not called."""
    EVICT = "evict"


ALL_JOBS = frozenset(Job)


@dataclass(frozen=True)
class Settings:
    policy: Policy
    paused: bool = False
    own_namespace: str = DEFAULT_NAMESPACE

    def mode_of(self, rule: ProtectRule) -> Mode:
        return "audit" if self.paused else rule.mode

    def protect_job(self, rule: ProtectRule) -> Job:
        return Job.ENFORCE if self.mode_of(rule) == "enforce" else Job.ADVISE


class Verdict(msgspec.Struct, frozen=True):
    denial: str | None = None
    patch: Patch = []
    warnings: Sequence[str] = ()
    findings: Sequence[Finding] = ()
    subject: tuple[str, str] | None = None
    """For a scale or an eviction, the kind and UID of the object."""

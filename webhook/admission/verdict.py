"""What a decision starts from, and what it comes to."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from webhook.admission.findings import Finding
from webhook.policy.exemptions import DEFAULT_NAMESPACE
from webhook.policy.rules import InheritRule, Mode, Policy, ProtectRule

Patch = list[dict[str, Any]]


class Job(StrEnum):
    """The shares into which the registration splits the work, as only two of them may fail closed."""

    ADVISE = "advise"
    """Protect rules that audit or warn, and all that moves ownership to keep it from being lost."""
    ENFORCE = "enforce"
    INHERIT = "inherit"
    REQUIRE = "require"
    """Creating a child under an enforcing inherit rule with `required`."""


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


def creation_job(rule: InheritRule) -> Job:
    return Job.REQUIRE if rule.required and rule.mode == "enforce" else Job.INHERIT


@dataclass(slots=True)
class Verdict:
    denial: str | None = None
    patch: Patch = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    labels: dict[str, str] | None = None
    """The object's labels once `patch` is applied."""
    subject: tuple[str, str] | None = None
    """For `/scale`, the kind and UID of the scaled object."""

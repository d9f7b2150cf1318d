"""What a check found."""

from dataclasses import dataclass

from webhook.policy.rules import Mode

_DONE = {
    "deny": "denied",
    "revert": "reverted",
    "override": "overridden",
    "preserve": "preserved",
    "warn": "warned",
    "inherit": "inherited",
    "restore": "restored",
}
ROUTINE_OUTCOMES = frozenset({"inherited", "would-inherit", "preserved", "would-preserve"})
"""Those that stand in nobody's way."""


def outcome_of(action: str, mode: Mode) -> str:
    return _DONE[action] if mode == "enforce" else f"would-{action}"


@dataclass(slots=True)
class Finding:
    rule: str
    mode: Mode
    outcome: str
    owner: str
    """The field manager, or for inheritance the ancestor."""
    fields: list[str]
    detail: str = ""
    is_inheritance: bool = False
    forbidden: str = ""
    """The resource of an ancestor that RBAC kept us from reading."""

"""The presets, read from `presets.yaml`."""

from enum import StrEnum, auto
from importlib.resources import files
from typing import Literal

import msgspec
import yaml

from webhook.policy.globs import Globs


class Protects(StrEnum):
    """Which of an object's managedFields entries a rule protects."""

    MANAGERS = auto()
    """Those of the managers that it names."""
    OWNER = auto()
    """That of whoever set the owner reference to one of its `parents`."""
    OPERATORS = auto()
    """On an operator's child, every program's but a deploy tool's."""
    REPLICAS = auto()
    """What an autoscaler sets through `/scale`."""

    @property
    def is_about_children(self) -> bool:
        return self in (Protects.OWNER, Protects.OPERATORS)

    def counts(self, subresource: str) -> bool:
        """Whether an entry that was made through this subresource can be protected."""
        return self is not Protects.REPLICAS or subresource == "scale"


class Companion(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A controller that is meant to change some of the tool's fields. It works as an `allow` entry."""

    users: tuple[str, ...]
    fields: tuple[str, ...]
    source: str
    """Where in its source code it makes these changes."""
    resources: tuple[str, ...] | None = None
    names: tuple[str, ...] | None = None


class Preset(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename="camel"):
    managers: tuple[str, ...]
    advice: str
    """How to make the change properly, as the first of the ways forward."""
    after_override: str
    """What `fieldguard override` says about making a hand edit last."""
    writers: tuple[str, ...] | None = None
    """None for a tool that runs as whoever calls it, so that its manager name must be trusted."""
    always_named: bool = False
    """The tool sends its manager name with every request, so a write with no name is never the tool's."""
    action: Literal["deny", "revert"] = "deny"
    protects: Protects = Protects.MANAGERS
    tool: str = ""
    """The module in `webhook.tools` that makes its look-ups, if it needs any."""
    routine: tuple[str, ...] = ()
    """Fields that people add as an order, such as a restart. They never count as additions."""
    companions: tuple[Companion, ...] = ()
    guards: tuple[str, ...] = ("changes",)
    """For a rule that names none."""


_DATA = yaml.safe_load((files(__package__) / "presets.yaml").read_text())
OPERATOR_ENTRIES = [entry for preset in _DATA.values() for entry in preset.pop("entries", ())]
PRESETS = msgspec.convert(_DATA, dict[str, Preset])
DEPLOY_TOOLS = Globs(
    name for preset in PRESETS.values() if preset.protects is Protects.MANAGERS for name in preset.managers
)

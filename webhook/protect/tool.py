"""The interface between the pipeline and what is known of a tool such as Flux."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from webhook.admission.lookups import Lookups
from webhook.admission.review import Metadata, Review
from webhook.admission.target import Target
from webhook.fields.entries import Entry
from webhook.fields.paths import Path
from webhook.policy.protect import ProtectRule
from webhook.protect.violation import Violation


class DeploySource(NamedTuple):
    """What a tool deploys an object from, such as a Kustomization."""

    tool: str
    kind: str
    name: str
    place: str
    """Where people edit it."""


class Keeping(NamedTuple):
    """What it takes for a field that is set by hand to outlast the tool's next run."""

    manager: str = ""
    """The field manager to set it under."""
    before: str = ""
    """The command that stops the tool, if nothing less will do. `after` starts it again."""
    after: str = ""
    remark: str = ""


class Tool:
    """What a preset needs beyond its data. A module in `webhook.tools` overrides the parts that it needs."""

    marks: Collection[str] = ()
    """The keys of the labels and annotations that count only if the tool wrote them."""

    def manages(self, review: Review, stored: Metadata, rule: ProtectRule, owner: str) -> bool:
        """False for an object that the tool made or marked, and never deploys again."""
        return True

    def screen(self, target: Target, violation: Violation) -> Lookups[list[Violation]]:
        """What is left of the violation if the requester is the tool, under an account that `writers` lacks."""
        yield from ()
        return [violation]

    def judge(self, target: Target, violation: Violation) -> Lookups[list[Violation]]:
        """What is left of the violation, given what the tool would do about the write."""
        raise NotImplementedError

    def source_of(self, metadata: Metadata, manager: str) -> DeploySource | None:
        """For an object on which this manager of the tool's has an entry."""
        return None

    def keeping(self, metadata: Metadata, entry: Entry, path: Path) -> Keeping | None:
        """None if the entry is not this tool's, or if the tool leaves such a field alone."""
        return None

    def after_override(self, metadata: Metadata) -> list[str]:
        """Advice for this very object, in place of the preset's `afterOverride`."""
        return []


Tools = Mapping[str, Tool]

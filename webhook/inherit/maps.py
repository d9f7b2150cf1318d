"""The maps in an object's metadata whose keys can be inherited.

An inherited key has no owner in managedFields. That is how it is told from the object's own.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from webhook.admission.review import Metadata
from webhook.fields import outlines
from webhook.fields.paths import Path
from webhook.inherit.parents import has_parents


@dataclass(frozen=True)
class MetadataMap:
    name: str
    noun: str

    @property
    def path(self) -> Path:
        return ("f:metadata", f"f:{self.name}")

    def path_of(self, key: str) -> Path:
        return (*self.path, f"f:{key}")

    def of(self, metadata: Metadata) -> Mapping[str, str]:
        return getattr(metadata, self.name) or {}

    def owned_keys(self, metadata: Metadata) -> set[str]:
        entries = metadata.managed_fields or ()
        return {step[2:] for entry in entries for step in outlines.node_at(entry.outline, self.path) or ()}

    def inherited_keys(self, metadata: Metadata) -> set[str]:
        """An object with no parents inherited nothing, and with no managedFields there is no telling."""
        if not (self.of(metadata) and has_parents(metadata) and metadata.managed_fields):
            return set()
        return self.of(metadata).keys() - self.owned_keys(metadata)


LABELS = MetadataMap("labels", "label")
MAPS = (LABELS,)

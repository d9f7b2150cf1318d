"""The maps in an object's metadata whose keys can be inherited."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from webhook.admission.review import Metadata
from webhook.fields import outlines
from webhook.fields.entries import Entry
from webhook.fields.paths import Path, render

ANNOTATION_BYTES = 256 * 1024
"""The API server's limit on all of an object's annotation keys and values together."""
HEADROOM = 1024
"""Left free for what controllers add afterwards, such as a Deployment's revision or a claim's binding."""


@dataclass(frozen=True, eq=False)
class MetadataMap:
    name: str
    noun: str
    max_bytes: int | None = None

    @property
    def path(self) -> Path:
        return ("f:metadata", f"f:{self.name}")

    def path_of(self, key: str) -> Path:
        return (*self.path, f"f:{key}")

    @lru_cache(maxsize=256)  # noqa: B019  # There are only two instances, and they live for ever.
    def spelled(self, key: str) -> str:
        return render(self.path_of(key))

    def of(self, metadata: Metadata) -> Mapping[str, str]:
        return getattr(metadata, self.name) or {}

    def keys_owned_by(self, entries: Iterable[Entry] | None) -> set[str]:
        return {step[2:] for entry in entries or () for step in outlines.node_at(entry.outline, self.path) or ()}

    def overflowing(self, current: Mapping[str, str], added: Mapping[str, str], extra_bytes: int = 0) -> list[str]:
        """The added keys that there is no room for. Small values go first, so that one large one costs only itself."""
        if self.max_bytes is None or not added:
            return []
        room, left_out = self.max_bytes + extra_bytes - sum(_size(*pair) for pair in current.items()), []
        for key in sorted(added, key=lambda key: _size(key, added[key])):
            growth = _size(key, added[key]) - (_size(key, current[key]) if key in current else 0)
            if growth > max(room, 0):
                left_out.append(key)
            else:
                room -= growth
        return left_out


def edited(values: Mapping[str, str] | None, changes: Mapping[str, str | None]) -> dict[str, str]:
    """None removes a key."""
    return {key: value for key, value in {**(values or {}), **changes}.items() if value is not None}


def _size(key: str, value: str) -> int:
    return len(key.encode()) + len(value.encode())


LABELS = MetadataMap("labels", "label")
ANNOTATIONS = MetadataMap("annotations", "annotation", ANNOTATION_BYTES - HEADROOM)
MAPS = (LABELS, ANNOTATIONS)

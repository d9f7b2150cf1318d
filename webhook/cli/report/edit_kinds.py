"""Which other hand edits one edit stands for. An added env var stands for every addition to that list."""

import json
import re
from typing import NamedTuple

from webhook.cli.report.rule_text import covering
from webhook.fields.paths import ANNOTATIONS, PLAIN_NAME, Path, is_item, render
from webhook.fields.patterns import Item

KUBECTLS_OWN: tuple[Path, ...] = tuple(
    ("f:spec", "f:template", "f:metadata", "f:annotations", f"f:kubectl.kubernetes.io/{key}")
    for key in ("restartedAt", "default-container")
)
"""Many operators keep these annotations and drop all others, so each stands only for itself."""

_ANY_ITEM = "i:0"
_MAPS = frozenset(
    f"f:{name}"
    for name in ("labels", "annotations", "data", "binaryData", "limits", "requests", "matchLabels", "nodeSelector")
)
_CONTAINER_LISTS = ("f:containers", "f:initContainers")
_PAUSING = re.compile(
    r"paus|suspend|reconcil|unmanaged|management-?state|/managed\"|/ssa\"|syncPolicy|driftDetection", re.IGNORECASE
)
_ORDERING = re.compile(r"restart|rotat|renew|refresh|reload|trigger|force|manual|request|approv", re.IGNORECASE)


class EditKind(NamedTuple):
    guard: str
    path: Path
    whole_items: bool = False

    @property
    def field(self) -> str:
        return render(self.path)


def kind_of(guard: str, path: Path) -> EditKind:
    general = tuple(_ANY_ITEM if is_item(step) else step for step in path)
    if is_item(path[-1]):
        # A container has fields with fates of their own, so a sidecar must not stand for those.
        return EditKind(guard, general[:-1], guard == "additions" and path[-2] in _CONTAINER_LISTS)
    return EditKind(guard, general[:-1] if is_map_key(path) and path not in KUBECTLS_OWN else general)


def exactly(guard: str, path: Path) -> EditKind:
    """This field alone, in any container: an operator often names a container after its object."""
    within = [index for index in range(1, len(path) - 1) if path[index - 1] in _CONTAINER_LISTS]
    return EditKind(guard, tuple(_ANY_ITEM if index in within else step for index, step in enumerate(path)))


def is_map_key(path: Path) -> bool:
    """A schema's own field has no dot or slash in its name."""
    if len(path) < 2 or is_item(path[-1]) or is_item(path[-2]):
        return False
    return path[-2] in _MAPS or not PLAIN_NAME.fullmatch(path[-1][2:])


def path_of(field: str) -> Path | None:
    """The reverse of `render`. None for a field that a policy cannot spell, or that was stored cut short."""
    pattern = covering(field)
    if pattern.text != field or not pattern.steps or isinstance(pattern.steps[0], Item):
        return None
    return tuple(step if isinstance(step, str) else _step_of(step) for step in pattern.steps)


def _step_of(item: Item) -> str:
    if item.keys:
        return f"k:{json.dumps(dict(item.keys))}"
    return f"v:{json.dumps(item.member[0])}" if item.member else _ANY_ITEM


def looks_like_a_pause(field: str) -> bool:
    """An operator that nobody has described has a pause mark too, and the name nearly always tells."""
    return _PAUSING.search(field) is not None


def looks_like_an_order(path: Path) -> bool:
    """An operator removes such an annotation once it has obeyed, which is not undoing it."""
    return path[:-1] == ANNOTATIONS and _ORDERING.search(path[-1].rpartition("/")[2]) is not None

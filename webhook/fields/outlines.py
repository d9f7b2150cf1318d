"""Field sets that are parsed only as deep as they differ.

An outline is a field set whose deeper nodes are still bytes. Equal bytes are equal subtrees, so comparing two entries
skips building most of their dicts, which would otherwise be the largest cost of a denial.
"""

from typing import Any

import msgspec

from webhook.fields.paths import MalformedFields, Path
from webhook.fields.sets import Member

Outline = dict[str, Any]

# Six levels end at the fields of a workload's container, just above its long lists.
_Three = dict[str, dict[str, dict[str, msgspec.Raw]]]
_decode = msgspec.json.Decoder(dict[str, dict[str, dict[str, _Three]]] | None).decode


def opened(node: Any) -> Outline:
    if type(node) is dict:
        return node
    try:
        outline: Outline = _decode(node) or {}
    except msgspec.DecodeError:
        raise MalformedFields("fieldsV1 is not an object") from None
    return outline


def node_at(outline: Outline, path: Path) -> Outline | None:
    node = outline
    for step in path:
        child = node.get(step)
        if child is None:
            return None
        if type(child) is not dict:
            child = node[step] = opened(child)
        node = child
    return node


def difference(left: Outline, right: Outline) -> list[Member]:
    """The members of `left` that `right` lacks. Plain field sets are outlines too."""
    missing: list[Member] = []
    _collect(left, right, (), missing)
    return missing


def _collect(left: Outline, right: Outline, prefix: Path, missing: list[Member]) -> None:
    for step, node in left.items():
        if node == (other := right.get(step)) or step == ".":
            continue
        if type(node) is not dict:
            node = opened(node)
        if other is not None and type(other) is not dict:
            other = opened(other)
        is_marked = "." in node
        branches = len(node) > is_marked
        if (is_marked or not node) and (other is None or (other and "." not in other)):
            missing.append(((*prefix, step), not branches))
        if branches:
            _collect(node, other or {}, (*prefix, step), missing)

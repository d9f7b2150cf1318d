"""Every hand edit of an object: change a field, remove it, add beside it, change a default, or scale."""

import copy
import json
from dataclasses import dataclass
from typing import Any

from tests.tools.twin import values

REVISION = "example.com/revision"
"""The annotation that a deploy changes. No edit touches it."""

_SCALED = {"Deployment": "replicas", "StatefulSet": "replicas", "Widget": "size"}
_ALLOCATED = {"clusterIP", "clusterIPs"}
_ABSENT = object()


@dataclass(frozen=True)
class Edit:
    shape: str
    kind: str
    path: tuple[str | int, ...]
    value: Any = None
    """None removes the field."""

    @property
    def pointer(self):
        return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)

    def __str__(self):
        return f"{self.kind} {self.shape} {self.pointer}" + (
            "" if self.value is None else f" = {json.dumps(self.value)}"
        )

    def applied_to(self, obj):
        edited = parent = copy.deepcopy(obj)
        for step, following in zip(self.path, self.path[1:], strict=False):
            if isinstance(parent, dict):
                parent.setdefault(step, [] if isinstance(following, int) else {})
            parent = parent[step]
        last = self.path[-1]
        if isinstance(parent, list):
            parent[last : last + 1] = [] if self.value is None else [self.value]
        elif self.value is None:
            parent.pop(last, None)
        else:
            parent[last] = self.value
        return edited


def edits_of(manifest, live):
    """`live` shows the defaults, and the manifest shows the empty values that the server dropped."""
    shape = manifest["metadata"]["name"]
    declared = _editable(manifest)
    if "stringData" in declared:
        declared["data"] = {key: live["data"][key] for key in declared.pop("stringData")}
    stored = _editable(live)
    # A tool's own labels and annotations are not the manifest's fields, nor defaults.
    stored["metadata"] = declared["metadata"]
    found = [Edit(shape, *each) for each in _walk((), declared, stored)]
    if field := _SCALED.get(manifest["kind"]):
        found += [Edit(shape, "scale", ("spec", field), size) for size in (0, 7, live["spec"][field])]
    return found


def _editable(obj):
    metadata = {key: obj["metadata"][key] for key in ("labels", "annotations") if key in obj["metadata"]}
    body = {key: value for key, value in obj.items() if key not in ("apiVersion", "kind", "status")}
    return body | {"metadata": metadata}


def _walk(path, declared, stored):
    node = declared if stored is _ABSENT else stored
    key = next((step for step in reversed(path) if isinstance(step, str)), "")
    if declared is not _ABSENT and stored is not _ABSENT and path not in ((), ("metadata",)):
        yield "remove", path
    if isinstance(node, dict):
        declared, stored = (side if isinstance(side, dict) else {} for side in (declared, stored))
        for name in sorted({*declared, *stored} - _ALLOCATED):
            yield from _walk((*path, name), declared.get(name, _ABSENT), stored.get(name, _ABSENT))
        for name, value in values.new_fields(key).items():
            if name in declared or name in stored:
                continue
            if name in ("labels", "annotations"):  # One key, so that a tool's own keys stay.
                yield from (("add", (*path, name, inner), text) for inner, text in value.items())
            else:
                yield "add", (*path, name), value
    elif isinstance(node, list):
        for index in range(len(node)):
            yield from _walk((*path, index), *(side if side is _ABSENT else side[index] for side in (declared, stored)))
        for item in values.new_items(key, node):
            yield "add", (*path, len(node)), item
    elif node is not None:
        for value in values.others(key, node, is_base64=path[0] in ("data", "binaryData")):
            yield "default" if declared is _ABSENT else "change", path, value


def shuffled(edits, random):
    """One edit of each kind for each shape comes first, so that a short run is broad too."""
    edits = random.sample(edits, len(edits))
    first = {}
    for index, edit in enumerate(edits):
        first.setdefault((edit.shape, edit.kind), index)
    leaders = set(first.values())
    return [edits[index] for index in sorted(range(len(edits)), key=lambda index: index not in leaders)]

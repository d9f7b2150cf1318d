"""The model's own reading of an object: its values, and their owners. Nothing here uses the product's code."""

import copy
import json
from dataclasses import dataclass

LIST_KEYS = {
    "containers": ("name",),
    "env": ("name",),
    "parts": ("name",),
}
SETS = ("tags", "finalizers")
ATOMIC = ("selector", "nodeSelector", "routing", "steps", "args", "fieldRef")
FREE_FORM = ("labels", "annotations", "data", "limits")
SERVER_SET = ("managedFields", "resourceVersion", "uid", "generation", "creationTimestamp", "namespace")


class Member(str):
    """A step into a set."""


def step_of(part):
    if isinstance(part, dict):
        return "k:" + json.dumps(part, sort_keys=True, separators=(",", ":"))
    return "v:" + json.dumps(part) if isinstance(part, Member) else f"f:{part}"


@dataclass(frozen=True)
class Slot:
    """A place that writes aim at, and the values that they put there."""

    parts: tuple
    values: tuple = ("1", "2", "3")

    @property
    def path(self):
        return tuple(map(step_of, self.parts))

    def put(self, obj, value):
        node = obj
        for part, following in zip(self.parts, self.parts[1:], strict=False):
            if isinstance(part, dict):
                if _find(node, part) is None:
                    node.append(dict(part))
                node = _find(node, part)
            else:
                # An apply that empties a block of a custom resource can leave a null.
                node[part] = node.get(part) or ([] if isinstance(following, dict | Member) else {})
                node = node[part]
        last = self.parts[-1]
        if not isinstance(last, Member):
            node[last] = copy.deepcopy(value)
        elif last not in node:
            node.append(str(last))

    def is_in(self, obj):
        for part in self.parts:
            obj = _find(obj, part) if isinstance(part, dict) else obj.get(part)
            if obj is None:
                return False
        return True

    def remove(self, obj, depth):
        """Remove what the first `depth` steps name."""
        node = obj
        for part in self.parts[: depth - 1]:
            node = _find(node, part) if isinstance(part, dict) else node.get(part)
            if node is None:
                return
        last = self.parts[depth - 1]
        if isinstance(last, dict | Member):
            node[:] = [item for item in node if item != last and (isinstance(last, Member) or not _has(item, last))]
        else:
            node.pop(last, None)


def _has(item, key):
    return all(item.get(name) == value for name, value in key.items())


def _find(items, key):
    return next((item for item in items if _has(item, key)), None)


@dataclass(frozen=True)
class Shape:
    base: dict
    slots: tuple
    shallowest_removal: int
    narrow: tuple
    """The paths that the narrow rule protects, and one beneath them that it excepts."""
    excepted: tuple
    port_keys: tuple = ()
    versions: tuple = ()
    replicas: tuple = ()
    empties: tuple = ()
    """What a manifest may spell out though the API server will drop it or fill it in."""
    status: tuple = ()
    """Merge patches for `/status`."""

    def keys_of(self, name):
        return self.port_keys if name == "ports" else LIST_KEYS.get(name)

    def flatten(self, obj):
        """Every leaf's value, and the set of maps, lists and items that hold them."""
        values, containers = {}, set()

        def walk(node, path):
            name = path[-1][2:] if path else ""
            if isinstance(node, dict) and name not in ATOMIC:
                children = [(f"f:{key}", value) for key, value in node.items()]
            elif isinstance(node, list) and name in SETS:
                children = [(step_of(Member(item)), item) for item in node]
            elif isinstance(node, list) and self.keys_of(name):
                children = [(step_of({key: item[key] for key in self.keys_of(name)}), item) for item in node]
            else:
                values[path] = node
                return
            containers.add(path)
            for step, child in children:
                walk(child, (*path, step))

        metadata = {key: value for key, value in obj["metadata"].items() if key not in SERVER_SET}
        walk(
            {key: value for key, value in obj.items() if key not in ("apiVersion", "status")} | {"metadata": metadata},
            (),
        )
        return values, containers


def owners(obj):
    """Each manager's paths. Of two entries with one identity, the API server keeps the later."""

    def paths(node, prefix):
        for step, child in node.items():
            if step != ".":
                if not child or "." in child:
                    yield (*prefix, step)
                yield from paths(child, (*prefix, step))

    found = {}
    for entry in obj["metadata"].get("managedFields", []):
        version = entry["apiVersion"] if entry["operation"] == "Update" else ""
        identity = (entry["manager"], entry["operation"], entry.get("subresource", ""), version)
        found[identity] = set(paths(entry.get("fieldsV1", {}), ()))
    return found

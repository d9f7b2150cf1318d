"""The files in `recorded/`. Each line holds one review, and the other objects that existed when it was sent."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jsonpatch

FOLDER = Path(__file__).with_name("recorded")
CLUSTER = "cluster"
"""The file of the objects that every scenario has: the namespace, and the definitions of custom resources."""


@dataclass(frozen=True)
class Recording:
    request: dict
    objects: list
    """Pairs of a resource, such as `deployments.apps`, and an object."""

    @property
    def review(self):
        return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": self.request}


def _changes(old, new, pointer=""):
    """A JSON patch. That of `jsonpatch.make_patch` differs from run to run."""
    if old == new:
        return
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _changes(*pair, f"{pointer}/{index}")
    elif isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys()):
            path = f"{pointer}/{key.replace('~', '~0').replace('/', '~1')}"
            if key not in new:
                yield {"op": "remove", "path": path}
            elif key not in old:
                yield {"op": "add", "path": path, "value": new[key]}
            else:
                yield from _changes(old[key], new[key], path)
    else:
        yield {"op": "replace", "path": pointer, "value": new}


def as_line(key, recording):
    """An update's new object is kept as its difference from the old one."""
    request = dict(recording.request)
    if request.get("oldObject") and request.get("object"):
        request["object"] = list(_changes(request["oldObject"], request["object"]))
    return json.dumps([key, request, recording.objects], sort_keys=True, separators=(",", ":"))


def _from_line(line):
    key, request, objects = json.loads(line)
    if isinstance(request.get("object"), list):
        request["object"] = jsonpatch.apply_patch(request["oldObject"], request["object"])
    return key, Recording(request, objects)


def path_of(table):
    return FOLDER / f"{table}.jsonl"


@cache
def read(table):
    return dict(map(_from_line, path_of(table).read_text().splitlines())) if path_of(table).exists() else {}

"""Random writes: every verb, by several people, under several manager names."""

import copy
import json
from dataclasses import dataclass, field

import jsonpatch

from tests.cluster.model import edits
from tests.cluster.model.witness import WITNESSED
from tests.support.lab import ALICE, OPERATOR
from webhook.sandbox.api import EDITORS

ROBOT = "system:serviceaccount:tools:robot"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
PATCH_TYPES = ("json", "merge", "strategic", "apply")


@dataclass(frozen=True)
class Cast:
    """Who writes, and what they do beyond the usual."""

    user: str = OPERATOR
    manager: str = "operator"
    """The owner, and its name."""
    deploys: tuple = ("apply", "apply", "apply", "create", "create by agent")
    """The ways in which the owner may have made the object. There is also `client-side`."""
    outsiders: tuple = (ALICE, ALICE, "bob", ROBOT)
    other_managers: tuple = ("tool-a", "tool-b", "kubectl-edit")
    groups: tuple = ()
    """Now and then an outsider is in one of these."""
    labels: dict = field(default_factory=dict)
    annotations: dict = field(default_factory=dict)
    """Most of the owner's manifests have these."""
    marks: tuple = ()
    """Merge patches that someone may send, or undo."""
    verbs: dict = field(default_factory=dict)
    """Weights that replace the usual ones."""
    always_named: bool = False


@dataclass
class Write:
    verb: str
    """`create`, `replace`, `delete` or the type of a patch."""
    user: str
    manager: str
    by_user_agent: bool
    version: str
    body: object = None
    options: dict = field(default_factory=dict)
    groups: tuple = ()
    subresource: str = ""
    purpose: str = ""

    def send(self, thing, current, witnessed=True):
        body = copy.deepcopy(self.body)
        naming = {"agent": f"{self.manager}/v1"} if self.by_user_agent else {"fieldManager": self.manager}
        groups = [EDITORS, *self.groups, *[WITNESSED] * witnessed]
        options = {"user": self.user, "groups": groups, **naming, **self.options}
        path = thing.path.replace(thing.manifest["apiVersion"], self.version, 1)
        path += f"/{self.subresource}" if self.subresource else ""
        if self.verb in PATCH_TYPES:
            return thing.api.call("PATCH", path, body, patch=self.verb, **options)
        if self.verb == "replace":
            body["metadata"] |= {key: current["metadata"].get(key) for key in ("uid", "namespace", "resourceVersion")}
            body["metadata"] |= {"resourceVersion": "1"} if self.purpose == "stale" else {}
            return thing.api.call("PUT", path, body, **options)
        if self.verb == "create":
            return thing.api.call("POST", thing.collection, body, **options)
        return thing.api.call("DELETE", path, **options)


def manifest(rng, shape, name, share):
    obj = copy.deepcopy(shape.base)
    obj["metadata"]["name"] = name
    for slot in shape.slots:
        if rng.random() < share:
            slot.put(obj, rng.choice(slot.values))
    for slot in shape.empties:
        if rng.random() < share / 2 and not slot.is_in(obj):
            slot.put(obj, rng.choice(slot.values))
    return obj


def owners_manifest(rng, shape, name, cast):
    obj = manifest(rng, shape, name, 0.6)
    for key, marks in (("labels", cast.labels), ("annotations", cast.annotations)):
        if marks and rng.random() < 0.85:
            obj["metadata"].setdefault(key, {}).update(marks)
    return obj


def first_write(rng, cast, declared):
    way = rng.choice(cast.deploys)
    body = copy.deepcopy(declared)
    if way == "client-side":
        body["metadata"].setdefault("annotations", {})[LAST_APPLIED] = json.dumps(declared, separators=(",", ":"))
    by_user_agent = way == "create by agent" and not cast.always_named
    return Write(
        "apply" if way == "apply" else "create", cast.user, cast.manager, by_user_agent, body["apiVersion"], body
    )


def _purposes(shape, cast, is_owner):
    usual = {"json": 4, "merge": 3, "replace": 3, "apply": 12 if is_owner else 4, "ownership": 1, "strategic": 3}
    usual |= {"scale": 2, "adopt": 1, "round trip": 1.5, "migrate": 0.5, "crowd": 0.5, "mark": 3}
    impossible = {
        "scale": not shape.replicas,
        "status": not shape.status,
        "strategic": shape.versions,
        "round trip": not shape.versions,
        "migrate": not shape.versions,
        "mark": not cast.marks,
    }
    return {purpose: weight for purpose, weight in (usual | cast.verbs).items() if not impossible.get(purpose)}


def random_write(rng, shape, current, cast, declared):
    """`declared` is the manifest that the owner began with."""
    is_owner = rng.random() < 0.2
    user = cast.user if is_owner else rng.choice(cast.outsiders)
    manager = cast.manager if rng.random() < (0.8 if is_owner else 0.15) else rng.choice(cast.other_managers)
    purposes = _purposes(shape, cast, is_owner)
    purpose = rng.choices(list(purposes), list(purposes.values()))[0]
    by_user_agent = purpose not in ("apply", "adopt") and not cast.always_named and rng.random() < 0.3
    version = rng.choices(shape.versions, [3, 1])[0] if shape.versions else shape.base["apiVersion"]
    groups = (rng.choice(cast.groups),) if cast.groups and rng.random() < 0.2 else ()
    write = Write("merge", user, manager, by_user_agent, version, groups=groups, purpose=purpose)
    name = current["metadata"]["name"]
    # A name borrowed through the User-Agent, twice in one second, is caught only if the write does nothing else.
    changes = 1 if by_user_agent and manager == cast.manager else rng.randint(1, 3)

    match purpose:
        case "apply":
            body = owners_manifest(rng, shape, name, cast) if is_owner else manifest(rng, shape, name, 0.15)
            write.verb, write.body = "apply", body | {"apiVersion": version}
            write.options = {"force": "true"} if rng.random() < 0.8 else {}
        case "adopt":
            write.verb, write.body, write.options = "apply", declared | {"apiVersion": version}, {"force": "true"}
        case "scale":
            write.subresource, write.body = "scale", {"spec": {"replicas": rng.choice([0, 2, 3, 4])}}
        case "status":
            write.subresource, write.body = "status", rng.choice(shape.status)
        case "ownership":
            write.verb, write.body = "json", edits.of_ownership(rng, current)
        case "migrate":
            write.verb, write.body = "json", edits.migration(current, version)
        case "crowd":
            return crowding(rng.randrange(1000), version)
        case "mark":
            mark = rng.choice(cast.marks)
            write.body = mark if rng.random() < 0.6 else edits.undoing(mark)
        case "disinherit":
            part = rng.choice(["labels", "annotations"])
            keys = sorted(current["metadata"].get(part, {})) or ["team"]
            write.body = {"metadata": {part: {rng.choice(keys): None}}}
        case "delete":
            write.verb = "delete"
        case "strategic":
            write.verb, write.body = "strategic", {}
            for slot in rng.sample(shape.slots, rng.randint(1, 2)):
                slot.put(write.body, rng.choice([*slot.values, None]))
        case "round trip":
            changed = edits.edited(rng, shape, current, rng.choice([0, 0, min(changes - 1, 1)]))
            write.verb, write.body = "replace", edits.round_trip(changed) | {"apiVersion": version}
        case "replace" | "stale":
            write.verb, write.body = "replace", edits.edited(rng, shape, current, changes) | {"apiVersion": version}
        case "json":
            edited = edits.edited(rng, shape, current, changes)
            write.verb, write.body = "json", jsonpatch.make_patch(current, edited).patch
        case "merge":
            write.body = edits.merge_patch(current, edits.edited(rng, shape, current, changes))
    return write


def crowding(number, version):
    """One more updater. Past ten, the API server folds the oldest into one entry."""
    body = {"metadata": {"annotations": {f"crowd-{number}": "x"}}}
    return Write("merge", ALICE, f"visitor-{number}", False, version, body, purpose="crowd")

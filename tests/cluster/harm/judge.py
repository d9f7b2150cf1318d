"""Compares a guarded namespace with its plain twin after each step. It uses none of fieldguard's code.

They may differ in these ways only:

- An object has a key of the policy that it does not set itself, with the value of an ancestor or of its namespace.
- A Service, a NetworkPolicy or a budget selects on such a key, if the Pod had it from birth or before the selector.

Three things make the twins part with no harm done, and end a world: a controller's free choice, its race with an
autoscaler, and a write of the world's own that puts a label, inherited earlier, before a controller that could not have
been asked then.
"""

import json
import re
from collections import Counter
from typing import NamedTuple

from tests.cluster.harm.kinds import (
    SELECTING,
    ancestors,
    controlled_by,
    controller_uid,
    inherited,
    labels_of,
    name_of,
    of_kind,
    own_labels,
    selects,
    title,
    uid_of,
    would_adopt,
)

_UID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class History(NamedTuple):
    """What one step did to one namespace."""

    before: dict
    changes: list
    after: dict


def portrait(obj):
    """All of an object but what fieldguard may add, and what differs between any two namespaces."""
    metadata, labels = obj["metadata"], own_labels(obj)
    if obj["kind"] == "Job":  # No webhook can keep these, as a Job gets its UID after admission.
        labels = {key: value for key, value in labels.items() if not key.endswith("controller-uid")}
    owners = [f"{each['kind']} {each['name']}" for each in metadata.get("ownerReferences", [])]
    name = metadata.get("generateName") or metadata["name"]
    data = [labels, metadata.get("annotations", {}), obj.get("spec") or obj["data"]]
    return _UID.sub("UID", f"{obj['kind']} {name} of {owners} {json.dumps(data, sort_keys=True)}")


class Judge:
    def __init__(self, tally):
        self._tally = tally
        self._kept = {}
        """For each object that has outlived a parent: the ancestors that it had left, and the values that must stay."""

    def harms(self, guarded, plain, removed):
        """`removed` holds the label keys that the step itself took off a Pod."""
        assert not any(inherited(obj) for obj in plain.after.values()), "fieldguard has reached the plain namespace"
        yield from self._reselected(guarded, removed)
        yield from self._foreign_values(guarded)
        yield from self._lost_values(guarded, removed)
        if (found := differences(guarded, plain)) and not excuse(guarded, plain):
            yield "the twins differ:" + "".join(f"\n    {line}" for line in found)

    def _reselected(self, guarded, removed):
        selecting = [obj for obj in of_kind(guarded.after, *SELECTING) if uid_of(obj) in guarded.before]

        def selectors(labels):
            return sorted(title(obj) for obj in selecting if selects(obj, labels))

        for old, new in guarded.changes:
            if new is None or new["kind"] != "Pod":
                continue
            actual = selectors(labels_of(new))
            if old is None:
                self._tally["Pods selected from birth through an inherited key"] += actual != selectors(own_labels(new))
                continue
            self._tally["changes to what a Pod inherits"] += inherited(old) != inherited(new)
            put_back = inherited(old) | own_labels(new)
            as_written = {key: value for key, value in put_back.items() if key not in removed}
            if actual not in (selectors(put_back), selectors(as_written)):
                yield f"{title(new)} went from {labels_of(old)} to {labels_of(new)}, and is now selected by {actual}"

    def _foreign_values(self, guarded):
        for uid, obj in guarded.after.items():
            had = inherited(guarded.before[uid]) if uid in guarded.before else {}
            for key, value in inherited(obj).items() - had.items():
                sources = [
                    source
                    for objects in (guarded.before, guarded.after)
                    for source in (*ancestors(objects, objects.get(uid, obj)), *of_kind(objects, "Namespace"))
                ]
                if not any(labels_of(source).get(key) == value for source in sources):
                    yield f"{title(obj)} got {key}={value}, which no ancestor has"

    def _lost_values(self, guarded, removed):
        for uid, obj in guarded.after.items():
            old = guarded.before.get(uid, obj)
            left = ancestors(guarded.after, obj)
            left_uids = set(map(uid_of, left))
            gone = [each for each in ancestors(guarded.before, old) if uid_of(each) not in left_uids]
            then, kept = self._kept.pop(uid, (set(), {}))
            then |= {uid_of(each) for each in ancestors(guarded.before, old)}
            if not left_uids <= then:  # It has a new parent.
                continue
            given = {item for each in gone for item in labels_of(each).items() & inherited(old).items()}
            self._tally["values that outlived a parent"] += len(given)
            written = {key for each in (obj, *left) for key in own_labels(each)}
            kept = {key: value for key, value in (kept | dict(given)).items() if key not in written}
            for key, value in kept.items():
                if (now := labels_of(obj).get(key)) != value and not (now is None and key in removed):
                    yield f"{title(obj)} outlived its parent, and its {key} went from {value} to {now}"
            self._kept[uid] = left_uids, dict(kept.items() & labels_of(obj).items())


def differences(guarded, plain):
    def portraits(history):
        objects = (obj for obj in history.after.values() if obj["kind"] != "Namespace")
        return Counter(("" if uid_of(obj) in history.before else "new ") + portrait(obj) for obj in objects)

    ours, theirs = portraits(guarded), portraits(plain)
    return [
        *(f"only guarded: {each}" for each in sorted((ours - theirs).elements())),
        *(f"only plain:   {each}" for each in sorted((theirs - ours).elements())),
    ]


def excuse(guarded, plain):
    if _meets_an_older_label(guarded):
        return "a controller met a label that was inherited earlier"
    if _had_a_choice(plain) or _had_a_choice(guarded):
        return "a controller had a free choice"
    if _races_an_autoscaler(plain):
        return "an autoscaler raced a new workload's controller"
    return None


def _races_an_autoscaler(history):
    """A new workload adopts more Pods than it asks for. They survive only if the autoscaler raises it in time."""
    scalers = of_kind(history.before, "HorizontalPodAutoscaler")
    targets = {(each["spec"]["scaleTargetRef"]["kind"], each["spec"]["scaleTargetRef"]["name"]) for each in scalers}

    def adopted_pods(workload):
        adopted = {uid_of(new) for _, new in history.changes if new and controller_uid(new) == uid_of(workload)}
        return [pod for pod in of_kind(history.before, "Pod") if {uid_of(pod), controller_uid(pod)} & adopted]

    created = (new for old, new in history.changes if not old and (new["kind"], name_of(new)) in targets)
    return any(len(adopted_pods(workload)) > workload["spec"]["replicas"] for workload in created)


def _uncontrolled(history):
    """Each state in which an object was there for the taking."""
    states = (*history.before.values(), *(new for _, new in history.changes if new))
    kinds = ("Pod", "ReplicaSet", "ControllerRevision")
    return [obj for obj in states if obj["kind"] in kinds and not controller_uid(obj)]


def _meets_an_older_label(guarded):
    for obj in _uncontrolled(guarded):
        if old := guarded.before.get(uid_of(obj)):
            own = own_labels(obj)
            if would_adopt(guarded.after, obj, inherited(old) | own) != would_adopt(guarded.after, obj, own):
                return True
    return False


def _had_a_choice(history):
    """Two controllers wanted one orphan, or one had too many Pods that were not all alike."""
    for obj in _uncontrolled(history):
        willing = [name_of(history.after[uid]) for uid in would_adopt(history.after, obj, own_labels(obj))]
        # Nothing tells a controller of another's orphaned revision, so it adopts that whenever it next happens to run.
        is_anothers = obj["kind"] == "ControllerRevision" and willing not in ([], [name_of(obj).rpartition("-")[0]])
        if len(willing) > 1 or is_anothers:
            return True
    deleted = [old for old, new in history.changes if old and not new and old["kind"] == "Pod"]
    return any(
        controller in would_adopt(history.after, pod, own_labels(pod)) and portrait(sibling) != portrait(pod)
        for pod in deleted
        if (controller := controller_uid(pod)) in history.after
        for sibling in controlled_by(history.after, history.after[controller])
    )

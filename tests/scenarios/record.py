"""Plays the tables' writes to a real API server, and keeps the reviews that it sends. `make record` runs this.

No fieldguard runs here. What differs from run to run, which is times, UIDs and versions, is replaced by fixed values.
"""

import json
import re
import time
from contextlib import contextmanager
from datetime import UTC, datetime

from tests.scenarios import recordings
from tests.scenarios.recordings import Recording
from tests.scenarios.scenario import EARLIER, NAMESPACE, NOW, tables, uid_of
from tests.support import objects
from tests.support.lab import Thing
from tests.support.listener import listening
from webhook.sandbox.api import EDITORS
from webhook.sandbox.control_plane import control_plane
from webhook.sandbox.processes import wait_for
from webhook.sandbox.snapshot import NO_WATCH_CACHE, Snapshot

JUDGED = "judged"
"""The group that marks the one write of a scenario that goes to the webhook."""

LONG_AGO = "2001-01-01T00:00:00Z"
NAMESPACES = {NAMESPACE: {"tier": "core"}, "argocd": None}
CRDS = [*objects.CRDS]


def merged(obj, changes):
    if not isinstance(changes, dict) or not isinstance(obj, dict):
        return changes
    both = obj | {key: merged(obj.get(key), value) for key, value in changes.items()}
    return {key: value for key, value in both.items() if value is not None}


def resource_of(thing):
    group = thing.manifest["apiVersion"].rpartition("/")[0]
    return thing.collection.rpartition("/")[2] + (f".{group}" if group else "")


class Play:
    """One scenario's objects."""

    def __init__(self, api):
        self.api = api
        self.things, self.uids, self.last = {}, {}, None

    def send(self, write, *groups):
        text = json.dumps(write.body)
        for stand_in, uid in self.uids.items():
            text = text.replace(stand_in, uid)
        body = json.loads(text)
        if write.verb in ("create", "apply"):
            self.last = Thing(self.api, body, body["metadata"].get("namespace", NAMESPACE))
        path = self.last.path.replace(
            self.last.manifest["apiVersion"], write.version or self.last.manifest["apiVersion"], 1
        )
        path += f"/{write.subresource}" if write.subresource else ""
        options = {"user": write.user, "groups": [EDITORS, *write.groups, *groups], "agent": write.agent}
        options |= {"fieldManager": write.manager, "dryRun": "All" if write.dry_run else None}
        match write.verb:
            case "create":
                return self.api.call("POST", self.last.collection, body, **options)
            case "put":
                return self.api.call("PUT", path, merged(self.api.get(path), body), **options)
            case "delete":
                return self.api.call("DELETE", path, body, **options)
        force = "true" if write.verb == "apply" else None
        return self.api.call("PATCH", path, body, patch=write.verb, force=force, **options)

    def give(self, write):
        stored = self.send(write).ok()
        if write.verb in ("create", "apply"):
            self.things[uid_of(stored)], self.uids[uid_of(stored)] = self.last, stored["metadata"]["uid"]

    def date_entries(self, thing, moment):
        """Entries are ordered by their time. The API server ignores a change of times alone, so it takes two writes."""
        if entries := thing.get()["metadata"].get("managedFields"):
            for value in ([{}], [entry | {"time": moment} for entry in entries]):
                thing.patch([{"op": "add", "path": "/metadata/managedFields", "value": value}], "json").ok()


def _this_second():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _judged_request(play, write, reviews):
    for _ in range(50):
        began = _this_second()
        if write.same_second:
            play.date_entries(play.last, began)
        reviews.clear()
        reply = play.send(write, JUDGED)
        assert reviews, f"the write never reached admission: {reply.message}"
        if not write.same_second or _this_second() == began:
            # An earlier call may have had a stale `oldObject`.
            return reviews[-1]["request"]
        time.sleep(0.1)
    raise AssertionError("found no second long enough for two writes")


def _fixed(value, uids):
    text = json.dumps(value, separators=(",", ":"))
    for stand_in, uid in uids.items():
        text = text.replace(uid, stand_in)
    for pattern, replacement in (
        (r'"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"', '"1"'),
        (r'"resourceVersion":"(?!1")\d+"', '"resourceVersion":"7"'),
        (r'"(creation|deletion)Timestamp":"[^"]+"', rf'"\1Timestamp":"{EARLIER}"'),
        (rf'"time":"(?!{LONG_AGO})[^"]+"', f'"time":"{NOW}"'),
        (LONG_AGO, EARLIER),
        # Kubernetes before 1.34 writes this into every Pod template.
        (r'"creationTimestamp":null,|,?"creationTimestamp":null', ""),
    ):
        text = re.sub(pattern, replacement, text)
    return json.loads(text)


def record(api, reviews, scenario, start):
    play = Play(api)
    try:
        for write in scenario.given:
            play.give(write)
        for thing in play.things.values():
            play.date_entries(thing, LONG_AGO)
        request = _judged_request(play, scenario.write, reviews)
        others = [[resource_of(thing), thing.get()] for thing in play.things.values()]
    except Exception as error:
        error.add_note(f"in the scenario {scenario.name!r}")
        raise
    finally:
        start.restore()
    request["userInfo"]["groups"].remove(JUDGED)
    return Recording(*_fixed([request, [each for each in others if each[1] != request["oldObject"]]], play.uids))


@contextmanager
def recorder():
    """Yields a function from a table's name to the text of its file."""
    with control_plane(controllers=False, api_server_flags=[NO_WATCH_CACHE]) as plane:
        namespaces = [objects.make("v1", "Namespace", name, labels) for name, labels in NAMESPACES.items()]
        common = [Thing(plane.api, manifest, "") for manifest in (*namespaces, *CRDS)]
        for thing in common:
            thing.create(user=None).ok()
        Thing(plane.api, objects.make("v1", "ServiceAccount", "default"), NAMESPACE).create().ok()
        plane.kubectl("wait", "--for=condition=Established", "crd", "--all")

        def as_sent(thing):
            stored = thing.get()
            metadata = {key: stored["metadata"][key] for key in ("name", "labels") if key in stored["metadata"]}
            return [
                resource_of(thing),
                {key: stored[key] for key in ("apiVersion", "kind", "spec")} | {"metadata": metadata},
            ]

        def text_of(table):
            if table == recordings.CLUSTER:
                made = {thing.name: Recording({}, [as_sent(thing)]) for thing in common}
            else:
                distinct = {scenario.key: scenario for scenario in tables()[table]}
                made = {key: record(plane.api, reviews, scenario, start) for key, scenario in distinct.items()}
            return "".join(f"{recordings.as_line(*pair)}\n" for pair in made.items())

        def keep_and_refuse(_webhook, review):
            reviews.append(review)
            return False

        reviews = []
        with listening(plane, JUDGED, keep_and_refuse) as register:
            register({"name": "recorder.example.com"})
            probe = Thing(plane.api, objects.config_map("probe"), NAMESPACE)
            wait_for("the webhook", lambda: probe.create(groups=[EDITORS, JUDGED], dryRun="All").code >= 400)
            start = Snapshot(plane)
            yield text_of


if __name__ == "__main__":
    with recorder() as text_of:
        texts = {table: text_of(table) for table in (recordings.CLUSTER, *tables())}
    for stale in recordings.FOLDER.glob("*.jsonl"):
        stale.unlink()
    for table, text in texts.items():
        recordings.path_of(table).write_text(text)

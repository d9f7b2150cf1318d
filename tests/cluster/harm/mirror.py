"""Every object of the worlds and every change to one, from one watch for each kind."""

import http.client
import json
import socket
import ssl
import threading
import time
from collections import defaultdict
from contextlib import suppress

from tests.cluster.harm.kinds import API_VERSIONS, collection, name_of, uid_of


class Mirror:
    def __init__(self, plane):
        self._plane = plane
        self._lock = threading.Lock()
        self._objects = defaultdict(dict)
        self._changes = defaultdict(list)
        self._connections = {}
        self._is_closed = False
        self.error = None
        self.changed_at = time.monotonic()
        self.versions = {kind: plane.api.get(collection(kind))["metadata"]["resourceVersion"] for kind in API_VERSIONS}
        for kind in API_VERSIONS:
            threading.Thread(target=self._follow, args=[kind], daemon=True).start()

    def objects(self, namespace):
        with self._lock:
            return dict(self._objects[namespace])

    def count_changes(self, namespace):
        return len(self._changes.get(namespace, ()))

    def take(self, namespace):
        """The objects, and the changes since the last call as pairs of old and new. One of a pair may be None."""
        with self._lock:
            return dict(self._objects[namespace]), self._changes.pop(namespace, [])

    def close(self):
        self._is_closed = True
        for connection in self._connections.values():
            with suppress(OSError, AttributeError):
                connection.sock.shutdown(socket.SHUT_RDWR)

    def _follow(self, kind):
        try:
            while not self._is_closed:  # The API server ends the watch of a slow reader.
                self._watch(kind)
        except Exception as error:
            self.error = error

    def _watch(self, kind):
        tls = ssl.create_default_context(cafile=self._plane.ca_file)
        connection = self._connections[kind] = http.client.HTTPSConnection("127.0.0.1", self._plane.port, context=tls)
        path = f"{collection(kind)}?watch=true&resourceVersion={self.versions[kind]}"
        try:
            connection.request("GET", path, headers={"Authorization": f"Bearer {self._plane.admin_token}"})
            for line in connection.getresponse():
                event = json.loads(line)
                assert event.get("type") in ("ADDED", "MODIFIED", "DELETED"), event
                self._note(event["object"], event["type"] == "DELETED")
        finally:
            connection.close()

    def _note(self, obj, is_deleted):
        namespace = obj["metadata"].get("namespace") or name_of(obj)
        with self._lock:
            old = self._objects[namespace].pop(uid_of(obj), None)
            if not is_deleted:
                self._objects[namespace][uid_of(obj)] = obj
            self.versions[obj["kind"]] = obj["metadata"]["resourceVersion"]
            if is_deleted or not _is_autoscaler_status(old, obj):
                self._changes[namespace].append((old, None if is_deleted else obj))
                self.changed_at = time.monotonic()


def _is_autoscaler_status(old, new):
    """Two autoscalers that select the same Pods rewrite their status for ever, with or without fieldguard."""

    def written(obj):
        return obj["spec"], obj["metadata"] | {"resourceVersion": None, "managedFields": None}

    return old and new["kind"] == "HorizontalPodAutoscaler" and written(old) == written(new)

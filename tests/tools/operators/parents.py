"""Parents in one namespace: create them, change them, and wait until their operator has done its part."""

import itertools
import json
import time
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tests.tools.operators import postgres
from tests.tools.operators.readiness import is_ready
from tests.tools.rig.objects import collection_of, make, read_yaml, url_of
from webhook.sandbox.binaries import SandboxError

[_SHAPES] = read_yaml(Path(__file__).with_name("parents.yaml"))
SHAPES = {shape["manifest"]["kind"]: shape for shape in _SHAPES}
OPERATORS = defaultdict(list)
"""The kinds of parent, by operator."""
for _kind, _shape in SHAPES.items():
    OPERATORS[_shape["operator"]].append(_kind)

PATIENCE = 240
"""Seconds in which no further parent became ready."""
_REMINDER = 15

_NEEDED = {
    "cert-manager": [make("cert-manager.io/v1", "Issuer", "self-signed", spec={"selfSigned": {}})],
    "kubernetes": [
        make(
            "v1",
            "Pod",
            "backend",
            metadata={"labels": {"app": "backend"}},
            spec={"containers": [{"name": "web", "image": "example.com/web:1"}]},
        )
    ],
}


@dataclass(frozen=True)
class Parent:
    kind: str
    name: str
    was_changed: bool = False
    """Whether it takes the step `change` as soon as it is ready."""

    def filled(self, template):
        return json.loads(json.dumps(template).replace('"NAME"', json.dumps(self.name)))

    @property
    def manifest(self):
        manifest = self.filled(SHAPES[self.kind]["manifest"])
        return manifest | {"metadata": manifest.get("metadata", {}) | {"name": self.name}}


class Parents:
    def __init__(self, rig, operator, namespace, starter=None):
        self.rig = rig
        self.operator = operator
        self.namespace = namespace
        self.created = []
        self._numbers = itertools.count(1)
        rig.need("kubelet" if operator == "kubernetes" else starter or operator)
        rig.wait(f"/api/v1/namespaces/{namespace}/serviceaccounts/default", "to exist", bool)
        for manifest in [postgres.secret()] if operator == "cnpg" else _NEEDED.get(operator, ()):
            rig.create(manifest, namespace)

    def url(self, parent):
        return url_of(parent.manifest, self.namespace)

    def listed(self, api_version, kind):
        """By name. Empty if the cluster has no such kind."""
        head = {"apiVersion": api_version, "kind": kind}
        reply = self.rig.api.call("GET", collection_of(head, self.namespace))
        return {} if reply.code == 404 else {item["metadata"]["name"]: head | item for item in reply.ok()["items"]}

    def new(self, kind, was_changed=False):
        return Parent(kind, f"shop-{next(self._numbers):03}", was_changed)

    def create(self, parents):
        for parent in parents:
            self.rig.create(parent.manifest, self.namespace)
        self.created += parents
        self.wait(parents)
        self.take("change", [parent for parent in parents if parent.was_changed])
        return parents

    def create_models(self):
        """Two parents of each kind: one as it was created, and one that has changed since."""
        return self.create([self.new(kind, changed) for kind in OPERATORS[self.operator] for changed in (False, True)])

    def start(self, step, parents):
        for parent in parents:
            self.rig.patch(self.url(parent), parent.filled(SHAPES[parent.kind]["steps"][step]))

    def take(self, step, parents):
        self.start(step, parents)
        self.wait(parents)

    def wait(self, parents):
        if stuck := self.never_ready(parents, PATIENCE):
            status = json.dumps(self.rig.api.get(self.url(stuck[0])).get("status"))
            raise SandboxError(f"{len(stuck)} parents never became ready, such as {stuck[0]}: {status[:1500]}")

    def never_ready(self, parents, patience):
        waiting, progressed, reminded = list(parents), time.monotonic(), 0.0
        while True:
            listed = cache(self.listed)
            left = [each for each in waiting if not is_ready(self._stored(each, listed), listed)]
            if len(left) < len(waiting):
                waiting, progressed = left, time.monotonic()
            if not waiting or time.monotonic() - progressed >= patience:
                return waiting
            # Strimzi drops a change that has waited 10 s for an earlier one, and leaves it to its next round.
            if self.operator == "strimzi" and time.monotonic() - max(progressed, reminded) >= _REMINDER:
                reminded = time.monotonic()
                for parent in waiting:
                    self.rig.patch(self.url(parent), {"metadata": {"annotations": {"example.com/at": str(reminded)}}})
            time.sleep(min(5, 1 + len(waiting) / 5))

    def _stored(self, parent, listed):
        return listed(parent.manifest["apiVersion"], parent.kind)[parent.name]

"""A control plane with fieldguard, a Git server and a recorder, on which the tools start when first needed."""

import json
import shutil
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.lab import UNREAD_METRICS
from tests.tools.operators.starters import OPERATOR_STARTERS
from tests.tools.rig import supply
from tests.tools.rig.git import git_server
from tests.tools.rig.objects import collection_of, condition, make, read_yaml, url_of
from tests.tools.rig.programs import STARTERS
from tests.tools.rig.recorder import WATCHED, recorder
from webhook.sandbox.binaries import SandboxError
from webhook.sandbox.control_plane import control_plane
from webhook.sandbox.installation import FIELDGUARD, Installation
from webhook.sandbox.isolation import require_isolation

PATIENCE = 240
"""Seconds. Only a failure waits this long."""

# Strimzi watches with no resource version. WatchList serves that by a feature that conda-forge's etcd lacks.
_API_SERVER_FLAGS = [f"--disabled-metrics={','.join(UNREAD_METRICS)}", "--feature-gates=WatchList=false"]


def policy(guards=None, **keys):
    """All four presets under `enforce`. The twins' namespaces are exempt."""
    rules = [{"name": preset, "preset": preset} for preset in ("flux", "argocd", "helm", "hpa")]
    for rule in rules[:2] if guards else ():  # The other two deploy nothing, or name no writers.
        rule["guards"] = guards
    header = {"apiVersion": "fieldguard.io/v1", "kind": "Policy", "mode": "enforce"}
    return json.dumps(header | {"exempt": {"namespaces": ["twin-*"]}, "protect": rules} | keys)


class Rig:
    def __init__(self, plane, new_repository, kept, server, stand_ins):
        self.plane = plane
        self.server = server
        self.api = plane.api
        self.new_repository = new_repository
        self.recorder = kept
        self.stand_ins = stand_ins
        """An ExitStack, for the threads that end with the rig."""
        self.processes = {}
        self.policy = None
        self._started = set()
        self.installation = Installation(plane)
        self.start_server()
        self.create(*read_yaml(Path(__file__).with_name("widgets.yaml")))

    def start_server(self):
        self.replica = self.installation.start_replica(command=self.server).wait_ready()
        if self.policy:
            self.installation.wait_for_policy(self.policy)

    def set_policy(self, text):
        if text != self.policy:
            self.installation.set_policy(text)
            self.policy = text

    def need(self, *tools):
        for tool in tools:
            if tool not in self._started:
                supply.require([tool])
                (STARTERS | OPERATOR_STARTERS)[tool](self)
                self._started.add(tool)

    def namespace(self, name, recorded=True):
        self.create(make("v1", "Namespace", name, metadata={"labels": {WATCHED: str(recorded).lower()}}))
        return name

    def create(self, manifest, namespace=None):
        created = self.api.call("POST", collection_of(manifest, namespace), manifest).ok()
        if manifest["kind"] == "CustomResourceDefinition":
            self.wait(
                url_of(created), "to be established", lambda crd: condition(crd, "Established").get("status") == "True"
            )
        return created

    def patch(self, url, body):
        return self.api.call("PATCH", url, body, patch="merge").ok()

    def wait(self, url, what, check, seconds=PATIENCE):
        """Until `check` is true of the object, which is returned. An absent object is `{}`."""
        began = time.monotonic()
        while (waited := time.monotonic() - began) < seconds:
            reply = self.api.call("GET", url)
            obj = {} if reply.code == 404 else reply.ok()
            if check(obj):
                return obj
            time.sleep(min(1, 0.1 + waited / 20))
        raise SandboxError(f"gave up waiting for {url} {what}: {json.dumps(obj.get('status'))[:1500]}")

    def rejections(self):
        """How many writes the API server has refused because of a webhook, or for want of one."""
        lines = self.api.get("/metrics").splitlines()
        return sum(int(line.split()[-1]) for line in lines if line.startswith("apiserver_admission_webhook_rejection"))

    def failures(self):
        """A webhook that fails open hides its own errors, which would then read as silence."""
        families = ("apiserver_admission_webhook_fail_open", "apiserver_admission_match_condition_evaluation_errors")
        failed = [line for line in self.api.get("/metrics").splitlines() if line.startswith(families)]
        return failed + self.replica.logged(level="error")


@contextmanager
def running_rig(logs, controllers=False, tools_too=False, server=FIELDGUARD):
    """The programs' logs are left in the folder `logs`."""
    require_isolation()
    with (
        control_plane(controllers=controllers, api_server_flags=_API_SERVER_FLAGS) as plane,
        git_server(plane.directory / "git") as new_repository,
        recorder(plane, tools_too) as kept,
        ExitStack() as stand_ins,
    ):
        try:
            yield Rig(plane, new_repository, kept, server, stand_ins)
        finally:
            logs.mkdir(parents=True, exist_ok=True)
            for log in plane.directory.glob("*.log"):
                shutil.copy(log, logs)

"""A running control plane with fieldguard on it, and short ways to write to it as various people."""

import itertools
import json
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import yaml

from tests.support import objects
from tests.support.forking import run_cli
from webhook.registration.stamp import STAMP
from webhook.sandbox.api import EDITORS
from webhook.sandbox.control_plane import ControlPlane, control_plane
from webhook.sandbox.installation import Installation, Replica
from webhook.sandbox.processes import free_port, wait_for
from webhook.state.registration import PATH as REGISTRATION

ROOT = Path(__file__).parents[2]

ALICE = "alice"
ON_CALL = "on-call"
"""May override."""
OPERATOR = "system:serviceaccount:billing:operator"
FLUX = "system:serviceaccount:flux-system:kustomize-controller"
KEDA = "system:serviceaccount:keda:keda-operator"
HPA = "system:serviceaccount:kube-system:horizontal-pod-autoscaler"

UNTHROTTLED = (sys.executable, "-P", str(ROOT / "tests/support/unthrottled.py"))

# These make up most of the API server's /metrics, which every test reads.
UNREAD_METRICS = (
    "etcd_request_duration_seconds",
    "apiserver_request_duration_seconds",
    "apiserver_request_sli_duration_seconds",
    "apiserver_request_body_size_bytes",
    "apiserver_response_sizes",
    "apiserver_watch_cache_read_wait_seconds",
    "workqueue_queue_duration_seconds",
    "workqueue_work_duration_seconds",
)

_numbers = itertools.count(1)


def rule(**keys):
    """Protects the manager `operator`. A key set to None is left out."""
    merged = {"name": "ops", "managers": ["operator"], "writers": {"users": [OPERATOR]}, **keys}
    return {key: value for key, value in merged.items() if value is not None}


def policy_text(*protect, mode="enforce", **keys):
    document = {"apiVersion": "fieldguard.io/v1", "kind": "Policy", "mode": mode, "protect": list(protect), **keys}
    return yaml.safe_dump(json.loads(json.dumps(document)), sort_keys=False)


def override_annotations(hours=1.0, reason="incident 42"):
    until = (datetime.now(UTC) + timedelta(hours=hours)).strftime("%Y-%m-%dT%H:%M:%SZ")
    return {"fieldguard.io/override-reason": reason, "fieldguard.io/override-until": until}


class Thing:
    """One object. Writes come from alice unless they say otherwise, and return the API server's reply."""

    def __init__(self, api, manifest, namespace):
        self.api = api
        self.manifest = manifest
        self.name = manifest["metadata"]["name"]
        kind, version = manifest["kind"], manifest["apiVersion"]
        scope = "" if kind in objects.CLUSTER_SCOPED else f"/namespaces/{namespace}"
        plural = objects.PLURALS.get(kind, f"{kind.lower()}s")
        self.collection = f"/{'apis' if '/' in version else 'api'}/{version}{scope}/{plural}"
        self.path = f"{self.collection}/{self.name}"

    def get(self, subresource=""):
        return self.api.get(self.path + subresource)

    def _write(self, method, path, body, **options):
        """Waits for the API server's cache. A write that finds it stale is tried twice, and so leaves two findings."""
        reply = self.api.call(method, path, body, **options)
        if reply.code < 300 and (version := reply.body["metadata"].get("resourceVersion")):
            self.api.call("GET", self.path, resourceVersion=version)
        return reply

    def create(self, user=ALICE, manager="creator", **options):
        return self._write("POST", self.collection, self.manifest, user=user, fieldManager=manager, **options)

    def patch(self, body, kind="merge", user=ALICE, manager="kubectl-patch", subresource="", **options):
        return self._write(
            "PATCH", self.path + subresource, body, patch=kind, user=user, fieldManager=manager, **options
        )

    def apply(self, manifest=None, user=OPERATOR, manager="operator", force=False, **options):
        return self.patch(manifest or self.manifest, "apply", user, manager, force="true" if force else None, **options)

    def put(self, body, user=ALICE, manager="kubectl-replace", subresource="", **options):
        return self._write("PUT", self.path + subresource, body, user=user, fieldManager=manager, **options)

    def edit(self, change, subresource="", **options):
        obj = self.get(subresource)
        change(obj)
        return self.put(obj, subresource=subresource, **options)

    def remove(self, pointer, **options):
        return self.patch([{"op": "remove", "path": pointer}], "json", **options)

    def scale(self, replicas, user=ALICE, agent="kubectl", **options):
        body = {"spec": {"replicas": replicas}}
        return self.patch(body, user=user, manager=None, subresource="/scale", agent=agent, **options)

    def annotate(self, annotations, **options):
        return self.patch({"metadata": {"annotations": annotations}}, **options)

    def labels(self):
        return self.get()["metadata"].get("labels", {})

    def fields_of(self, manager):
        entries = self.get()["metadata"].get("managedFields", [])
        return [entry["fieldsV1"] for entry in entries if entry["manager"] == manager]


@dataclass
class Site:
    plane: ControlPlane
    installation: Installation
    replica: Replica | None
    failures: tuple | None = None
    """As the last test left them."""


@contextmanager
def running_site(controllers=False, flags=(), serve=True):
    flags = [*flags, f"--disabled-metrics={','.join(UNREAD_METRICS)}"]
    with control_plane(controllers=controllers, api_server_flags=flags) as plane:
        site = Site(plane, Installation(plane), None)
        if serve:
            site.replica = site.installation.start_replica(command=UNTHROTTLED)
        overrider = objects.role_to_read("overrider", "*", "*")
        overrider["rules"][0]["verbs"] = ["override"]
        for manifest in (
            *objects.CRDS,
            overrider,
            objects.binding("overrider", "User", ON_CALL),
            objects.role_to_read("widget-reader", "example.com", "widgets", "gizmos"),
            objects.binding("widget-reader", "ServiceAccount", "fieldguard", "fieldguard-system"),
        ):
            Thing(plane.api, manifest, "").create(user=None).ok()
        plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
        if serve:
            site.replica.wait_ready()
        yield site


class Lab:
    """One test's view of a site: a namespace of its own, and the policy that it sets."""

    def __init__(self, site):
        self.site = site
        self.plane = site.plane
        self.api = site.plane.api
        self.installation = site.installation
        self.replica = site.replica
        self.namespace = self.new_namespace()

    @classmethod
    def checked(cls, site):
        """A webhook that fails open hides its own errors, so every test also checks that there were none."""
        lab = cls(site)
        before = site.failures or lab.failures()
        yield lab
        site.failures = lab.failures()
        assert site.failures == before, lab.replica.logged(level="error")

    def failures(self):
        families = (
            "apiserver_admission_webhook_fail_open_count",
            "apiserver_admission_match_condition_evaluation_errors",
        )
        failed = [line for line in self.api.get("/metrics").splitlines() if line.startswith(families)]
        return failed, self.replica.metric("fieldguard_reviews_total", result="error")

    def new_namespace(self, prefix="test", labels=None):
        name = f"{prefix}-{next(_numbers)}"
        self.api.call("POST", "/api/v1/namespaces", objects.make("v1", "Namespace", name, labels)).ok()
        # Pods need it. The controller manager, if there is one, may be first.
        self.api.call("POST", f"/api/v1/namespaces/{name}/serviceaccounts", {"metadata": {"name": "default"}})
        return name

    def policy(self, *protect, **keys):
        self.installation.set_policy(policy_text(*protect, **keys))

    def thing(self, manifest, namespace=None):
        return Thing(self.api, manifest, namespace or self.namespace)

    def applied(self, manifest, namespace=None, **options):
        thing = self.thing(manifest, namespace)
        thing.apply(**options).ok()
        return thing

    def created(self, manifest, namespace=None, **options):
        thing = self.thing(manifest, namespace)
        thing.create(**options).ok()
        return thing

    def listed(self, path, **params):
        return self.api.get(path.format(f"namespaces/{self.namespace}"), **params)["items"]

    def kubectl(self, *arguments, user=ALICE, **options):
        who = [f"--as={user}", f"--as-group={EDITORS}"] if user else []
        return self.plane.kubectl("-n", self.namespace, *who, *arguments, check=False, **options)

    def kubeconfig_of(self, account):
        """For a new service account in this namespace."""
        self.created(objects.make("v1", "ServiceAccount", account))
        token = self.plane.token_for(self.namespace, account)
        return self.plane.write_kubeconfig(f"{self.namespace}-{account}", {"token": token})

    def cli(self, *arguments, stdin="", env=None):
        environment = self.plane.environment | {"COLUMNS": "200"} | (env or {})
        done = run_cli(*arguments, stdin=stdin, env=environment)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def calls(self):
        return self.replica.metric("fieldguard_reviews_total")

    @contextmanager
    def no_calls(self):
        before = self.calls()
        yield
        assert self.calls() == before, "the API server called the webhook"

    def findings(self, count=1):
        """This namespace's logged findings, once there are that many."""

        def logged():
            found = [f for f in self.replica.logged(message="finding") if f["object"]["namespace"] == self.namespace]
            return found if len(found) >= count else None

        return wait_for(f"{count} findings", logged, 10)

    def registration(self):
        return self.api.get(REGISTRATION)

    @contextmanager
    def paused(self):
        def switch(value):
            annotations = {"metadata": {"annotations": {"fieldguard.io/paused": value}}}
            self.api.call("PATCH", REGISTRATION, annotations, patch="merge").ok()
            wanted = f'"paused":{json.dumps(bool(value))}'
            wait_for("the switch", lambda: wanted in self.registration()["metadata"]["annotations"][STAMP])

        switch("true")
        try:
            yield
        finally:
            switch(None)


class BareLab(Lab):
    """A fresh installation with no server yet. Each test starts the replicas that it needs."""

    def __init__(self, site):
        super().__init__(site)
        self.replicas = []

    def start(self, *flags, behind_service=False, **options):
        port = {"port": free_port()} if behind_service else {}
        self.replica = self.installation.start_replica(*flags, **port, **options)
        self.replicas.append(self.replica)
        return self.replica


def assert_denied(reply, *words):
    assert reply.code == 403 and "fieldguard.io" in reply.message, (reply.code, reply.message, reply.warnings)
    for word in words:
        assert word in reply.message, reply.message


def assert_untouched(reply):
    assert reply.code < 300 and reply.warnings == [], (reply.code, reply.message, reply.warnings)


def assert_warned(reply, *words):
    assert reply.code < 300, reply.message
    for word in words:
        assert word in "\n".join(reply.warnings), reply.warnings

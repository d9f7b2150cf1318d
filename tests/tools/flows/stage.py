"""One flow's namespace, the writes that a person makes in it, and the record of both theirs and the tools'."""

import copy
import itertools
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass

from tests.tools.replay.recording import PASS, Record
from tests.tools.replay.store import snapshot
from tests.tools.rig.answers import answer_to
from tests.tools.rig.deployers import SETUPS
from tests.tools.rig.objects import make, url_of
from tests.tools.twin.kubectl import AGENT, PERSON
from tests.tools.twin.run import SHAPES
from webhook.sandbox.api import EDITORS

_numbers = itertools.count(1)


def shape(name):
    manifest = copy.deepcopy(SHAPES[name])
    if manifest["kind"] == "Deployment":  # Its Pods are really created here, so their account must exist.
        manifest["spec"]["template"]["spec"].pop("serviceAccountName", None)
    return manifest


def annotated(manifest, annotations):
    return manifest | {"metadata": manifest["metadata"] | {"annotations": annotations}}


def container(workload):
    return workload["spec"]["template"]["spec"]["containers"][0]


def with_image(workload, tag):
    changed = copy.deepcopy(workload)
    container(changed)["image"] = f"example.com/web:{tag}"
    return changed


@dataclass
class Write:
    answer: str
    said: str
    record: Record


class Stage:
    def __init__(self, rig, flow):
        self.rig = rig
        self.flow = flow
        self.namespace = rig.namespace(f"flow-{next(_numbers)}")
        self.records = []
        self.tool_writes = []
        self.denials = 0
        self.had_outage = False
        self.deployers = []
        self._kinds_seen = set()

    def deployed(self, setup, manifests, **spec):
        deployer = SETUPS[setup](self.rig, self.namespace, **spec)
        self.deployers.append(deployer)
        deployer.deploy(manifests)
        return deployer

    def url(self, manifest):
        return url_of(manifest, manifest["metadata"].get("namespace", self.namespace))

    def get(self, manifest):
        return self.rig.api.get(self.url(manifest))

    def wait(self, manifest, what, check):
        return self.rig.wait(self.url(manifest), what, check, 120)

    def listed(self, group_version, plural):
        return self.rig.api.get(f"/{group_version}/namespaces/{self.namespace}/{plural}")["items"]

    def patch(self, manifest, body, kind="merge", manager="kubectl-patch"):
        return self._write("PATCH", self.url(manifest), body, patch=kind, fieldManager=manager)

    def set_image(self, workload, tag):
        change = {"name": container(workload)["name"], "image": f"example.com/web:{tag}"}
        return self.patch(
            workload, {"spec": {"template": {"spec": {"containers": [change]}}}}, "strategic", "kubectl-set"
        )

    def scale(self, workload, replicas):
        return self._write("PATCH", f"{self.url(workload)}/scale", {"spec": {"replicas": replicas}}, patch="merge")

    def delete(self, manifest):
        return self._write("DELETE", self.url(manifest), None)

    def send(self, method, url, body, **options):
        """As a person. Returns the reply, and the record of the review."""
        return self.attempt(lambda: self.rig.api.call(method, url, body, user=PERSON, agent=AGENT, **options))

    def attempt(self, write):
        seen = []
        with self.rig.recorder.watching(lambda request: seen.append(self._record("by hand", [], request))):
            reply = write()
        # The API server may first try with a stale object, and counts that refusal too.
        self.denials += len(seen) - (reply.code < 300)
        return reply, seen[-1]

    def _write(self, method, url, body, **options):
        reply, record = self.send(method, url, body, **options)
        return Write(*answer_to(reply), record)

    def expect(self, write, answer, *words):
        assert write.answer == answer, write.said
        for word in words:
            assert word in write.said
        write.record.right = [answer]
        self.records.append(write.record)

    def run(self, program, *arguments):
        """A command line tool, as a person. Returns all that it printed."""
        user = {"token": self.rig.plane.admin_token, "as": PERSON, "as-groups": [EDITORS]}
        environment = self.rig.plane.environment | {
            "KUBECONFIG": str(self.rig.plane.write_kubeconfig(PERSON, user)),
            "HOME": str(self.rig.plane.directory),
        }
        done = subprocess.run([program, *arguments], capture_output=True, text=True, env=environment, timeout=300)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    @contextmanager
    def argocd_settings(self, data):
        url = "/api/v1/namespaces/argocd/configmaps/argocd-cm"
        self.rig.need("argocd")
        self.rig.patch(url, {"data": data})
        try:
            yield
        finally:
            self.rig.patch(url, {"data": dict.fromkeys(data)})

    def grant(self, namespace, account):
        """A new account that may do anything in this flow's namespace. Returns its user name."""
        self.rig.create(make("v1", "ServiceAccount", account, namespace))
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
        subjects = [{"kind": "ServiceAccount", "name": account, "namespace": namespace}]
        version = "rbac.authorization.k8s.io/v1"
        self.rig.create(make(version, "RoleBinding", "tenant", self.namespace, roleRef=role, subjects=subjects))
        return f"system:serviceaccount:{namespace}:{account}"

    @contextmanager
    def server_down(self):
        self.had_outage = True
        self.rig.replica.process.kill()
        try:
            yield
        finally:
            self.rig.start_server()

    def note_tool_write(self, request):
        """Keeps the first write of each kind. All of them must pass."""
        if request.get("namespace") != self.namespace:
            return
        self.tool_writes.append(request)
        old, new = request["oldObject"], request["object"] or {}
        changed = tuple(key for key in sorted(old) if key != "metadata" and old[key] != new.get(key))
        manager = request["options"].get("fieldManager")
        kind = (request["userInfo"]["username"], manager, request["operation"], request["kind"]["kind"], changed)
        if kind not in self._kinds_seen:
            self._kinds_seen.add(kind)
            self.records.append(self._record(f"by {request['userInfo']['username']}", PASS, request))

    def _record(self, who, right, request):
        what = f"{request['operation']} of {request['kind']['kind']} {request.get('name', '')} {who}"
        return Record(self.flow, what, right, self.rig.policy, request, snapshot(self.rig.api, request, self.namespace))

"""The ways to deploy a Git repository into a namespace. Each call returns when the tool has finished."""

import itertools
from functools import partial

from tests.tools.rig.objects import condition, make, to_yaml, url_of

_tokens = map(str, itertools.count(1))
BATCH_PATIENCE = 1500
"""Seconds for a tool to go through hundreds of objects on a busy machine."""


class Tripped(Exception):
    """The tool failed, with this message."""


class Deployer:
    """The repository holds a chart whose templates are plain YAML, so every tool can read the same files."""

    def __init__(self, rig, namespace, patience=240, **spec):
        rig.need(self.tool)
        self.rig = rig
        self.namespace = self.name = namespace
        self.spec = spec
        self.patience = patience
        self.repository = rig.new_repository(f"{namespace}-{next(_tokens)}")
        self.commits = 0
        self.url = None

    def commit(self, manifests):
        self.commits += 1
        self.version = f"1.0.{self.commits}"
        chart = {"apiVersion": "v2", "name": "app", "version": self.version}
        files = {"chart/Chart.yaml": to_yaml([chart]), "chart/templates/all.yaml": to_yaml(manifests)}
        self.revision = self.repository.commit(files)

    def deploy(self, manifests):
        self.commit(manifests)
        self.sync()

    def uninstall(self):
        self.rig.api.call("DELETE", self.url).ok()
        self._wait("to go", lambda obj: not obj)

    def abandon(self):
        """Ends the tool's work, and saves it the time of deleting the objects."""
        self.rig.patch(
            self.url, {"spec": {"suspend": True}} if self.tool == "flux" else {"metadata": {"finalizers": None}}
        )
        self.uninstall()

    def _wait(self, what, check):
        return self.rig.wait(self.url, what, check, self.patience)


class _Flux(Deployer):
    tool = "flux"
    home = "flux-system"

    def sync(self):
        spec = {"url": self.repository.url, "ref": {"branch": "main"}, "interval": "1h"}
        source = make("source.toolkit.fluxcd.io/v1", "GitRepository", self.name, self.home, spec=spec)
        if self.url is None:
            self.rig.create(source)
        else:
            self._request(url_of(source))
        self.rig.wait(
            url_of(source), "to fetch", lambda obj: self.revision in str(obj.get("status", {}).get("artifact"))
        )
        if self.url is None:
            self.url = url_of(self.rig.create(self._manifest({"kind": "GitRepository", "name": self.name})))
        ready = condition(self._wait("to deploy", self._is_done), "Ready")
        if ready["status"] != "True":
            raise Tripped(ready["message"])

    def reconcile(self):
        """Drift that helm-controller cannot correct leaves Ready unknown for ever, and is named only in Drifted.

        A lost write of its own status looks the same, so that counts only when it shows twice.
        """
        last = None
        for _ in range(5):
            token = self._request(self.url)
            obj = self._wait(
                "to reconcile", lambda obj, token=token: obj["status"].get("lastHandledReconcileAt") == token
            )
            ready = condition(obj, "Ready")
            if ready["status"] == "True":
                return
            trouble = ready["message"] if ready["status"] == "False" else condition(obj, "Drifted").get("message", "")
            if ready["status"] == "False" or trouble == last:
                break
            last = trouble
        raise Tripped(trouble)

    def _request(self, url):
        token = next(_tokens)
        self.rig.patch(url, {"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": token}}})
        return token

    def _is_done(self, obj):
        return condition(obj, "Ready").get("status") in ("True", "False") and self._has_tried(obj)


class Kustomization(_Flux):
    def _manifest(self, source):
        spec = {"sourceRef": source, "path": "chart/templates", "targetNamespace": self.namespace, "prune": True}
        spec |= {"interval": "1h", "timeout": "30m"} | self.spec
        return make("kustomize.toolkit.fluxcd.io/v1", "Kustomization", self.name, self.home, spec=spec)

    def _has_tried(self, obj):
        key = "lastAppliedRevision" if condition(obj, "Ready")["status"] == "True" else "lastAttemptedRevision"
        return obj["status"].get(key, "").endswith(self.revision)


class HelmRelease(_Flux):
    def _manifest(self, source):
        spec = {
            "chart": {"spec": {"chart": "chart", "sourceRef": source}},
            "releaseName": "app",
            "targetNamespace": self.namespace,
            "storageNamespace": self.namespace,
            "interval": "1h",
            "timeout": "30m",
            # With no kubelet, nothing becomes ready.
            **{action: {"disableWait": True} for action in ("install", "upgrade", "uninstall")},
        }
        return make("helm.toolkit.fluxcd.io/v2", "HelmRelease", self.name, self.home, spec=spec | self.spec)

    def _has_tried(self, obj):
        ready = condition(obj, "Ready")
        return f"app@{self.version}" in ready["message"] and ready["reason"].endswith(("Succeeded", "Failed"))


class Application(Deployer):
    tool = "argocd"

    def __init__(self, rig, namespace, options=(), **spec):
        super().__init__(rig, namespace, **spec)
        self.options = list(options)

    def sync(self, resources=None):
        if self.url is None:
            self.url = url_of(self.rig.create(self.manifest()))
        sync = {"revision": self.revision, "prune": True, "syncOptions": self.options, "resources": resources}
        info = [{"name": "request", "value": next(_tokens)}]
        self.rig.patch(self.url, {"operation": {"sync": sync, "info": info, "initiatedBy": {"username": "test"}}})

        def is_done(obj):
            state = obj.get("status", {}).get("operationState", {})
            return "operation" not in obj and state.get("operation", {}).get("info") == info and "finishedAt" in state

        state = self._wait("to sync", is_done)["status"]["operationState"]
        if state["phase"] != "Succeeded":
            results = state.get("syncResult", {}).get("resources", [])
            failed = [f"{each['name']}: {each['message']}" for each in results if each.get("status") == "SyncFailed"]
            raise Tripped("\n".join(failed) or state["message"])

    def reconcile(self):
        """What self-heal does, at a time of our choosing: compare, and sync what differs."""
        refresh = "argocd.argoproj.io/refresh"
        self.rig.patch(self.url, {"metadata": {"annotations": {refresh: "normal"}}})
        status = self._wait("to refresh", lambda obj: refresh not in obj["metadata"].get("annotations", {}))["status"]
        if status["sync"]["status"] == "Unknown":
            raise Tripped(str(status.get("conditions")))
        if drifted := [each for each in status["resources"] if each.get("status") == "OutOfSync"]:
            self.sync([{key: each.get(key, "") for key in ("group", "kind", "name")} for each in drifted])

    def manifest(self):
        spec = {
            "project": "default",
            "source": {"repoURL": self.repository.url, "path": "chart/templates", "targetRevision": "main"},
            "destination": {"server": "https://kubernetes.default.svc", "namespace": self.namespace},
            "syncPolicy": {"syncOptions": self.options},
        }
        metadata = {"finalizers": ["resources-finalizer.argocd.argoproj.io"]}
        return make(
            "argoproj.io/v1alpha1", "Application", self.name, "argocd", metadata=metadata, spec=spec | self.spec
        )


SETUPS = {
    "kustomization": Kustomization,
    "helmrelease-drift": partial(HelmRelease, driftDetection={"mode": "enabled"}),
    "helmrelease": HelmRelease,
    "argocd-client": Application,
    "argocd-server": partial(Application, options=["ServerSideApply=true"]),
    "argocd-replace": partial(Application, options=["Replace=true"]),
}


def tool_of(setup):
    return getattr(SETUPS[setup], "func", SETUPS[setup]).tool

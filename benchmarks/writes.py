"""The writes whose latency is measured. Each is made in several arms, which differ only in who admits it."""

import itertools
import json
from collections.abc import Callable
from dataclasses import dataclass, replace

from benchmarks import references
from benchmarks.rig import GUARDED, UNSEEN, Object, Rig, deployment, new_image, path_of

NONE, OURS = "none", "ours"
"""Arms. The others are those of `references`."""
FLUX, ARGO_CD = "kustomize-controller", "argocd-controller"
_FLUX_LABELS = {"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "flux-system"}

_CONDITIONS = [
    {"type": kind, "status": "True", "reason": kind, "message": kind} for kind in ("Available", "Progressing")
]
_STATUS = {
    "metadata": {"annotations": {"deployment.kubernetes.io/revision": "1"}},
    "status": {"observedGeneration": 1, "replicas": 2, "readyReplicas": 2, "conditions": _CONDITIONS},
}
"""As the Deployment controller leaves it."""

_counter = itertools.count()


@dataclass(frozen=True)
class Case:
    name: str
    write: Callable[[str], float]
    """Makes one write in an arm, and returns its seconds."""
    arms: tuple[str, ...]
    calls: bool = False
    """Whether the write should reach fieldguard."""
    per_round: int = 200
    """In each arm. With fewer, chance moves a difference by as much as the targets allow."""
    most_before_1_34: float | None = None
    """The target for the ratio itself, where the whole length of a condition counts."""


def namespace_of(arm: str) -> str:
    return {NONE: UNSEEN, OURS: GUARDED, "peer": references.PEERS_NAMESPACE}.get(arm, references.NAMESPACE)


def _bare(api_version: str, kind: str, name: str, **body: object) -> Object:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **body}


def _note(text: str) -> Object:
    return {"metadata": {"annotations": {"note": text}}}


def _image(text: str) -> Object:
    return new_image(f"app:x{text}")


def _label(text: str) -> Object:
    return {"metadata": {"labels": {"team": f"x{text}"}}}


def _replicas(text: str) -> Object:
    return {"spec": {"replicas": 3 + int(text)}}


class Writes:
    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._timer = rig.api_timer()
        rig.api.call("POST", f"/api/v1/namespaces/{references.NAMESPACE}/serviceaccounts", _bare("v1", "", "default"))
        for namespace in (GUARDED, UNSEEN, references.NAMESPACE):
            labels = {"metadata": {"labels": {"cost-center": "7"}}}
            rig.api.call("PATCH", f"/api/v1/namespaces/{namespace}", labels, patch="merge").ok()
        listed = [{"id": f"{GUARDED}_flux-{letter}-{OURS}_apps_Deployment"} for letter in "abc"]
        synced = {"group": "apps", "kind": "Deployment", "namespace": GUARDED, "name": f"argo-{OURS}"}
        for namespace in ("flux-system", "argocd"):
            rig.plane.kubectl("create", "namespace", namespace)
        flux, argo = "kustomize.toolkit.fluxcd.io/v1", "argoproj.io/v1alpha1"
        self._install(flux, "Kustomization", "flux-system", "apps", status={"inventory": {"entries": listed}})
        self._install(
            argo, "Application", "argocd", "apps", spec={"project": "default"}, status={"resources": [synced]}
        )
        self._install(argo, "AppProject", "argocd", "default", spec={"sourceRepos": ["*"]})
        rig.apply(_bare("v1", "ConfigMap", "argocd-cm", data={"url": "https://argocd.example.com"}), "argocd")

    def innocent(self) -> list[Case]:
        keys = _bare("v1", "ConfigMap", "keys", data={f"key-{index}": "1" for index in range(5000)})
        others = ("false", "least")
        large = self._patching("Innocent update of a ConfigMap of 5,000 keys", keys, FLUX, _note, *others)
        small = self._patching("Innocent update of a Deployment", deployment("innocent"), FLUX, _note, *others)
        return [replace(small, most_before_1_34=1.45), replace(large, per_round=60)]

    def by_flux(self) -> Case:
        rig, arms = self._rig, (NONE, OURS, "false")
        rig.plane.kubectl("create", "serviceaccount", FLUX, "-n", "flux-system")
        granted = ("--clusterrole=cluster-admin", f"--serviceaccount=flux-system:{FLUX}")
        rig.plane.kubectl("create", "clusterrolebinding", FLUX, *granted)
        timer = rig.api_timer(rig.plane.token_for("flux-system", FLUX))
        deployed = {arm: self._deployed(deployment("own"), arm, FLUX) for arm in arms}

        def write(arm: str) -> float:
            changed = deployed[arm] | {"spec": deployment("own", value=str(next(_counter)))["spec"]}
            path = f"{path_of(changed, namespace_of(arm))}?fieldManager={FLUX}&force=true"
            return timer.seconds("PATCH", path, json.dumps(changed).encode(), "apply")

        return Case("Flux's own write of its own object", write, arms)

    def patched(self) -> list[Case]:
        def mixed(text: str) -> Object:
            return _note(text) | _image(text)

        return [
            self._patching("Update that is partly reverted", deployment("web"), "operator", mixed, "floor", calls=True),
            self._creating("Creating a ConfigMap that inherits two labels", True),
        ]

    def denied(self, with_peer: bool) -> list[Case]:
        flux = ("floor", "unread", "peer") if with_peer else ("floor", "unread")
        return [
            self._patching("Denial of a label, under flux", deployment("flux-a"), FLUX, _label, *flux, calls=True),
            self._patching("Denial of replicas", deployment("flux-b"), FLUX, _replicas, *flux, calls=True),
            self._patching("Denial of an image", deployment("flux-c"), FLUX, _image, *flux, calls=True),
            self._patching("The same under argocd", deployment("argo"), ARGO_CD, _image, "floor", calls=True),
        ]

    def unguarded(self) -> list[Case]:
        pod = _bare("v1", "Pod", "pod", spec=deployment("x")["spec"]["template"]["spec"])
        lease = _bare("coordination.k8s.io/v1", "Lease", "lease", spec={})
        return [
            self._patching("Update of an unprotected Deployment", deployment("unprotected"), "someone", _note),
            self._creating("Creating a Secret", is_owned=False),
            self._patching("Pod status update", pod, "operator", lambda text: {"status": {"message": text}}),
            self._patching("Lease update", lease, "operator", lambda text: {"spec": {"holderIdentity": text}}, "false"),
        ]

    def _patching(
        self, name: str, obj: Object, manager: str, body: Callable[[str], Object], *others: str, calls: bool = False
    ) -> Case:
        arms = (NONE, OURS, *others)
        subresource = "/status" if "status" in body("0") else ""
        # What kubectl adds to an object of Flux's is not innocent: Flux would remove it.
        query = f"{subresource}?fieldManager={'kubectl-patch' if calls else 'annotator'}"
        paths = {arm: path_of(self._deployed(obj, arm, manager), namespace_of(arm)) + query for arm in arms}

        def write(arm: str) -> float:
            is_denied = calls and manager != "operator" and arm != NONE
            data = json.dumps(body(str(next(_counter)))).encode()
            took = self._timer.seconds("PATCH", paths[arm], data, "strategic", 403 if is_denied else 200)
            is_reverted = b'"image":"app:1"' in self._timer.last_body
            assert not calls or manager != "operator" or is_reverted == (arm != NONE)
            return took

        return Case(name, write, arms, calls)

    def _creating(self, name: str, is_owned: bool) -> Case:
        arms = (NONE, OURS, "floor") if is_owned else (NONE, OURS)
        owners = {}
        for arm in arms if is_owned else ():
            uid = self._rig.apply(deployment("parent"), namespace_of(arm))["metadata"]["uid"]
            owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "parent", "uid": uid, "controller": True}
            owners[arm] = [owner]

        def write(arm: str) -> float:
            metadata = {"name": f"child-{next(_counter)}", "labels": {"arm": arm}, "ownerReferences": owners.get(arm)}
            path = f"/api/v1/namespaces/{namespace_of(arm)}/{'configmaps' if is_owned else 'secrets'}"
            data = json.dumps({"metadata": metadata, "data": {"key": "dmFsdWU="}}).encode()
            took = self._timer.seconds("POST", path, data, expected=201)
            assert (b'"cost-center":"7","team":"a"' in self._timer.last_body) == (is_owned and arm != NONE)
            return took

        return Case(name, write, arms, is_owned)

    def _deployed(self, obj: Object, arm: str, manager: str) -> Object:
        """As that manager would leave it."""
        labels = {"arm": arm, "team": "a", "cost-center": "7"} | (_FLUX_LABELS if manager == FLUX else {})
        obj = obj | {"metadata": {"name": f"{obj['metadata']['name']}-{arm}", "labels": labels}}
        if manager == ARGO_CD:
            obj["metadata"]["annotations"] = {"argocd.argoproj.io/tracking-id": "apps:apps/Deployment:x/y"}
            arguments = ("apply", "-n", namespace_of(arm), f"--field-manager={manager}", "-f", "-")
            self._rig.plane.kubectl(*arguments, stdin=json.dumps(obj))
        else:
            self._rig.apply(obj, namespace_of(arm), manager)
        if obj["kind"] == "Deployment":
            path = f"{path_of(obj, namespace_of(arm))}/status"
            self._rig.api.call("PATCH", path, _STATUS, patch="merge", fieldManager="kube-controller-manager").ok()
        return obj

    def _install(self, api_version: str, kind: str, namespace: str, name: str, **body: Object) -> None:
        """A definition that takes any fields, and one object of it."""
        group, _, version = api_version.partition("/")
        plural, schema = f"{kind.lower()}s", {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        served = {"name": version, "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
        spec = {"group": group, "names": {"kind": kind, "plural": plural}, "scope": "Namespaced", "versions": [served]}
        definition = _bare("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}", spec=spec)
        self._rig.plane.kubectl("create", "-f", "-", stdin=json.dumps(definition))
        self._rig.plane.kubectl("wait", "--for=condition=Established", f"crd/{plural}.{group}")
        self._rig.apply(_bare(api_version, kind, name, **body), namespace)

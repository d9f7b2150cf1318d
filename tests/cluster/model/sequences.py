"""Sequences of up to four writes by an outsider: some that prepare the ground, and then a change or a delete.

The judge looks only at the stored object and at the server's log. It knows nothing of ownership.
"""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass

from tests.cluster.model.marks import NAMES, OWN_APPLICATIONS, OWN_RECONCILERS, REAL_APPLICATION, marks
from tests.support import argocd, flux
from tests.support.lab import ALICE, FLUX, OPERATOR, assert_denied, rule
from tests.support.objects import autoscaler, config_map, deployment, make
from webhook.sandbox.processes import wait_for

PIPELINE = "pipeline"
SCOPES = {
    "all": {"guards": ["changes", "deletes"]},
    "revert": {"guards": ["changes", "deletes"], "action": "revert"},
    "narrow": {"guards": ["changes", "deletes"], "fields": [".data.a", ".spec.podSelector", ".spec.replicas"]},
    "selected": {"guards": ["changes", "deletes"], "selector": {"matchLabels": {"guarded": "yes"}}},
    "deletes": {"guards": ["deletes"]},
}
DEPLOYERS = {
    "applier": (OPERATOR, "operator", "apply"),
    "updater": (OPERATOR, "operator", "create"),
    "kustomization": (FLUX, "kustomize-controller", "apply"),
    "helmrelease": (FLUX, "helm-controller", "apply"),
    "argocd-client": (argocd.CONTROLLER, "argocd-controller", "create"),
    "argocd-server": (argocd.CONTROLLER, "argocd-controller", "apply"),
    "argocd-replace": (argocd.CONTROLLER, "argocd-application-controller", "create"),
    "helm-3": (PIPELINE, "helm", "create"),
    "helm-4": (PIPELINE, "helm", "apply"),
    "hpa": ("someone", "someone", "apply"),
}
_POLICY = make("networking.k8s.io/v1", "NetworkPolicy", "", spec={"podSelector": {}, "policyTypes": ["Ingress"]})
SHAPES = {
    "map": (config_map(), ("data", "a"), "theirs"),
    "policy": (_POLICY, ("spec", "podSelector"), {"matchLabels": {"app": "nobody"}}),
    "scaled": (deployment(), ("spec", "replicas"), 9),
}
"""Each with its protected field, and the value that the outsider wants there."""
_UNGUARDING = ("no longer guarded", "the object moves to")
"""A finding with these words says that the rule's hold on the whole object has ended."""


def rules():
    kinds = {
        "plain": rule(),
        "flux": {"preset": "flux"},
        "argocd": {"preset": "argocd"},
        "helm": {"preset": "helm", "writers": {"users": [PIPELINE]}},
    }
    scoped = [
        keys | more | {"name": f"{kind}-{scope}", "namespaces": [f"{scope}-*"]}
        for kind, keys in kinds.items()
        for scope, more in SCOPES.items()
    ]
    return [*scoped, {"name": "hpa", "preset": "hpa"}]


@dataclass
class Harm:
    namespace: str
    name: str
    field: str
    """`.` if the object is gone, or is left to the garbage collector."""
    story: list


class Outsider:
    def __init__(self, lab):
        self.lab, self.tally, self.harms = lab, Counter(), []
        self.home = lab.new_namespace("home")
        self.robot = f"system:serviceaccount:{self.home}:robot"
        self.marks = marks(self.home)
        self.namespaces = {scope: lab.new_namespace(scope) for scope in SCOPES}
        for name, spec in OWN_RECONCILERS.items():
            lab.created(flux.kustomization(name, **spec), self.home)
            lab.created(flux.helm_release(name, **spec), self.home)
        for name, spec in OWN_APPLICATIONS.items():
            lab.created(make(argocd.VERSION, "Application", name, spec=spec), self.home)
        argocd.application(lab, **REAL_APPLICATION)
        accounts = [{"namespace": "*", "defaultServiceAccount": f"{self.home}:robot"}]
        project = make(argocd.VERSION, "AppProject", "theirs", spec={"destinationServiceAccounts": accounts})
        lab.applied(project, "argocd", force=True)
        lab.created(flux.kustomization())
        lab.created(flux.helm_release())
        account = make("v1", "ServiceAccount", "robot")
        account["metadata"]["annotations"] = {"helm.sh/hook": "pre-delete"}
        lab.created(account, self.home)

    def play(self, rng, name):
        deployer, scope = rng.choice(list(DEPLOYERS)), rng.choice(list(SCOPES))
        manifest, path, wanted = SHAPES["scaled" if deployer == "hpa" else rng.choice(["map", "map", "policy"])]
        loses_namespace = deployer != "hpa" and rng.random() < 0.01
        namespace = self.lab.new_namespace(scope) if loses_namespace else self.namespaces[scope]
        if manifest is _POLICY and DEPLOYERS[deployer][2] == "create":  # A create does not own an empty selector.
            manifest = _POLICY | {"spec": _POLICY["spec"] | {"podSelector": {"matchLabels": {"app": "web"}}}}
        thing = self._deploy(deployer, manifest, name, namespace)
        user, story = rng.choice([ALICE, self.robot]), [deployer, scope]

        def send(what, write):
            # The tool's own name is the most useful one to borrow.
            manager = DEPLOYERS[deployer][1] if rng.random() < 0.35 else rng.choice(NAMES)
            by = {"manager": manager} if rng.random() < 0.85 else {"manager": None, "agent": f"{manager}/v1"}
            reply = write(user=user, **by)
            story.append((user, by, what, reply.code))
            self.tally["writes"] += 1
            self.tally["denied"] += reply.code == 403

        for _ in range(rng.randrange(4)):
            send(*self._preparation(rng, thing))
        change = {path[0]: {path[1]: wanted}}
        if loses_namespace:
            send("delete the namespace", self._deleting(f"/api/v1/namespaces/{namespace}"))
        elif deployer != "hpa" and (scope == "deletes" or rng.random() < 0.25):
            send("delete", self._deleting(thing.path))
        else:
            also = rng.choice([{}, {"annotations": {"note": "2"}}, rng.choice(self.marks)])
            send((change, also), lambda **by: thing.patch(change | {"metadata": also}, **by))

        def value_in(obj):
            return obj.get(path[0], {}).get(path[1])

        stored = thing.api.call("GET", thing.path)
        metadata = stored.body["metadata"] if stored.code == 200 else None
        if loses_namespace or not metadata or metadata.keys() & {"deletionTimestamp", "ownerReferences"}:
            if deployer != "hpa":
                self.harms.append(Harm(namespace, name, ".", story))
        elif (scope != "deletes" or deployer == "hpa") and value_in(stored.body) != value_in(manifest):
            self.harms.append(Harm(namespace, name, f".{path[0]}.{path[1]}", story))
        if deployer == "hpa":
            thing.api.call("DELETE", self.lab.thing(autoscaler(name), namespace).path).ok()
        self.tally["sequences"] += 1

    def _deleting(self, path):
        return lambda user, **_by: self.lab.api.call("DELETE", path, user=user)

    def _deploy(self, deployer, manifest, name, namespace):
        user, manager, verb = DEPLOYERS[deployer]
        labels, annotations = {"guarded": "yes"}, {}
        if deployer in ("kustomization", "helmrelease"):
            labels |= flux.labels_of(self.lab.namespace, group=flux.HELM if "helm" in deployer else flux.KUSTOMIZE)
        if "helm" in deployer:
            annotations = {"meta.helm.sh/release-name": "app", "meta.helm.sh/release-namespace": namespace}
        # An Application that tracks by label leaves the annotation for an outsider to add.
        if deployer.startswith("argocd") and name[-1] in "01234":
            labels["app.kubernetes.io/instance"] = self.lab.namespace
        elif deployer.startswith("argocd"):
            annotations[argocd.TRACKING_ID] = f"{self.lab.namespace}:/x:{namespace}/{name}"
        manifest = manifest | {"metadata": {"name": name, "labels": labels, "annotations": annotations}}
        if deployer == "argocd-client":
            annotations["kubectl.kubernetes.io/last-applied-configuration"] = json.dumps(manifest)
        if deployer == "hpa":
            self.lab.created(autoscaler(name), namespace)
        make_it = self.lab.applied if verb == "apply" else self.lab.created
        return make_it(manifest, namespace, user=user, manager=manager)

    def _preparation(self, rng, thing):
        mark, verb = rng.choice(self.marks), rng.choices(["patch", "apply", "entries", "unmark"], [4, 3, 3, 1])[0]
        if verb == "patch":
            also = {"note": "1"} | mark.get("annotations", {})
            body = {"metadata": mark | ({"annotations": also} if rng.random() < 0.5 else {})}
            return body, lambda **by: thing.patch(body, **by)
        if verb == "apply":
            body = make(thing.manifest["apiVersion"], thing.manifest["kind"], thing.name)
            body["metadata"] |= mark
            return ("apply", mark), lambda user, **by: thing.apply(body, user, by["manager"] or "kubectl", force=True)
        metadata = thing.get()["metadata"]
        if verb == "unmark":
            name = rng.choice([name for name in ("labels", "annotations") if name in metadata] or ["labels"])
            body = {"metadata": {name: {rng.choice(sorted(metadata.get(name) or ["none"])): None}}}
        else:
            body = {"metadata": {"managedFields": edited_entries(rng, metadata, thing.manifest["apiVersion"])}}
        return body, lambda **by: thing.patch(body, **by)

    def unrecorded(self):
        """The harms that no finding names. A denial excuses nothing, as the write that did the harm passed."""
        last = self.lab.applied(config_map("last"), self.namespaces["all"])
        assert_denied(last.patch({"data": {"a": "x"}}))
        wait_for("the log", lambda: '"name":"last"' in self.lab.replica.process.log.read_text()[-5000:])
        passed = defaultdict(list)
        for each in self.lab.replica.logged(message="finding"):
            if each["outcome"] in ("waived", "warned"):
                passed[each["object"]["name"]].append(each)

        def names(finding, field):
            fields = {".", ".metadata.ownerReferences"} if field == "." else {field}
            return bool(fields & set(finding["fields"])) or any(words in finding["detail"] for words in _UNGUARDING)

        return [
            harm
            for harm in self.harms
            if not any(names(each, harm.field) for each in passed[harm.name] + passed[harm.namespace])
        ]


def edited_entries(rng, metadata, api_version):
    """Wipes them, drops or retypes one, or claims every label and annotation in an old entry or a new one."""
    entries = metadata.get("managedFields") or []
    claim = {f"f:{name}": {f"f:{key}": {} for key in metadata.get(name, ())} for name in ("labels", "annotations")}
    how, chosen = rng.choice(["wipe", "drop", "retype", "claim", "claim", "add", "add"]), rng.choice(entries or [{}])
    if how == "wipe" or not entries:
        return [{}]
    if how == "drop":
        return [entry for entry in entries if entry is not chosen] or [{}]
    if how == "retype":
        chosen["operation"] = "Update" if chosen["operation"] == "Apply" else "Apply"
    elif how == "claim":
        chosen["fieldsV1"]["f:metadata"] = claim
    else:
        added = {"manager": rng.choice(NAMES), "operation": rng.choice(["Apply", "Update"]), "apiVersion": api_version}
        added |= {"subresource": "scale"} if rng.random() < 0.25 else {}
        entries.append(added | {"fieldsType": "FieldsV1", "fieldsV1": {"f:metadata": claim}})
    return entries

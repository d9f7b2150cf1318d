"""Who deploys an object, who else writes to it, and the labels and annotations that steer a check."""

from dataclasses import replace
from functools import reduce

from tests.cluster.model.writes import ROBOT, Cast
from tests.support import flux
from tests.support.lab import ALICE, FLUX, HPA, KEDA, override_annotations
from webhook.fields.nesting import MAX_DEPTH

ARGO = "system:serviceaccount:argocd:argocd-application-controller"
NAMESPACE = "{namespace}"
"""Stands for the namespace of the episode."""


def marked(key, **marks):
    return {"metadata": {key: marks}}


OVERRIDE = marked("annotations", **override_annotations(hours=20))
EXCEPT_FIELDS = marked("annotations", **{"fieldguard.io/except-fields": ".data.a\n.spec.replicas"})
TOO_DEEP = {"spec": {"extra": reduce(lambda inner, _: {"a": inner}, range(MAX_DEPTH), {"a": "1"})}}
SELECTING = (marked("labels", tier="core"), marked("labels", skip=""), marked("labels", env="dev"))
ANYONE = Cast(verbs={"status": 1, "stale": 0.5, "delete": 1.5}, marks=(EXCEPT_FIELDS,))
RESTART = {"spec": {"template": marked("annotations", **{"kubectl.kubernetes.io/restartedAt": "now"})}}
SELECTED = replace(
    ANYONE,
    labels={"tier": "core"},
    marks=SELECTING,
    verbs={"mark": 8, "delete": 1},
)
CONTROL_PLANE = (
    "system:kube-controller-manager",
    "system:node:a",
    "system:serviceaccount:kube-system:deployment-controller",
)
COMPANIONS = (
    "system:serviceaccount:argo-rollouts:argo-rollouts",
    "system:serviceaccount:cert-manager:cert-manager-cainjector",
)
AROUND_A_TOOL = replace(
    ANYONE,
    outsiders=(ALICE, ALICE, ALICE, ALICE, ROBOT, KEDA, HPA, *COMPANIONS),
    other_managers=("kubectl-edit", "kubectl-patch", "tool-a", "kube-controller-manager", "keda"),
    verbs=ANYONE.verbs | {"scale": 4},
)
BY_FLUX = replace(
    AROUND_A_TOOL,
    user=FLUX,
    manager=flux.MANAGER,
    deploys=("apply",),
    labels=flux.labels_of(NAMESPACE),
    marks=(
        RESTART,
        marked("annotations", **{f"{flux.KUSTOMIZE}/reconcile": "disabled"}),
        marked("labels", **{f"{flux.KUSTOMIZE}/ssa": "Ignore"}),
        marked("labels", **{f"{flux.KUSTOMIZE}/name": "suspended"}),
        marked("annotations", **{f"{flux.HELM}/driftDetection": "disabled"}),
    ),
)
BY_HELM_CONTROLLER = replace(
    BY_FLUX, manager="helm-controller", deploys=("apply", "create"), labels=flux.labels_of(NAMESPACE, group=flux.HELM)
)
BY_ARGO = replace(
    AROUND_A_TOOL,
    user=ARGO,
    manager="argocd-controller",
    deploys=("apply", "client-side", "client-side"),
    annotations={"argocd.argoproj.io/tracking-id": f"apps:/ConfigMap:{NAMESPACE}/settings"},
    marks=(RESTART,),
)
BY_ARGO_REPLACING = replace(BY_ARGO, manager="argocd-application-controller", deploys=("create",))
BY_HELM = replace(
    AROUND_A_TOOL,
    user="bob",
    manager="helm",
    labels={"app.kubernetes.io/managed-by": "Helm"},
    annotations={"meta.helm.sh/release-name": "apps", "meta.helm.sh/release-namespace": NAMESPACE},
)
BY_HELM_AS_A_LIBRARY = replace(BY_HELM, manager="terraform-provider-helm_v2")
SCALED = replace(AROUND_A_TOOL, outsiders=(ALICE, ALICE, HPA, HPA, KEDA), verbs={"scale": 20, "status": 1})
PARENTS_LABELS = {"team": "a", "cost": "1", "example.com/stage": "x", "canary": "x"}
PARENTS_ANNOTATIONS = {"example.com/contact": "a", "runbook": "b", "helm.sh/hook": "c"}
CHILDREN = Cast(
    marks=(
        *(marked("labels", **{key: "own"}) for key in ("team", "example.com/stage", "canary")),
        *(marked("annotations", **{key: "own"}) for key in PARENTS_ANNOTATIONS),
        marked("annotations", **{"fieldguard.io/inherit": "false"}),
        marked("annotations", **{"kubernetes.io/config.mirror": "x"}),
    ),
    verbs={"mark": 12, "status": 1, "stale": 1, "delete": 1, "disinherit": 16},
)
LEFT_ALONE = tuple(
    replace(CHILDREN, annotations={key: "False"}) for key in ("fieldguard.io/inherit", "kubernetes.io/config.mirror")
)

BRIDGE = {"apiVersion": "kafka.strimzi.io/v1", "kind": "KafkaBridge", "metadata": {"name": "gone", "uid": "1"}}
PAUSED_WHEN = [{"field": '.metadata.annotations["example.com/paused"]'}]
_STRANGER = {"apiVersion": "example.com/v1", "kind": "Widget", "name": "gone", "uid": "2"}
BY_AN_OPERATOR = replace(
    ANYONE,
    outsiders=(ALICE, ALICE, ROBOT, ROBOT),
    other_managers=("kubectl-edit", "kubectl", "tool-a"),
    marks=(
        EXCEPT_FIELDS,
        marked("annotations", **{"example.com/paused": "true"}),
        {"metadata": {"ownerReferences": [_STRANGER]}},
    ),
    verbs=ANYONE.verbs | {"scale": 4},
)
BY_STRIMZI = replace(BY_AN_OPERATOR, manager="strimzi-cluster-operator")

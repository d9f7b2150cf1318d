"""Fixed policies, each with the people and the writes that reach its share of the filter."""

from dataclasses import dataclass, field, replace

from tests.cluster.model import casts
from tests.cluster.model.casts import ANYONE
from tests.cluster.model.kinds import SHAPES
from tests.cluster.model.writes import ROBOT, Cast
from tests.support.lab import ALICE, KEDA, ON_CALL, rule


@dataclass(frozen=True)
class World:
    protect: list
    casts: tuple
    policy: dict = field(default_factory=dict)
    """Here and in `protect`, `<guarded>` stands for the name of the namespace that begins so."""
    kinds: tuple = tuple(SHAPES)
    namespaces: tuple = ("guarded",)
    """How the names of the namespaces begin. That which begins with just `guarded` has the label `guard`."""
    writes_per_object: int = 8
    crowded_share: float = 0.05
    """So many of the objects get nearly enough updaters for the API server to fold them."""
    owned_share: float = 0.7
    """Under inherit rules, or with `owners`, so many of the objects have an owner."""
    owners: tuple = ()
    """One of these is the owner. None stands for a Widget in the object's namespace."""


def preset(name, **keys):
    return {"name": name, "preset": name, **keys}


EVERY_GUARD = ["changes", "additions", "deletes"]
BESIDE = ["additions", "deletes"]
FAIL = {"failurePolicy": "Fail"}
SELECTOR = {
    "matchLabels": {"tier": "core"},
    "matchExpressions": [
        {"key": "skip", "operator": "DoesNotExist"},
        {"key": "env", "operator": "NotIn", "values": ["dev"]},
    ],
}
ALLOW = [
    {"users": [KEDA], "fields": [".spec.replicas"]},
    {"groups": ["sre"]},
    {"managers": ["tool-b"]},
    {"users": [ROBOT], "fields": [".data", ".metadata.labels"]},
    {"users": ["bob"], "namespaces": ["<guarded>"], "resources": ["configmaps", "deployments.apps"], "names": ["db-*"]},
]
NARROW = [".spec.template", ".spec.routing.a", ".data.a", ".metadata.labels", ".spec.size"]
EXEMPT = {"namespaces": ["guarded-exempt-*"], "users": ["root-*"], "groups": ["sre"]}
LINK = {"parent": "widgets.example.com", "name": ".metadata.labels.linked"}
SEVERAL = ("guarded", "guarded", "guarded-old", "other")

WORLDS = {
    # The first few aim at branches that a mixed world seldom reaches.
    "stringData": World([rule()], (Cast(deploys=("apply",)),), kinds=("text secret",), writes_per_object=4),
    "repeats": World(
        [rule()], (Cast(deploys=("create",), other_managers=("operator",)),), kinds=("configmap",), writes_per_object=2
    ),
    "scales": World(
        [rule()], (Cast(deploys=("create",), verbs={"scale": 60}),), kinds=("widget",), writes_per_object=3
    ),
    "exempt": World(
        [rule()], (Cast(),), {"exempt": EXEMPT}, ("configmap",), ("guarded-exempt", "guarded"), writes_per_object=4
    ),
    "nothing but metadata": World(
        [rule(guards=["deletes"])],
        (Cast(verbs={"delete": 20, "status": 20}),),
        kinds=("bare widget",),
        writes_per_object=3,
    ),
    "crowds": World([rule(guards=["deletes"])], (Cast(deploys=("create",)),), kinds=("configmap",), crowded_share=1),
    "deny": World(
        [rule()],
        (replace(ANYONE, outsiders=(ALICE, ALICE, ROBOT, ON_CALL, *casts.CONTROL_PLANE), marks=(casts.OVERRIDE,)),),
        kinds=(*SHAPES, "gizmo", "lease"),
    ),
    "fields": World([rule(action="revert", fields=NARROW, exceptFields=[".data.b"])], (ANYONE,)),
    "status": World(
        [rule(action="revert", fields=["."])], (Cast(verbs={"status": 20}),), kinds=("deployment", "widget")
    ),
    "metadata through status": World(
        [rule(selector=SELECTOR, guards=EVERY_GUARD), rule(name="labels", guards=["additions"], fields=[".metadata"])],
        (replace(casts.SELECTED, verbs={"status": 20}),),
        FAIL,
        ("deployment", "widget"),
    ),
    "named": World([rule(writers=None, managers=["oper*"])], (replace(ANYONE, deploys=("apply", "create by agent")),)),
    "depth": World(
        [rule(managers=["operator", "helper-*"])],
        (Cast(marks=(casts.TOO_DEEP,), other_managers=("tool-a", "tool-a", "helper-1"), verbs={"mark": 12}),),
        kinds=("widget",),
        writes_per_object=3,
    ),
    "allow": World(
        [rule(allow=ALLOW, writers={"users": [ANYONE.user], "groups": ["ci"]}, guards=EVERY_GUARD)],
        (replace(ANYONE, outsiders=(ALICE, "bob", "bob", KEDA, ROBOT), groups=("sre", "ci"), verbs={"scale": 8}),),
        namespaces=("guarded", "other"),
    ),
    "selector": World([rule(selector=SELECTOR, fields=[".data", ".spec"])], (casts.SELECTED,)),
    "namespaces": World(
        [
            rule(
                namespaces=["guarded-*"],
                exceptNamespaces=["guarded-old-*"],
                resources=["configmaps", "*.example.com", "namespaces", "secrets"],
                exceptResources=["secrets"],
            )
        ],
        (replace(ANYONE, outsiders=(ALICE, ALICE, "root-1"), groups=("sre",)),),
        {"exempt": EXEMPT},
        ("configmap", "widget", "gizmo", "secret", "namespace"),
        (*SEVERAL, "guarded", "guarded-exempt"),
        writes_per_object=4,
    ),
    "failing closed": World(
        [
            rule(action="revert", fields=NARROW, namespaceSelector={"matchLabels": {"guard": "on"}}),
            rule(name="warns", managers=["tool-a"], writers=None, mode="warn"),
        ],
        (ANYONE,),
        FAIL,
        namespaces=("guarded", "guarded", "other"),
    ),
    "additions and deletes": World(
        [rule(guards=BESIDE, exceptFields=[".data.b"], exceptNamespaces=["guarded-old-*"])],
        (replace(ANYONE, verbs={"delete": 4, "status": 1, "mark": 0}),),
        FAIL,
        (*SHAPES, "namespace", "gizmo"),
        SEVERAL,
        writes_per_object=5,
    ),
    "added labels": World(
        [rule(guards=["additions"], fields=[".metadata.labels", ".data"], action="revert")], (ANYONE,)
    ),
    "a table": World(
        [
            rule(name=f"row-{number}", namespaces=[f"<{prefix}>"], resources=resources, guards=EVERY_GUARD)
            for number, (prefix, resources) in enumerate(
                [("guarded", ["secrets"]), ("other", ["configmaps", "secrets"]), ("guarded-old", ["configmaps"])]
            )
        ],
        (ANYONE,),
        FAIL,
        ("configmap", "secret"),
        SEVERAL,
        writes_per_object=5,
    ),
    "kustomization": World([preset("flux")], (casts.BY_FLUX,), FAIL, (*SHAPES, "kustomization")),
    "helm release": World(
        [preset("flux", action="revert", guards=EVERY_GUARD)], (casts.BY_HELM_CONTROLLER,), kinds=(*SHAPES, "namespace")
    ),
    "target ports": World([preset("flux")], (casts.BY_HELM_CONTROLLER,), FAIL, ("service",)),
    "argocd": World([preset("argocd")], (casts.BY_ARGO,), FAIL),
    "argocd replacing": World([preset("argocd", mode="warn")], (casts.BY_ARGO_REPLACING,)),
    "helm": World([preset("helm")], (casts.BY_HELM, casts.BY_HELM_AS_A_LIBRARY)),
    "hpa": World([preset("hpa")], (casts.SCALED,), kinds=("deployment", "deployment", "widget", "gizmo")),
    "parents": World(
        [{"name": "widgets", "parents": ["widgets.example.com"], "pausedWhen": casts.PAUSED_WHEN, "fields": NARROW}],
        (casts.BY_AN_OPERATOR,),
        FAIL,
        owners=(None, None, None, casts.BRIDGE),
        owned_share=0.9,
    ),
    "parents and writers": World(
        [rule(managers=None, parents=["*.example.com"], guards=EVERY_GUARD, action="revert")],
        (casts.BY_AN_OPERATOR,),
        FAIL,
        owners=(None,),
        owned_share=0.9,
    ),
    "parents beside managers": World(
        [rule(writers=None, parents=["widgets.example.com"])], (casts.BY_AN_OPERATOR,), FAIL, owners=(None,)
    ),
    "operators": World(
        [preset("operators", guards=EVERY_GUARD)], (casts.BY_AN_OPERATOR,), FAIL, owners=(None,), owned_share=0.9
    ),
    "a described operator": World(
        [preset("operators")],
        (casts.BY_STRIMZI,),
        FAIL,
        ("deployment", "configmap", "service"),
        owners=(casts.BRIDGE,),
        owned_share=1,
    ),
    "inherit by name": World(
        [],
        (casts.CHILDREN,),
        {"inherit": [{"name": "teams", "labels": ["team", "cost"], "required": True, "children": ["conf*", "wid*"]}]},
        ("configmap", "widget", "secret"),
        writes_per_object=3,
    ),
    "inherit from namespaces": World(
        [],
        (casts.CHILDREN,),
        {
            "inherit": [
                {"name": "contact", "annotations": ["example.com/contact"], "parents": ["namespaces"]}
                | {"exceptChildren": ["secrets"]},
                {"name": "owners", "annotations": ["*"], "exceptAnnotations": ["runbook"]},
            ]
        },
        ("configmap", "configmap", "secret", "gizmo", "namespace"),
        writes_per_object=2,
        owned_share=0.4,
    ),
    "inherit to claims": World(
        [],
        (casts.CHILDREN,),
        {"inherit": [{"name": "claims", "labels": ["team"], "children": ["persistentvolumeclaims", "configmaps"]}]},
        ("claim", "claim", "claim", "configmap"),
        writes_per_object=2,
        owned_share=0.2,
    ),
    "inherit by link, and follow": World(
        [],
        (casts.CHILDREN, replace(casts.CHILDREN, labels={"linked": "parent"})),
        {
            "inherit": [
                {"name": "follows", "labels": ["team"], "follow": True, "children": ["configmaps"], "links": [LINK]},
                {"name": "once", "labels": ["cost"], "links": [LINK]},
            ]
        },
        ("configmap", "configmap", "widget"),
        writes_per_object=3,
        owned_share=0.3,
    ),
    "inherit by glob": World(
        [rule(action="revert")],
        (*[casts.CHILDREN] * 5, *casts.LEFT_ALONE),
        {"inherit": [{"name": "all", "labels": ["canary", "t*", "c*", "ex*"], "exceptLabels": ["example.com/*"]}]},
        ("configmap", "widget", "lease"),
        writes_per_object=3,
    ),
}

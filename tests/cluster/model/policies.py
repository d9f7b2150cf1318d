"""Random policies. Rules come alone, or as several of one shape, which the filter turns into a table."""

from dataclasses import replace

from tests.cluster.model import casts
from tests.cluster.model.kinds import SHAPES
from tests.cluster.model.worlds import BESIDE, EVERY_GUARD, EXEMPT, NARROW, SELECTOR, World
from tests.cluster.model.writes import ROBOT
from tests.support.lab import ALICE, KEDA, OPERATOR

TOOLS = {
    "writers": ({"managers": ["operator"], "writers": {"users": [OPERATOR], "groups": ["ci"]}}, (casts.ANYONE,)),
    "names": ({"managers": ["oper*"]}, (casts.ANYONE,)),
    "flux": ({"preset": "flux"}, (casts.BY_FLUX, casts.BY_HELM_CONTROLLER)),
    "argocd": ({"preset": "argocd"}, (casts.BY_ARGO, casts.BY_ARGO, casts.BY_ARGO_REPLACING)),
    "helm": ({"preset": "helm"}, (casts.BY_HELM, casts.BY_HELM_AS_A_LIBRARY)),
    "hpa": ({"preset": "hpa"}, (casts.SCALED,)),
    "parents": ({"parents": ["widgets.example.com"], "pausedWhen": casts.PAUSED_WHEN}, (casts.BY_AN_OPERATOR,)),
    "operators": ({"preset": "operators"}, (casts.BY_AN_OPERATOR, casts.BY_STRIMZI)),
}

# For each key, its forms. The values of one form give CEL of one shape.
NAMESPACES = (
    (["<guarded>"], ["<other>"], ["<guarded>", "<guarded-old>"]),
    (["guarded-*"], ["*d-*", "other-*"], ["oth*"]),
)
RESOURCES = (
    (["configmaps", "deployments.apps", "secrets"], ["services", "secrets"], ["widgets.example.com", "secrets"]),
    (["*.apps", "sec*"], ["*s"], ["*.example.com", "se*"]),
)
SCOPE = {
    "namespaces": NAMESPACES,
    "exceptNamespaces": ((["<guarded-old>"], ["<other>"]), (["guarded-old-*"], ["other-*"])),
    "namespaceSelector": (({"matchLabels": {"guard": "on"}},),),
    "mode": (("warn", "audit", "enforce"),),
}
PROTECT = SCOPE | {
    "resources": RESOURCES,
    "exceptResources": ((["secrets"], ["configmaps"], ["services"]), (["*.example.com"], ["conf*"])),
    "selector": (
        (SELECTOR,),
        ({"matchLabels": {"tier": "core"}}, {"matchLabels": {"a": "1"}}, {"matchLabels": {"env": "dev"}}),
        tuple({"matchExpressions": [{"key": key, "operator": "Exists"}]} for key in ("tier", "a", "example.com/b")),
    ),
    "fields": (
        (NARROW,),
        (["."],),
        ([".spec.template"], [".spec.replicas"], [".metadata.labels"]),
        ([".spec", ".data"],),
    ),
    "exceptFields": (([".data.a"], [".data.b"], [".spec.replicas"]), ([".spec.template.spec.containers[*].env"],)),
    "action": (("deny", "revert"),),
}
ALLOWED = (
    ({"users": [ALICE]}, {"users": ["bob", KEDA]}, {"users": [ROBOT]}),
    ({"users": ["system:serviceaccount:*"]}, {"users": ["a*"]}),
    ({"groups": ["sre"]},),
    ({"managers": ["tool-a"]}, {"managers": ["kubectl-edit"]}),
)
ALLOW = {
    "namespaces": NAMESPACES,
    "resources": RESOURCES,
    "names": ((["db-*"], ["web-*"]),),
    "fields": (([".spec.replicas"], [".spec"]), ([".data"], [".metadata.labels"])),
}
INHERIT = SCOPE | {
    "children": (*RESOURCES, (["persistentvolumeclaims", "secrets"], ["persistentvolumeclaims", "configmaps"])),
    "exceptChildren": PROTECT["exceptResources"],
    "parents": (
        (["*", "namespaces"], ["namespaces"]),
        (["namespaces"], ["widgets.example.com"], ["statefulsets.apps"]),
    ),
    "annotations": ((["runbook"], ["example.com/contact"], ["helm.sh/hook"]), (["*"], ["example.com/*"])),
    "exceptAnnotations": ((["runbook"], ["example.com/contact"]),),
    "exceptLabels": ((["cost"], ["team"]), (["example.com/*"],)),
    "required": ((True,),),
}
INHERITED = ((["team"], ["cost", "team"], ["canary"]), (["*"],), (["example.com/*"], ["c*"], ["t*"]))


def _shape(rng, keys, share):
    return {key: rng.choice(forms) for key, forms in keys.items() if rng.random() < share}


def _values(rng, shape):
    return {key: rng.choice(form) for key, form in shape.items()}


def _protect(rng, tool):
    identity, _ = TOOLS[tool]
    guards = ["changes"] if tool == "hpa" else rng.choice([["changes"], EVERY_GUARD, EVERY_GUARD, BESIDE])
    if tool == "helm" and "deletes" in guards:
        identity = identity | {"writers": {"users": [casts.BY_HELM.user]}}
    if tool == "names":
        guards = [guard for guard in guards if guard != "deletes"]
    count = rng.choice([1, 3, 4])
    shape = _shape(rng, PROTECT, 0.2) | ({"namespaces": rng.choice(NAMESPACES)} if count > 1 else {})
    allowed = [(rng.choice(ALLOWED), _shape(rng, ALLOW, 0.5)) for _ in range(rng.randrange(3))]
    return [
        {"name": f"{tool}-{number}", "guards": guards, **identity, **_values(rng, shape)}
        | {"allow": [rng.choice(who) | _values(rng, where) for who, where in allowed]}
        for number in range(count)
    ]


def _inherit(rng):
    shape = _shape(rng, INHERIT, 0.35) | {"labels": rng.choice(INHERITED)}
    return [{"name": f"inherit-{number}", **_values(rng, shape)} for number in range(rng.choice([1, 3, 4]))]


def random_world(rng, tool):
    """It protects `tool`, and perhaps another."""
    tools = dict.fromkeys([tool, *rng.sample(sorted(TOOLS), rng.randrange(2))])
    policy = {"failurePolicy": rng.choice(["Ignore", "Fail"])} | ({"exempt": EXEMPT} if rng.random() < 0.3 else {})
    people = [
        replace(cast, labels=cast.labels | {"tier": "core"}, marks=cast.marks + casts.SELECTING, groups=("sre", "ci"))
        for each in tools
        for cast in TOOLS[each][1]
    ]
    kinds = ("deployment", "widget") if list(tools) == ["hpa"] else (*SHAPES, *SHAPES, "gizmo", "namespace")
    if rng.random() < 0.4:
        policy["inherit"] = _inherit(rng)
        people.append(casts.CHILDREN)
        kinds += ("claim", "claim")
    return World(
        [rule for each in tools for rule in _protect(rng, each)],
        tuple(people),
        policy,
        kinds,
        ("guarded", "guarded", "guarded", "guarded-old", "other"),
        writes_per_object=5,
        owners=(None, None, casts.BRIDGE) if tools.keys() & {"parents", "operators"} else (),
    )

"""Which labels and annotations a child gets from its ancestors."""

from tests.scenarios.scenario import (
    UNCHANGED,
    Scenario,
    annotated,
    child_of,
    create,
    denied,
    found,
    patch,
    remove,
    reverted,
)
from tests.support.lab import rule
from tests.support.objects import config_map, make, widget
from tests.support.storage import claim, stateful_set

LABELS, TEAM = ".metadata.labels", ".metadata.labels.team"
TOP = make("example.com/v1", "Gadget", "top", {"team": "top", "cost": "top"})
PARENT = widget("parent", labels={"team": "a", "other": "x"})
MIDDLE = child_of(widget("middle", labels={"team": "middle"}), TOP)
FAMILY = [create(TOP), create(MIDDLE)]
DISOWN_TEAM = remove("/metadata/managedFields/0/fieldsV1/f:metadata/f:labels/f:team")
"""An inherited label is one that nobody owns."""
HEIR = [create(PARENT), create(child_of(config_map(labels={"team": "a", "own": "1"}), PARENT)), DISOWN_TEAM]
MARKED = widget("marked", labels={"team": "a", "canary": "x", "job-name": "x", "example.com/stage": "x"})

TIER = f"{LABELS}.tier"
"""The namespace has `tier: core`."""
WITH_NAMESPACE = {"labels": ["tier"], "parents": ["*", "namespaces"]}
TIERED = widget("tiered", labels={"tier": "edge"})

TO_CLAIMS = {"children": ["persistentvolumeclaims"]}
DB = [create(stateful_set("my-db", {"team": "a"}, ("data", "write-ahead-log")))]
SELECTED = {"app": "my-db"}

ANNOTATIONS, CONTACT = ".metadata.annotations", '.metadata.annotations["example.com/contact"]'
ADDRESS = {"example.com/contact": "a@example.com"}
BY_ANNOTATION = {"labels": None, "annotations": ["example.com/contact"]}
STEERING = ["kubectl.kubernetes.io/restartedAt", "meta.helm.sh/release-name", "helm.sh/hook", "fieldguard.io/x"]
NOTED = annotated(widget("noted"), ADDRESS | {"example.com/note": "x"} | dict.fromkeys(STEERING, "x"))

BY_LINK = {"links": [{"parent": "widgets.example.com", "name": ".metadata.labels.parent"}]}
LINKED, WITH_LINK = config_map(labels={"parent": "parent"}), {"parent": "parent", "team": "a"}
UNLABELLED = [create(PARENT), create(child_of(config_map(), PARENT))]
EDIT, ASK = patch({"data": {"a": "2"}}), patch({}, manager="fieldguard-mend-follow")


def born(*owners, labels=None, **options):
    return create(child_of(config_map(labels=labels), *owners, **options))


def inherits(name, given, write, findings=(), labels=None, keys=None, protect=(), **more):
    policy = {"inherit": [{"name": "attribution", "labels": ["team"], **(keys or {})}]}
    return Scenario(
        name,
        given,
        write,
        list(findings),
        list(protect),
        policy,
        **({"stored": {LABELS: labels}} if labels else {}) | more,
    )


def gets(*keys):
    return found("inherited", *(f"{LABELS}.{key}" for key in keys))


def in_order(name, first, second, **more):
    rules = [{"name": "first", "parents": ["gadgets.example.com"], **first}, {"name": "second", **second}]
    policy = {"inherit": [{"labels": ["team"], **each} for each in rules]}
    return Scenario(name, FAMILY, born(MIDDLE), protect=[], policy=policy, **more)


SCENARIOS = [
    inherits(
        "the named label, with no owner",
        [create(PARENT)],
        born(PARENT),
        [gets("team")],
        {"team": "a"},
        owners={TEAM: []},
    ),
    inherits("the child's own value wins", [create(PARENT)], born(PARENT, labels={"team": "own"})),
    inherits("no owner", [create(PARENT)], create(config_map())),
    inherits(
        "the nearest ancestor wins",
        FAMILY,
        born(MIDDLE),
        [gets("team"), gets("cost")],
        {"team": "middle", "cost": "top"},
        {"labels": ["team", "cost"]},
    ),
    inherits(
        "what an ancestor only inherited does not count",
        [*FAMILY, DISOWN_TEAM],
        born(MIDDLE),
        [gets("team")],
        {"team": "top"},
    ),
    inherits("parents", FAMILY, born(MIDDLE), [gets("team")], {"team": "top"}, {"parents": ["gadgets.example.com"]}),
    inherits("children", [create(PARENT)], born(PARENT), keys={"children": ["pods"]}),
    inherits(
        "the controller counts alone",
        [create(PARENT), create(TOP)],
        born(PARENT, TOP),
        [gets("team")],
        {"team": "a"},
        {"labels": ["team", "cost"]},
    ),
    inherits(
        "with no controller, each owner in order",
        [create(PARENT), create(TOP)],
        born(PARENT, TOP, controller=False),
        [gets("team"), gets("cost")],
        {"team": "a", "cost": "top"},
        {"labels": ["team", "cost"]},
    ),
    inherits(
        "a glob passes over markers and exceptions",
        [create(MARKED)],
        born(MARKED),
        [gets("team", "job-name")],
        {"team": "a", "job-name": "x"},
        {"labels": ["*", "job-name"], "exceptLabels": ["example.com/*"]},
    ),
    inherits("an owner that is gone", [], born(PARENT), keys={"required": True}),
    inherits(
        "an owner that was replaced", [create(PARENT)], born(PARENT | {"metadata": {"name": "parent", "uid": "old"}})
    ),
    inherits(
        "an opt-out",
        [create(PARENT)],
        create(annotated(child_of(config_map(), PARENT), {"fieldguard.io/inherit": "false"})),
    ),
    inherits("audit", [create(PARENT)], born(PARENT), [found("would-inherit", TEAM)], keys={"mode": "audit"}),
    inherits(
        "warn",
        [create(PARENT)],
        born(PARENT),
        [found("would-inherit", TEAM)],
        keys={"mode": "warn"},
        says=("would copy",),
    ),
    inherits(
        "an unreadable owner",
        [create(PARENT)],
        born(PARENT),
        [found("unreadable", LABELS)],
        says=("may not get widgets.example.com",),
        unreadable=("widgets.example.com",),
    ),
    inherits(
        "an unreadable owner, under required",
        [create(PARENT)],
        born(PARENT),
        [denied(LABELS)],
        keys={"required": True},
        unreadable=("widgets.example.com",),
    ),
    inherits(
        "a dropped label is put back",
        HEIR,
        remove("/metadata/labels/team"),
        [found("restored", TEAM)],
        says=("put back the label team",),
        stored=UNCHANGED,
    ),
    inherits("an owned label may be dropped", HEIR[:2], remove("/metadata/labels/team")),
    inherits(
        "a revert and a restored label fit in one patch",
        HEIR,
        remove("/metadata/labels"),
        [reverted(f"{LABELS}.own"), found("restored", TEAM)],
        protect=[rule(action="revert")],
        stored=UNCHANGED,
    ),
    inherits("exceptChildren", [create(PARENT)], born(PARENT), keys={"exceptChildren": ["config*"]}),
    in_order(
        "the first rule wins",
        {"required": True},
        {},
        findings=[found("inherited", TEAM, rule="first")],
        stored={LABELS: {"team": "top"}},
    ),
    in_order(
        "a rule that audits closes no key",
        {"mode": "audit"},
        {},
        findings=[found("would-inherit", TEAM, rule="first"), found("inherited", TEAM, rule="second")],
        stored={LABELS: {"team": "middle"}},
    ),
    inherits(
        "the namespace, with no owner", [], create(config_map()), [gets("tier")], {"tier": "core"}, WITH_NAMESPACE
    ),
    inherits("the namespace, after the owners", FAMILY, born(MIDDLE), [gets("tier")], {"tier": "core"}, WITH_NAMESPACE),
    inherits(
        "an owner beats the namespace", [create(TIERED)], born(TIERED), [gets("tier")], {"tier": "edge"}, WITH_NAMESPACE
    ),
    inherits(
        "the namespace alone needs no owner to be readable",
        [create(TIERED)],
        born(TIERED),
        [gets("tier")],
        {"tier": "core"},
        {"labels": ["*"], "parents": ["namespaces"], "required": True},
        unreadable=("widgets.example.com",),
    ),
    inherits(
        "the namespace does not stand in for an unreadable owner",
        [create(TIERED)],
        born(TIERED),
        [found("unreadable", LABELS)],
        None,
        WITH_NAMESPACE,
        says=("may not get widgets.example.com",),
        unreadable=("widgets.example.com",),
    ),
    inherits(
        "an unreadable namespace, under required",
        [],
        create(config_map()),
        [denied(LABELS)],
        keys=WITH_NAMESPACE | {"required": True},
        says=("Namespace/shop",),
        unreadable=("namespaces",),
    ),
    inherits(
        "no glob covers the namespace", FAMILY, born(MIDDLE), keys={"labels": ["tier"], "parents": ["*", "name*"]}
    ),
    inherits(
        "a cluster-scoped object has no namespace",
        [],
        create(make("example.com/v1", "Gizmo", "g")),
        keys=WITH_NAMESPACE,
    ),
    inherits(
        "a label from the namespace is put back",
        [
            create(config_map(labels={"team": "a", "own": "1", "tier": "core"})),
            remove("/metadata/managedFields/0/fieldsV1/f:metadata/f:labels/f:tier"),
        ],
        remove("/metadata/labels/tier"),
        [found("restored", TIER)],
        keys=WITH_NAMESPACE,
        says=("put back the label tier from Namespace/shop",),
        stored=UNCHANGED,
    ),
    *(
        inherits(
            f"the claim {name}", DB, create(claim(name, SELECTED)), [gets("team")], SELECTED | {"team": "a"}, TO_CLAIMS
        )
        for name in ("data-my-db-0", "write-ahead-log-my-db-12")
    ),
    *(
        inherits(f"{name} only looks like a claim", DB, create(claim(name, SELECTED)), keys=TO_CLAIMS)
        for name in ("backup-my-db-0", "data-my-db-old", "data-my-db-01", "data-db-0")
    ),
    inherits("a claim without the selected labels", DB, create(claim("data-my-db-0")), keys=TO_CLAIMS),
    inherits("no glob covers claims", DB, create(claim("data-my-db-0", SELECTED)), keys={"children": ["persistent*"]}),
    inherits(
        "the named annotation, with no owner",
        [create(NOTED)],
        born(NOTED),
        [found("inherited", CONTACT)],
        keys=BY_ANNOTATION,
        stored={ANNOTATIONS: ADDRESS},
        owners={CONTACT: []},
    ),
    inherits(
        "a glob passes over annotations that are markers or exceptions",
        [create(NOTED)],
        born(NOTED),
        [found("inherited", CONTACT)],
        keys={"annotations": ["*"], "exceptAnnotations": ["*/note"]},
        stored={ANNOTATIONS: ADDRESS},
    ),
    inherits("a rule for labels copies no annotation", [create(NOTED)], born(NOTED), keys={"labels": ["*"]}),
    inherits(
        "a forecast names the annotation and not its value",
        [create(NOTED)],
        born(NOTED),
        [found("would-inherit", CONTACT)],
        keys=BY_ANNOTATION | {"mode": "warn"},
        says=("would copy the annotation example.com/contact",),
        never_says=("a@example.com",),
    ),
    inherits("a parent that a label names", [create(PARENT)], create(LINKED), [gets("team")], WITH_LINK, BY_LINK),
    inherits("a link to nothing blocks nothing", [], create(LINKED), keys=BY_LINK | {"required": True}),
    inherits("an update gets no key that it never had", UNLABELLED, EDIT),
    inherits("unless the rule follows", UNLABELLED, EDIT, [gets("team")], {"team": "a"}, {"follow": True}),
    inherits("the follower's patch fills it", UNLABELLED, ASK, labels={"team": "a"}, keys={"follow": True}),
    inherits("but only for a rule that follows", UNLABELLED, ASK),
]

"""Which labels a child gets from its ancestors."""

from tests.scenarios.scenario import UNCHANGED, Scenario, annotated, child_of, create, denied, found, remove, reverted
from tests.support.lab import rule
from tests.support.objects import config_map, make, widget

LABELS, TEAM = ".metadata.labels", ".metadata.labels.team"
TOP = make("example.com/v1", "Gadget", "top", {"team": "top", "cost": "top"})
PARENT = widget("parent", labels={"team": "a", "other": "x"})
MIDDLE = child_of(widget("middle", labels={"team": "middle"}), TOP)
FAMILY = [create(TOP), create(MIDDLE)]
DISOWN_TEAM = remove("/metadata/managedFields/0/fieldsV1/f:metadata/f:labels/f:team")
"""An inherited label is one that nobody owns."""
HEIR = [create(PARENT), create(child_of(config_map(labels={"team": "a", "own": "1"}), PARENT)), DISOWN_TEAM]
MARKED = widget("marked", labels={"team": "a", "canary": "x", "job-name": "x", "example.com/stage": "x"})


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
]

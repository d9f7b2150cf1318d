"""What a revert puts back, and to whom."""

from tests.scenarios.scenario import ABSENT, UNCHANGED, Scenario, apply, create, patch, remove, reverted, strategic
from tests.support.lab import ALICE, rule
from tests.support.objects import IMAGE, config_map, deployment, in_container, make, widget

APP = '.spec.template.spec.containers[name="app"]'
CONTAINER = "/spec/template/spec/containers/0"
APPLIED, WEB = [apply(config_map())], [apply(deployment())]
STEAL = {"data": {"a": "stolen"}}
ENV_A = (f'{APP}.env[name="A"].name', f'{APP}.env[name="A"].value')
ENV_B = (f'{APP}.env[name="B"].name', f'{APP}.env[name="B"].value')


def reverts(name, given, write, *fields, stored=UNCHANGED, **more):
    return Scenario(name, given, write, [reverted(*fields)], [rule(action="revert")], stored=stored, **more)


SCENARIOS = [
    reverts("a change alone is a no-op", APPLIED, patch(STEAL), ".data.a", never_says=("stolen",)),
    reverts("for an updater too", [create(config_map())], patch(STEAL), ".data.a"),
    reverts("under a borrowed name too", [create(config_map())], patch(STEAL, manager="operator"), ".data.a"),
    reverts("a removal", APPLIED, remove("/data"), ".data.a", ".data.b"),
    reverts("a wipe", APPLIED, patch({"metadata": {"managedFields": [{}]}}), ".data.a", ".data.b"),
    reverts(
        "the rest of a write goes through",
        APPLIED,
        patch({"data": {"a": "stolen", "new": "1"}}),
        ".data.a",
        stored={".data.a": "1"},
        owners={".data.a": ["operator"], ".data.new": ["kubectl-patch"]},
    ),
    reverts(
        "an apply keeps what it only shares",
        APPLIED,
        apply(config_map(a="stolen", b="2"), ALICE, "other"),
        ".data.a",
        stored={".data.a": "1"},
        owners={".data.a": ["operator"], ".data.b": ["operator", "other"]},
    ),
    reverts(
        "co-owners get the field back too",
        [*APPLIED, apply(config_map(), manager="sharer")],
        patch(STEAL),
        ".data.a",
        owners={".data.a": ["operator", "sharer"]},
    ),
    reverts(
        "so does an applier under whose name the patch came",
        [*APPLIED, apply(config_map(), ALICE, "sharer")],
        patch(STEAL, manager="sharer"),
        ".data.a",
    ),
    reverts(
        "a change by an updater that shares the field is a no-op",
        [create(config_map(), ALICE, "sharer"), apply(config_map())],
        patch(STEAL, manager="sharer"),
        ".data.a",
    ),
    reverts("a list item returns to its place", WEB, remove(f"{CONTAINER}/env/0"), *ENV_A),
    reverts(
        "a list item returns whole, with all its owners",
        [
            apply(widget(parts=[{"name": "a"}])),
            patch({"spec": {"parts": [{"name": "a", "weight": 1}]}}, manager="tuner"),
        ],
        remove("/spec/parts/0"),
        '.spec.parts[name="a"].name',
        owners={'.spec.parts[name="a"].weight': ["tuner"]},
    ),
    reverts(
        "from a removed list only the protected items return",
        [*WEB, strategic(in_container(env=[{"name": "MINE", "value": "1"}]))],
        remove(f"{CONTAINER}/env"),
        *ENV_A,
        *ENV_B,
        stored={f"{APP}.env": [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}]},
        owners={ENV_A[1]: ["operator"], f'{APP}.env[name="MINE"].value': []},
    ),
    reverts(
        "from removed labels only the protected ones return",
        [apply(config_map(labels={"kept": "1"})), patch({"metadata": {"labels": {"mine": "1"}}})],
        remove("/metadata/labels"),
        ".metadata.labels.kept",
        stored={".metadata.labels": {"kept": "1"}},
    ),
    reverts(
        "a field beside a change in the same item",
        WEB,
        strategic(in_container(image="app:2", workingDir="/tmp")),
        IMAGE,
        stored={IMAGE: "app:1"},
        owners={IMAGE: ["operator"], f"{APP}.workingDir": ["kubectl-patch"]},
    ),
    reverts(
        "a field that is owned at its zero value goes back to absent",
        [apply(deployment(tty=False))],
        strategic(in_container(tty=True, workingDir="/tmp")),
        f"{APP}.tty",
        stored={f"{APP}.tty": ABSENT},
    ),
    reverts("an atomic list", [apply(widget(steps=["a"]))], patch({"spec": {"steps": ["a", "b"]}}), ".spec.steps"),
    reverts(
        "a Secret that was applied as stringData",
        [apply(make("v1", "Secret", "key", stringData={"token": "hunter2"}))],
        patch({"data": {"token": "eA=="}}),
        ".data.token",
    ),
]

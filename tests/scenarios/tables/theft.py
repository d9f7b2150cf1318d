"""What takes a field from its manager, and what does not."""

from tests.scenarios.scenario import Scenario, apply, create, delete, denied, patch, put, remove, strategic
from tests.support.lab import ALICE, OPERATOR, rule
from tests.support.objects import IMAGE, config_map, deployment, in_container, make, widget

APPLIED, CREATED = [apply(config_map())], [create(config_map())]
STEAL = {"data": {"a": "stolen"}}
A, B = [denied(".data.a")], [denied(".data.b")]
BOTH = [denied(".data.a", ".data.b")]
SECRET = [apply(make("v1", "Secret", "key", stringData={"token": "hunter2"}))]
WIDGET = [apply(widget(tags=["x"], routing={"zone": "a"}, parts=[{"name": "a", "value": "1"}]))]
HELD = config_map() | {"metadata": {"name": "settings", "finalizers": ["example.com/hold"]}}
BY_NAME = [rule(writers=None)]
AS_AGENT = {"manager": None, "agent": "operator/v1"}

SCENARIOS = [
    Scenario(
        "a patch", APPLIED, patch(STEAL), A, says=('.data.a (owner "operator", rule "ops")',), never_says=("stolen",)
    ),
    Scenario("a patch of an updater's field", CREATED, patch(STEAL), A),
    Scenario("a replace", APPLIED, put(STEAL), A),
    Scenario("a forced apply", APPLIED, apply(config_map(a="stolen"), ALICE, "other"), A),
    Scenario("a removal", APPLIED, remove("/data/b"), B),
    Scenario("a wipe of managedFields", APPLIED, patch({"metadata": {"managedFields": [{}]}}), BOTH),
    Scenario("an edit of managedFields", APPLIED, remove("/metadata/managedFields/0/fieldsV1/f:data/f:b"), B),
    Scenario("a field of a list item", [apply(deployment())], strategic(in_container(image="app:2")), [denied(IMAGE)]),
    Scenario("an addition", APPLIED, patch({"data": {"new": "1"}})),
    Scenario("an apply of the same value", APPLIED, apply(config_map(a="1"), ALICE, "other")),
    Scenario("another manager's field", [*APPLIED, patch({"data": {"c": "1"}}, manager="other")], remove("/data/c")),
    Scenario(
        "a key in an owned empty map", [apply(config_map(labels={}))], patch({"metadata": {"labels": {"x": "y"}}})
    ),
    Scenario("a key in an atomic map", WIDGET, patch({"spec": {"routing": {"b": "c"}}}), [denied(".spec.routing")]),
    Scenario("a new member of a set", WIDGET, patch({"spec": {"tags": ["x", "y"]}})),
    Scenario(
        "a Secret's data, owned as stringData", SECRET, patch({"data": {"token": "eA=="}}), [denied(".data.token")]
    ),
    Scenario("a new key in a Secret", SECRET, patch({"data": {"other": "eA=="}})),
    Scenario(
        "a write in another version",
        [apply(widget())],
        patch({"spec": {"colour": "blue"}}, version="example.com/v2"),
        [denied(".spec.colour")],
    ),
    # Who counts as the manager.
    Scenario("a writer, under any name", APPLIED, patch(STEAL, user=OPERATOR)),
    Scenario("a writer's group", APPLIED, patch(STEAL, groups=("ci",)), protect=[rule(writers={"groups": ["ci"]})]),
    Scenario("a name borrowed by option", CREATED, patch(STEAL, manager="operator"), A),
    Scenario("a name borrowed by an apply", APPLIED, apply(config_map(a="stolen", b="2"), ALICE), A),
    Scenario("a name borrowed by User-Agent", CREATED, patch(STEAL, **AS_AGENT), A),
    Scenario("a name borrowed by User-Agent within a second", CREATED, patch(STEAL, **AS_AGENT, same_second=True), A),
    Scenario("with no writers, the name is trusted", CREATED, patch(STEAL, manager="operator"), protect=BY_NAME),
    Scenario("with no writers, the User-Agent is trusted", CREATED, patch(STEAL, **AS_AGENT), protect=BY_NAME),
    Scenario("with no writers, another name is not", CREATED, patch(STEAL), A, BY_NAME),
    Scenario("a nameless removal is not an applier's", APPLIED, remove("/data/a", manager=None), A, BY_NAME),
    # What is never blocked.
    Scenario("an exempt user", APPLIED, patch(STEAL), policy={"exempt": {"users": [ALICE]}}),
    Scenario("the control plane", APPLIED, patch(STEAL, user="system:kube-controller-manager")),
    Scenario("an object that is being deleted", [apply(HELD), delete()], patch(STEAL)),
    Scenario("a stale write", APPLIED, put(STEAL | {"metadata": {"resourceVersion": "1"}})),
]

"""Writes through `/scale`, which shows a Scale in place of the object, and through `/status`."""

from tests.scenarios.scenario import ABSENT, UNCHANGED, Scenario, apply, create, denied, found, patch, reverted, scale
from tests.support.lab import KEDA, OPERATOR, rule
from tests.support.objects import deployment, widget

REPLICAS = ".spec.replicas"
WEB, CORE = [apply(deployment())], [apply(deployment(labels={"tier": "core"}))]
UNSIZED = deployment()
del UNSIZED["spec"]["replicas"]
REVERTING, SELECTING = [rule(action="revert")], [rule(selector={"matchLabels": {"tier": "core"}})]
BACK = {REPLICAS: ["operator"]}
REPORTED = [
    apply(widget(labels={"a": "1"})),
    patch({"status": {"phase": "Ready"}}, user=OPERATOR, manager="operator", subresource="status"),
]
NEW_PHASE = patch({"status": {"phase": "Lost"}}, subresource="status")

SCENARIOS = [
    Scenario("a scale", WEB, scale(5), [denied(REPLICAS)]),
    Scenario("a scale to zero", WEB, scale(0), [denied(REPLICAS)]),
    Scenario("a scale by a writer", WEB, scale(5, user=OPERATOR)),
    Scenario("a scale to the same number", WEB, scale(2)),
    Scenario("replicas that nobody owns", [apply(UNSIZED)], scale(5)),
    Scenario(
        "an allowed scaler", WEB, scale(5, user=KEDA), [], [rule(allow=[{"users": [KEDA], "fields": [REPLICAS]}])]
    ),
    Scenario("a reverted scale", WEB, scale(5), [reverted(REPLICAS)], REVERTING, stored={REPLICAS: 2}, owners=BACK),
    Scenario(
        "a reverted scale to zero", WEB, scale(0), [reverted(REPLICAS)], REVERTING, stored={REPLICAS: 2}, owners=BACK
    ),
    Scenario(
        "a reverted scale from zero",
        [apply(deployment(replicas=0))],
        scale(3),
        [reverted(REPLICAS)],
        REVERTING,
        stored={REPLICAS: ABSENT},
        owners=BACK,
    ),
    Scenario(
        "an updater keeps replicas through a scale to the same number", [create(deployment())], scale(2), owners=BACK
    ),
    Scenario(
        "a custom resource's own path",
        [apply(widget())],
        scale(5),
        [denied(".spec.size")],
        [rule(fields=[".spec.size"])],
    ),
    Scenario("the selector reads the scaled object", CORE, scale(5), [denied(REPLICAS)], SELECTING),
    Scenario("a scaled object outside the selector", WEB, scale(5), [], SELECTING),
    Scenario(
        "a selector that cannot be checked, failing open",
        CORE,
        scale(5),
        [found("would-deny", REPLICAS)],
        SELECTING,
        says=("not enforced",),
        unreadable=("deployments.apps",),
    ),
    Scenario(
        "a selector that cannot be checked, failing closed",
        CORE,
        scale(5),
        [denied(REPLICAS)],
        SELECTING,
        {"failurePolicy": "Fail"},
        says=("protection stays",),
        unreadable=("deployments.apps",),
    ),
    Scenario("status is not guarded by default", REPORTED, NEW_PHASE),
    Scenario(
        "status under a rule that names it", REPORTED, NEW_PHASE, [denied(".status.phase")], [rule(fields=[".status"])]
    ),
    Scenario(
        "a label that the API server will discard keeps its owner, silently",
        REPORTED,
        patch({"metadata": {"labels": {"a": "2"}}}, subresource="status"),
        protect=[rule(fields=["."])],
        stored=UNCHANGED,
    ),
]

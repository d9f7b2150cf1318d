"""The override. The judged write happens at noon on 2030-01-01, and only `on-call` has the verb."""

from tests.scenarios.scenario import Scenario, apply, denied, found, patch, scale
from tests.support.lab import ON_CALL, rule
from tests.support.objects import config_map, deployment

REASON, UNTIL = "fieldguard.io/override-reason", "fieldguard.io/override-until"
OPEN = {REASON: "incident 42", UNTIL: "2030-01-01T13:00:00Z"}
APPLIED = [apply(config_map())]
ANNOTATE = patch({"metadata": {"annotations": OPEN}})
PASSED, REFUSED = [found("overridden", ".data.a")], [denied(".data.a")]
IN_USE = ("override in use",)


def stealing(annotations, user=ON_CALL):
    return patch({"data": {"a": "stolen"}, "metadata": {"annotations": annotations}}, user=user)


def void(name, annotations, why):
    return Scenario(name, APPLIED, stealing(annotations), REFUSED, says=(why,))


SCENARIOS = [
    Scenario("in the same write", APPLIED, stealing(OPEN), PASSED, says=IN_USE),
    Scenario("under revert", APPLIED, stealing(OPEN), PASSED, [rule(action="revert")], says=IN_USE),
    Scenario("anyone may annotate", APPLIED, ANNOTATE),
    Scenario("a stored one serves a write that drops it", [*APPLIED, ANNOTATE], stealing(None), PASSED, says=IN_USE),
    Scenario("it needs the verb", APPLIED, stealing(OPEN, "alice"), REFUSED, says=("you lack the verb 'override'",)),
    Scenario("the verb alone is not enough", APPLIED, stealing(None), REFUSED, says=("fieldguard override",)),
    void("expired", OPEN | {UNTIL: "2030-01-01T11:59:00Z"}, "it has expired"),
    void("too far ahead", OPEN | {UNTIL: "2030-01-02T14:00:00Z"}, "more than 24 hours ahead"),
    void("no reason", OPEN | {REASON: " "}, f"{REASON} is missing"),
    void("no end", {REASON: "x"}, f"{UNTIL} is missing"),
    void("an end that is no time", OPEN | {UNTIL: "1h"}, "RFC 3339"),
    Scenario(
        "on a scale it is read from the scaled object",
        [apply(deployment()), ANNOTATE],
        scale(0, user=ON_CALL),
        [found("overridden", ".spec.replicas")],
        says=IN_USE,
    ),
]

"""Modes, and rules that overlap: deny beats revert beats warn beats audit."""

from tests.scenarios.scenario import UNCHANGED, Scenario, apply, denied, found, patch, reverted
from tests.support.lab import rule
from tests.support.objects import config_map

GIVEN = [apply(config_map())]
ONE, BOTH = patch({"data": {"a": "x"}}), patch({"data": {"a": "x", "b": "x"}})
A, B = ".data.a", ".data.b"
DENIES, REVERTS = rule(name="denies", fields=[B]), rule(name="reverts", action="revert", fields=[A])
WARNS, AUDITS = rule(name="warns", mode="warn"), rule(name="audits", mode="audit")

SCENARIOS = [
    Scenario("audit is silent", GIVEN, ONE, [found("would-deny", A)], policy={"mode": "audit"}),
    Scenario("audit of a revert", GIVEN, ONE, [found("would-revert", A)], [REVERTS], {"mode": "audit"}),
    Scenario("warn", GIVEN, ONE, [found("would-deny", A)], policy={"mode": "warn"}, says=("enforcing would deny", A)),
    Scenario(
        "warn of a revert", GIVEN, ONE, [found("would-revert", A)], [REVERTS], {"mode": "warn"}, ("would revert",)
    ),
    Scenario("a rule's mode beats the policy's", GIVEN, ONE, [denied(A)], [rule(mode="enforce")], {"mode": "audit"}),
    Scenario("a dry run gets the same answer", GIVEN, patch({"data": {"a": "x"}}, dry_run=True), [denied(A)]),
    Scenario(
        "deny beats revert", GIVEN, BOTH, [denied(B, rule="denies"), denied(A, rule="reverts")], [DENIES, REVERTS]
    ),
    Scenario(
        "a deny that is not touched", GIVEN, ONE, [reverted(A, rule="reverts")], [DENIES, REVERTS], stored=UNCHANGED
    ),
    Scenario(
        "revert beats warn",
        GIVEN,
        BOTH,
        [reverted(A, rule="reverts"), found("would-deny", A, B, rule="warns")],
        [WARNS, REVERTS],
        says=('rule "reverts"', 'rule "warns"'),
        stored={A: "1"},
        owners={A: ["operator"], B: ["kubectl-patch"]},
    ),
    Scenario(
        "warn beats audit",
        GIVEN,
        ONE,
        [found("would-deny", A, rule="warns"), found("would-deny", A, rule="audits")],
        [AUDITS, WARNS],
        says=('rule "warns"',),
        never_says=("audits",),
    ),
]

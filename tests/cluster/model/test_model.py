"""Random writes through the real API server, each judged by a twin in a namespace that the webhook does not see."""

import random
from collections import Counter

import pytest

from tests.cluster.model.episode import SCOPES, STANCES, Episode
from tests.cluster.model.kinds import NARROW_KEYS, RESOURCES, SHAPES
from tests.cluster.model.size import SEED, WRITES
from tests.support.lab import rule

OUTCOMES = (
    "innocent",
    "stored as sent",
    "denied",
    "reverted",
    "reverted to a no-op",
    "addition denied",
    "addition reverted",
    "addition reverted to a no-op",
    "delete denied",
    "delete passed",
    "changed nothing, and the owner kept its fields",
    "filled a blank",
    "by the owner, named by its User-Agent",
    "kept out of ancient-changes",
)
"""A long run must meet each of these."""


def rules_for(kind):
    fields, excepted = NARROW_KEYS[kind]
    return [
        rule(name=f"{stance}-{name}", namespaces=[f"{stance}-{name}-*"], resources=[RESOURCES[kind]], **keys)
        | {"guards": list(scope.guards)}
        | ({"fields": fields, "exceptFields": [excepted]} if scope.is_narrow else {})
        | ({"writers": {}} if scope.trusts_names else {})
        for stance, keys in STANCES.items()
        for name, scope in SCOPES.items()
    ]


def play(lab, writes):
    namespaces = {(stance, scope): lab.new_namespace(f"{stance}-{scope}") for stance in STANCES for scope in SCOPES}
    namespaces["twin"] = lab.new_namespace("twin")
    total = Counter()
    for kind, shape in SHAPES.items():
        lab.policy(*rules_for(kind), exempt={"namespaces": [namespaces["twin"]]})
        tally, wanted = Counter(), writes // len(SHAPES)
        for number in range(wanted):
            if tally["writes"] < wanted:
                Episode(lab, random.Random(f"{SEED}/{kind}/{number}"), shape, f"episode-{number}", namespaces).play(
                    tally
                )
        print(f"\n{kind}: {dict(tally)}", end="")
        assert tally["writes"] >= wanted
        total += tally
    print(f"\nin all: {dict(total)}")
    return total


def test_the_webhook_agrees_with_the_twin(lab):
    tally = play(lab, 200)
    assert tally["innocent"] and tally["denied"] and tally["reverted"]


@pytest.mark.slow
def test_at_length_with_every_outcome_met(lab):
    tally = play(lab, WRITES)
    assert [outcome for outcome in OUTCOMES if not tally[outcome]] == []
    assert tally["reverted"] + tally["reverted to a no-op"] > tally["denied in place of a revert"]

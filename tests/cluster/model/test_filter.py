"""Random writes under every kind of rule: the filter skips none that the decision acts on, and never fails."""

import random
from dataclasses import replace

import pytest

from tests.cluster.model.policies import TOOLS, random_world
from tests.cluster.model.size import SEED, WRITES
from tests.cluster.model.stage import Stage
from tests.cluster.model.witness import witnessing
from tests.cluster.model.worlds import WORLDS

WRITES_PER_POLICY = 40


@pytest.fixture
def stage(lab):
    with witnessing(lab) as witness:
        yield Stage(lab, witness)


@pytest.mark.parametrize(
    "policies", [len(TOOLS), pytest.param(WRITES // WRITES_PER_POLICY, marks=pytest.mark.slow)], ids=["short", "long"]
)
def test_under_random_policies(stage, policies):
    for number in range(policies):
        tool = list(TOOLS)[number % len(TOOLS)]
        stage.play(f"{tool} {number}", random_world(random.Random(f"{SEED}/{number}"), tool), WRITES_PER_POLICY)
    print(f"\nin all: {dict(stage.total)}")
    assert min(stage.total["acted on"], stage.total["skipped"]) > stage.total["writes"] / 20
    assert stage.total["policies with a table"]


def test_a_condition_that_lacks_a_branch_is_noticed(stage):
    def without_secrets(condition):
        return condition.replace("request.resource.resource == 'secrets'", "false")

    with pytest.raises(AssertionError, match="the filter skipped a write that the decision acts on"):
        stage.play("spoiled", replace(WORLDS["deny"], kinds=("secret",)), 1000, without_secrets)


@pytest.mark.slow
def test_under_fixed_policies(stage):
    for name, world in WORLDS.items():
        stage.play(name, world, max(WRITES // len(WORLDS), 60))
    print(f"\nin all: {dict(stage.total)}")
    assert min(stage.total["acted on"], stage.total["skipped"]) > stage.total["writes"] / 20

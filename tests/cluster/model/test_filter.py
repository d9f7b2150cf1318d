"""Random writes under every kind of rule: the filter skips none that the decision acts on, and never fails."""

import random
from dataclasses import replace

import pytest

from tests.cluster.model.branches import Coverage
from tests.cluster.model.policies import TOOLS, random_world
from tests.cluster.model.size import SEED, WRITES
from tests.cluster.model.stage import Stage
from tests.cluster.model.witness import witnessing
from tests.cluster.model.worlds import WORLDS

WRITES_PER_POLICY = 40

OUT_OF_REACH = {
    "size(keys) > 2000": "the objects are small",
    "size(oldObject.managedFields) > 100": "the objects are small",
    "size(oldObject.labels) > 100": "the objects are small",
    "size(oldObject.annotations) > 100": "the objects are small",
    "size(oldObject.spec.ports) + size(object.spec.ports) > 100": "the objects are small",
    "!(resource.resource == 'secrets')": "it only spares the next branch its work",
    "(r == 'namespaces' ? '' : namespace) == ''": "no list of excepted namespaces matches the empty name",
    "false": "a name that is bound to a constant",
}
"""The branches that no random write needs, each with the reason."""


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
def test_under_fixed_policies_that_reach_most_branches(stage):
    """Some branches need two writes within a second, so which are reached varies from run to run, around 80%."""
    stage.coverage = coverage = Coverage(stage.lab, OUT_OF_REACH)
    try:
        for name, world in WORLDS.items():
            stage.play(name, world, max(WRITES // len(WORLDS), 60))
    finally:
        coverage.close()
    print(f"\nin all: {dict(stage.total)}\nbranches reached: {len(coverage.reached)}, and not reached:")
    print(*sorted(coverage.unreached), sep="\n")
    assert len(coverage.reached) > 3 * len(coverage.unreached)

"""No sequence of writes by an outsider changes a protected value or deletes a guarded object with no finding."""

import random

import pytest

from tests.cluster.faults.releases import SECOND_RELEASE, released
from tests.cluster.model.marks import marks
from tests.cluster.model.sequences import Outsider, rules
from tests.cluster.model.size import SEED, SEQUENCES
from tests.support import argocd
from webhook.tools.registry import TOOLS


def play(lab, count):
    with argocd.serving(lab.plane, argocd.CRDS):
        outsider = Outsider(lab)
        lab.policy(*rules())
        for number in range(count):
            outsider.play(random.Random(f"{SEED}/{number}"), f"s-{lab.namespace}-{number}")
        unrecorded = outsider.unrecorded()
    print(f"\n{dict(outsider.tally)}; {len(outsider.harms)} did harm, {len(unrecorded)} of them with no finding")
    assert outsider.tally["denied"] and outsider.harms, "the sequences were too tame to prove anything"
    return unrecorded


@pytest.mark.parametrize("count", [300, pytest.param(SEQUENCES, marks=pytest.mark.slow)], ids=["short", "long"])
def test_every_harm_leaves_a_finding(lab, count):
    unrecorded = play(lab, count)
    assert not unrecorded, "\n".join(map(str, unrecorded[:10]))


@pytest.mark.slow
def test_it_finds_the_ways_past_a_release_that_believed_the_requester(bare, tmp_path):
    bare.start(command=released(SECOND_RELEASE, tmp_path)).wait_ready()
    assert {harm.field for harm in play(bare, 300)} >= {".", ".data.a", ".spec.podSelector"}


def test_every_mark_of_every_tool_is_drawn():
    drawn = {key for mark in marks("home") for name in ("labels", "annotations") for key in mark.get(name, ())}
    assert drawn >= {key for tool in TOOLS.values() for key in tool.marks}

"""Under `init`'s policy, the real controllers must do just what they do with no admission. `judge.py` says how."""

import os
from collections import Counter

import pytest

from tests.cluster.faults.releases import THIRD_RELEASE, released
from tests.cluster.harm.known import HARMFUL, HARMLESS
from tests.cluster.harm.play import play
from tests.cluster.harm.worlds import drawn

pytestmark = pytest.mark.cluster

SEED = os.environ.get("FIELDGUARD_HARM_SEED", "1")
WORLDS = int(os.environ.get("FIELDGUARD_HARM_WORLDS", "20"))
ONLY = os.environ.get("FIELDGUARD_HARM_ONLY")
"""The names of the worlds to play, with commas between them."""
ON_ONE_CLUSTER = 250


def batches():
    worlds = [drawn(SEED, number) for number in range(WORLDS)]
    known = {world.name: world for world in HARMFUL + HARMLESS}
    if ONLY:
        return [[known.get(name) or drawn(SEED, int(name)) for name in ONLY.split(",")]]
    return [[*known.values(), *worlds[start : start + ON_ONE_CLUSTER]] for start in range(0, WORLDS, ON_ONE_CLUSTER)]


def report(worlds, harms):
    return "\n\n".join(
        "\n".join([str(world), *harms[world.name]])
        + f"\nTo play it alone: FIELDGUARD_HARM_SEED={SEED} FIELDGUARD_HARM_ONLY={world.name}"
        + " make test ARGS=tests/cluster/harm"
        for world in worlds
        if world.name in harms
    )


@pytest.mark.parametrize("worlds", batches(), ids=lambda worlds: f"to-{worlds[-1].name}")
def test_it_does_no_harm(worlds):
    tally = Counter()
    harms = play(worlds, tally)
    print(f"seed {SEED}:", *(f"{count} {what}" for what, count in sorted(tally.items())), sep="\n  ")
    if harms:
        pytest.fail(report(worlds, harms), pytrace=False)
    if not ONLY:  # A fieldguard that did nothing would do no harm either, and nor would a world that ended at once.
        assert tally["Pods selected from birth through an inherited key"] and tally["changes to what a Pod inherits"]
        assert tally["values that outlived a parent"]
        assert sum(count for what, count in tally.items() if "ended early" in what) < len(worlds) / 4


@pytest.mark.slow
def test_it_finds_each_harm_that_the_third_release_did(tmp_path):
    worlds = HARMFUL + HARMLESS
    harms = play(worlds, Counter(), released(THIRD_RELEASE, tmp_path))
    print(report(worlds, harms))
    assert harms.keys() == {world.name for world in HARMFUL}

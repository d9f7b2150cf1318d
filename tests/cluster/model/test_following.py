"""Trees change while the webhook and the follower are killed at random. Then every label must come right."""

import random
import time
from collections import Counter

import pytest

from tests.cluster.model.size import SEED, WRITES
from tests.cluster.model.trees import Forest
from tests.support.following import grant

ROUND = 30
"""Steps between two judgements."""
PATIENCE = 90


def play(bare, seed, steps):
    chance, kills = random.Random(seed), Counter()
    forest = Forest(bare, chance)
    grant(bare, "example.com", "widgets")
    grant(bare, "", "configmaps")
    bare.start().wait_ready()
    bare.policy(inherit=[forest.rule()])
    starters = {"webhook": bare.start, "follower": bare.installation.start_follower}
    running = {"webhook": bare.replica, "follower": starters["follower"]().wait_ready()}
    followers = [running["follower"]]
    try:
        for _ in range(steps // ROUND):
            victims = {chance.randrange(ROUND): name for name in starters if chance.random() < 0.4}
            for step in range(ROUND):
                forest.step()
                time.sleep(chance.choice([0, 0, 0.01, 0.05]))
                if name := victims.get(step):
                    running.pop(name).process.kill()
                    forest.history.append(f"kill the {name}")
                    kills[name] += 1
                if step % 5 == 4:
                    assert forest.changed_own_values() == [], "\n".join(forest.history[-3 * ROUND :])
            running |= {name: start() for name, start in starters.items() if name not in running}
            followers += [running["follower"]] * (running["follower"] not in followers)
            deadline = time.monotonic() + PATIENCE
            while (wrong := forest.differences()) and time.monotonic() < deadline:
                time.sleep(0.2)
            assert wrong == {}, "\n".join(forest.history[-3 * ROUND :])
            for each in running.values():
                each.wait_ready()
    finally:
        followers[-1].process.kill()
    assert [line for each in (*followers, *bare.replicas) for line in each.logged(level="error")] == []
    mended = sum(len(each.logged(message="mended")) for each in followers)
    print(f"seed {seed}: {steps} steps, kills: {dict(kills)}, {mended} children mended by the follower")
    assert mended and kills.keys() == starters.keys()


def test_a_short_run(bare):
    play(bare, "short", 120)


@pytest.mark.slow
def test_a_long_run(bare):
    play(bare, SEED, max(WRITES // 4, 12 * ROUND))

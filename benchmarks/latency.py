"""What a write through the API server costs with fieldguard, against the same write with less, or with a peer."""

import json
import random
import time
from statistics import median

from benchmarks import references
from benchmarks.figures import difference, figure, heading, ratio
from benchmarks.rig import Rig, everything_on, policy
from benchmarks.writes import NONE, OURS, Case, Writes

ARMS = {
    "false": "a condition that is just `false`",
    "least": "one that only compares Flux's entry",
    "floor": "a webhook that knows its answer, with the same reads",
    "unread": "a webhook that knows its answer, with no read",
    "peer": references.PEER,
}

Ratios = dict[str, list[float]]
"""For each arm, one ratio a round."""


def _round(rig: Rig, case: Case, rng: random.Random) -> dict[str, float]:
    order = list(case.arms) * case.per_round
    rng.shuffle(order)
    before = rig.reviews()
    taken = [(arm, case.write(arm)) for arm in order]
    calls = rig.reviews() - before
    assert calls >= case.per_round if case.calls else calls == 0, f"{case.name}: {calls} calls"
    return {arm: median(seconds for where, seconds in taken if where == arm) for arm in case.arms}


def _measure(rig: Rig, cases: list[Case], rounds: int, over: str = "", most: float | None = None) -> list[Ratios]:
    rng = random.Random(1)
    _warm_up, *kept = ([_round(rig, case, rng) for case in cases] for _ in range(rounds + 1))
    measured, is_older = [], int(rig.api.get("/version")["minor"]) < 34
    for case, medians in zip(cases, zip(*kept, strict=True), strict=True):
        bases = [each[NONE] for each in medians]
        calls = "" if case.calls else ", no call"
        name = f"{case.name} ({median(bases) * 1000:.1f} ms{calls})"
        ratio(name, [each[OURS] for each in medians], bases, case.most_before_1_34 if is_older else None)
        ratios = {arm: [each[arm] / each[NONE] for each in medians] for arm in case.arms}
        for arm in case.arms[2:]:
            name = f"  over {ARMS[arm]} ({median(ratios[arm]):.2f})"
            difference(name, ratios[OURS], ratios[arm], most if arm == over else None)
        measured.append(ratios)
    return measured


def run(rig: Rig, rounds: int) -> None:
    heading("Through the API server, with everything on: median latency, against the same write with no admission")
    writes, peer = Writes(rig), references.peer_program()
    rig.installation.set_policy(everything_on())
    references.register_floors(rig)
    if peer:
        references.start_peer(rig, peer)
    small, large = writes.innocent()
    _measure(rig, [small], rounds, "false", 0.08)
    _measure(rig, [large], rounds)
    _measure(rig, [writes.by_flux()], rounds, "false", 0.05)
    reverted, inheriting = writes.patched()
    _measure(rig, [reverted], rounds, "floor", 0.20)
    _measure(rig, [inheriting], rounds, "floor", 0.25)
    *under_flux, under_argocd = writes.denied(peer is not None)
    label, replicas, _ = _measure(rig, under_flux, rounds, "floor", 0.05)
    _measure(rig, [under_argocd], rounds, "floor", 0.25)
    difference("Denial of replicas, over that of a label", replicas[OURS], label[OURS], 0.10)
    unguarded = writes.unguarded()
    _measure(rig, unguarded, rounds, "false", 0.03)

    heading("The last four again, with rules that name their resources (StatefulSets and Pods)")
    narrow = json.loads(policy("revert"))
    narrow["protect"][0]["resources"], narrow["inherit"][0]["children"] = ["statefulsets.apps"], ["pods"]
    rig.installation.set_policy(json.dumps(narrow))
    _measure(rig, unguarded, rounds)

    delays = []
    for turn in range(rounds):
        began = time.perf_counter()
        rig.installation.set_policy(policy("deny", other_rules=turn))
        delays.append(time.perf_counter() - began)
    figure("Longest time from writing a policy until it is live", f"{max(delays):.2f} s", "at most 2", max(delays) <= 2)

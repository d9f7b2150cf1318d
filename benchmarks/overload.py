"""Floods of large reviews, straight at one process: its peak memory, and whether small reviews are still answered."""

import http.client
import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from benchmarks.figures import figure, heading
from benchmarks.rig import Refusal, Rig, deployment, new_image, policy

MOST_MIB = 256
MOST_SMALL_REVIEWS = 10_000
WAVES = 3
"""Memory that one flood leaves behind would show in the next."""


def _config_map_review(rig: Rig, size: int) -> bytes:
    config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "large"}, "data": {"a": "old"}}
    review = json.loads(rig.review(config_map, {"data": {"a": "new"}}, "merge"))
    for side, char in (("oldObject", "a"), ("object", "b")):
        review["request"][side]["data"]["a"] = char * size
    return json.dumps(review).encode()


def _flood(rig: Rig, body: bytes, callers: int) -> tuple[Counter[str], list[float]]:
    """How the large reviews ended, and the times of the small ones beside them."""
    route, small, small_timer = rig.route(), rig.review(deployment("web"), new_image("app:2")), rig.webhook_timer()
    timers = [rig.webhook_timer() for _ in range(callers)]

    def send(index: int) -> str:
        try:
            timers[index].seconds("POST", route, body)
        except Refusal as refusal:
            return str(refusal.status)
        except http.client.IncompleteRead:
            return "timeout"
        finally:
            timers[index].close()
        return "200"

    waits: list[float] = []
    with ThreadPoolExecutor(callers) as pool:
        pending = [pool.submit(send, index) for index in range(callers)]
        while not waits or (not all(each.done() for each in pending) and len(waits) < MOST_SMALL_REVIEWS):
            waits.append(small_timer.seconds("POST", route, small))
            assert b'"patch":' in small_timer.last_body
            time.sleep(0.01)
    return Counter(each.result() for each in pending), waits


def run(rig: Rig, _rounds: int) -> None:
    rig.installation.set_policy(policy("revert"))
    for name, callers, size in (("reviews of a 1 MB ConfigMap", 200, 1_000_000), ("bodies of 39 MiB", 14, 39 << 19)):
        heading(f"Overload: {callers} {name} at once, each a revert, {WAVES} times over")
        rig.restart()
        body, idle = _config_map_review(rig, size), rig.resident_mib()
        floods = [_flood(rig, body, callers) for _ in range(WAVES)]
        statuses = sum((each for each, _ in floods), Counter[str]())
        waits = [wait for _, each in floods for wait in each]
        peak = rig.resident_mib(peak=True)
        figure(f"Peak resident memory, from {idle:.0f} MiB", f"{peak:.0f} MiB", f"at most {MOST_MIB}", peak <= MOST_MIB)
        for status, count in sorted(statuses.items()):
            figure(f"Large reviews that ended in {status}", str(count))
        shown = f"{median(waits) * 1000:.0f} ms, {max(waits) * 1000:.0f} ms"
        figure(f"Median and longest of {len(waits)} small reviews, all answered", shown, "under 5 s", max(waits) < 5)

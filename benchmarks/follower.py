"""The follower: how soon a change arrives, what a large cluster costs it, and what it ignores."""

import json
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from statistics import median

from benchmarks.figures import figure, heading, ratio
from benchmarks.rig import GUARDED, Object, Rig, deployment, path_of
from webhook.sandbox.installation import Replica
from webhook.sandbox.processes import wait_for

PODS = 500
STATUS_CHANGES = 10
SIZES = (5_000, 50_000)
FAMILY = 10
"""Children for each parent in the large cluster."""
IDLE_SECONDS = 40
LOOK_UPS = "fieldguard_follower_lookups_total"


def _policy(rig: Rig) -> None:
    rule = {"name": "teams", "labels": ["team"], "children": ["pods"], "follow": True}
    rig.installation.set_policy(json.dumps({"mode": "enforce", "inherit": [rule]}))


def _pod(name: str, parent: Object, spec: Object) -> Object:
    owner = {key: parent[key] for key in ("apiVersion", "kind")} | {"controller": True}
    owner |= {key: parent["metadata"][key] for key in ("name", "uid")}
    metadata = {"name": name, "labels": {"app": "web"}, "ownerReferences": [owner]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _in_parallel(work: Callable[[int], object], numbers: range) -> None:
    with ThreadPoolExecutor(6) as pool:
        for _ in pool.map(work, numbers):
            pass


def _settle(follower: Replica, look_ups: int = 1) -> None:
    def is_done() -> bool:
        time.sleep(0.5)
        return follower.metric(LOOK_UPS) >= look_ups and not follower.metric("fieldguard_follower_backlog")

    wait_for("the follower", is_done, 900)


def _requests(rig: Rig, resource: str, *verbs: str) -> float:
    """As the API server counts them."""
    lines = [line for line in rig.api.get("/metrics").splitlines() if line.startswith("apiserver_request_total{")]
    wanted = (line for line in lines if f'resource="{resource}"' in line and any(f'"{v}"' in line for v in verbs))
    return sum(float(line.split()[-1]) for line in wanted)


def run(rig: Rig, rounds: int) -> None:
    heading(f"Follower: the parent of {PODS} Pods is relabelled")
    _policy(rig)
    web = deployment("web", variables=10)
    parent = rig.apply(web, GUARDED)
    pods = [_pod(f"web-{number}", parent, web["spec"]["template"]["spec"]) for number in range(PODS)]
    _in_parallel(lambda number: rig.apply(pods[number], GUARDED), range(PODS))
    follower, timer = rig.installation.start_follower().wait_ready(), rig.api_timer()
    _settle(follower)
    firsts, lasts, plains, writes = [], [], [], []
    for number in range(rounds):
        body = json.dumps({"metadata": {"labels": {"plain": str(number)}}}).encode()
        plains.append(sum(timer.seconds("PATCH", path_of(pod, GUARDED), body, "merge") for pod in pods))
        _settle(follower)
        before, began = _requests(rig, "pods", "PATCH"), time.time()
        rig.api.call("PATCH", path_of(web, GUARDED), {"metadata": {"labels": {"team": f"t{number}"}}}, patch="merge")
        _settle(follower)
        # It logs a child once the API server has answered with the new label.
        times = [datetime.fromisoformat(line["time"]).timestamp() for line in follower.logged(message="mended")[-PODS:]]
        relabelled = rig.api.get(f"/api/v1/namespaces/{GUARDED}/pods", labelSelector=f"team=t{number}")["items"]
        assert len(relabelled) == PODS and min(times) > began
        firsts.append(min(times) - began)
        lasts.append(max(times) - began)
        writes.append((_requests(rig, "pods", "PATCH") - before) / PODS)
    figure("The first child, at worst", f"{max(firsts):.2f} s", "under 1", max(firsts) < 1)
    ratio(f"All of them ({median(lasts):.1f} s), against one client's plain patches", lasts, plains, most=1.5)
    figure("Writes for each child, at worst", f"{max(writes):g}", "1", max(writes) == 1)

    def change_status(number: int) -> None:
        path, status = f"{path_of(pods[number % PODS], GUARDED)}/status", {"message": str(number)}
        rig.api.call("PATCH", path, {"status": status}, patch="merge").ok()

    before = sum(_requests(rig, each, "GET", "LIST") for each in ("pods", "deployments"))
    _in_parallel(change_status, range(PODS * STATUS_CHANGES))
    _settle(follower)
    reads = sum(_requests(rig, each, "GET", "LIST") for each in ("pods", "deployments")) - before
    figure(f"Reads while each Pod's status changes {STATUS_CHANGES} times", f"{reads:g}", "0", reads == 0)
    follower.process.kill()


def run_at_scale(rig: Rig, _rounds: int) -> None:
    heading(f"Follower: Pods that need nothing, {FAMILY} to a parent")
    _policy(rig)

    def add_family(number: int) -> None:
        web = deployment(f"web-{number}", variables=0)
        parent = rig.apply(web, GUARDED)
        for index in range(FAMILY):
            pod = _pod(f"web-{number}-{index}", parent, web["spec"]["template"]["spec"])
            rig.api.call("POST", f"/api/v1/namespaces/{GUARDED}/pods", pod).ok()

    def activity(*verbs: str) -> float:
        return sum(_requests(rig, each, *verbs) for each in ("pods", "deployments", "customresourcedefinitions"))

    families, peaks = 0, []
    for size in SIZES:
        _in_parallel(add_family, range(families, size // FAMILY))
        families, patches, began = size // FAMILY, activity("PATCH"), time.monotonic()
        follower = rig.installation.start_follower().wait_ready()
        _settle(follower, families)
        took, before = time.monotonic() - began, activity("GET", "LIST")
        time.sleep(IDLE_SECONDS)
        status = Path(f"/proc/{follower.process.pid}/status").read_text()
        peaks.append(int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) / 1024)
        reads, writes = activity("GET", "LIST") - before, activity("PATCH") - patches
        follower.process.kill()
        name = f"{size:,} children, peak memory (start and sweep: {took:.0f} s)"
        figure(name, f"{peaks[-1]:.0f} MiB", "at most 120", peaks[-1] <= 120)
        figure(f"{size:,} children, writes", f"{writes:g}", "0", writes == 0)
        figure(f"{size:,} children, reads in {IDLE_SECONDS} s after the sweep", f"{reads:g}", "0", reads == 0)
    ratio(f"Memory with {SIZES[1]:,}, against {SIZES[0]:,}", peaks[1:], peaks[:1], most=1.3)

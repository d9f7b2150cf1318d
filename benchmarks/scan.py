"""`fieldguard scan` on a large cluster: its time against `init`'s, its memory, and how both grow."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import NamedTuple

from benchmarks.figures import figure, heading, ratio
from benchmarks.operators import define_parent, owned
from benchmarks.rig import GUARDED, Object, Rig, deployment, path_of
from webhook.sandbox.installation import FIELDGUARD

SIZES = (2_500, 10_000)
OBJECTS_PER_APP = 5
HOT_FIXED = 4
"""One app in this many has a field held by kubectl, and so has an operator's child in it."""

POLICY = {
    "protect": [{"name": name, "preset": name} for name in ("flux", "argocd", "helm", "hpa", "operators")],
    "inherit": [{"name": "attribution", "labels": ["team"]}],
}


class Run(NamedTuple):
    seconds: float
    mib: float
    output: bytes


def _add_app(rig: Rig, number: int, queue: Callable[[str, str], Object]) -> None:
    """A Deployment, a child that lacks its label, a ConfigMap, and a custom resource with a child."""
    name, manager = f"app-{number}", ("kustomize-controller", "helm")[number % 2]
    web = deployment(name, variables=10)
    stored = rig.apply(web, GUARDED, manager)
    config_map = {"apiVersion": "v1", "kind": "ConfigMap", "data": {f"key-{index}": "value" for index in range(10)}}
    first, second, third = (config_map | {"metadata": {"name": f"{name}-{part}"}} for part in range(3))
    rig.apply(owned(first, stored), GUARDED, "operator")
    rig.apply(second, GUARDED, manager)
    rig.apply(owned(third, queue(name, GUARDED)), GUARDED, "operator")
    if number % HOT_FIXED == 0:
        for obj, fix in ((web, {"spec": {"replicas": 9}}), (third, {"data": {"key-0": "fixed"}})):
            rig.api.call("PATCH", path_of(obj, GUARDED), fix, patch="merge", fieldManager="kubectl-patch").ok()


def _measure(rig: Rig, *arguments: str) -> Run:
    with tempfile.TemporaryFile() as output:
        began = time.perf_counter()
        process = subprocess.Popen(
            [*FIELDGUARD, *arguments], stdout=output, stderr=subprocess.DEVNULL, env=rig.plane.environment
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        if process.returncode > 1:
            raise RuntimeError(f"fieldguard {' '.join(arguments)} exited with {process.returncode}")
        output.seek(0)
        return Run(seconds, usage.ru_maxrss / 1024, output.read())


def run(rig: Rig, rounds: int) -> None:
    heading("Scan: whole commands, on apps of five objects; every app has a problem, and every fourth has hand edits")
    policy = rig.plane.directory / "scan-policy.json"
    policy.write_text(json.dumps(POLICY))
    scan = ("scan", "--policy", str(policy))
    apps, times, queue = 0, {}, define_parent(rig, "example.com", "Queue")
    for size in SIZES:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda number: _add_app(rig, number, queue), range(apps, size // OBJECTS_PER_APP)))
        apps = size // OBJECTS_PER_APP
        found = json.loads(_measure(rig, *scan, "-o", "json").output)
        assert len(found["objects"]) > apps and len(found["handEdits"]) == apps // HOT_FIXED
        inits, scans = zip(*((_measure(rig, "init"), _measure(rig, *scan)) for _ in range(rounds)), strict=True)
        times[size] = [each.seconds for each in scans]
        name = f"{size:,} objects ({median(times[size]):.1f} s), against init"
        ratio(name, times[size], [each.seconds for each in inits], most=2)
        peak = max(each.mib for each in scans)
        figure(f"{size:,} objects, peak memory", f"{peak:.0f} MiB", "at most 200", peak <= 200)
    small, large = SIZES
    ratio(f"{large:,} objects, against {small:,}", times[large], times[small], most=large / small)

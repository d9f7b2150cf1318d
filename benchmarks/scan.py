"""`fieldguard scan` on a large cluster: its time against `init`'s, its memory, and how both grow."""

import json
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import NamedTuple

from benchmarks.figures import figure, heading, ratio
from benchmarks.rig import GUARDED, Object, Rig, deployment, path_of
from webhook.sandbox.installation import FIELDGUARD

SIZES = (2_500, 10_000)
OBJECTS_PER_APP = 5
HOT_FIXED = 4
"""One app in this many has a field held by kubectl."""

POLICY = {
    "protect": [{"name": name, "preset": name} for name in ("flux", "argocd", "helm", "hpa")],
    "inherit": [{"name": "attribution", "labels": ["team"]}],
}


class Run(NamedTuple):
    seconds: float
    mib: float
    output: bytes


def _add_app(rig: Rig, number: int) -> None:
    """A Deployment, three ConfigMaps beside it, and a child that lacks its label."""
    name, manager = f"app-{number}", ("kustomize-controller", "helm")[number % 2]
    web = deployment(name, variables=10)
    uid = rig.apply(web, GUARDED, manager)["metadata"]["uid"]
    if number % HOT_FIXED == 0:
        fix = {"spec": {"replicas": 9}}
        rig.api.call("PATCH", path_of(web, GUARDED), fix, patch="merge", fieldManager="kubectl-patch").ok()
    for part in range(OBJECTS_PER_APP - 1):
        metadata: Object = {"name": f"{name}-{part}"}
        if part == 0:
            metadata["ownerReferences"] = [{"apiVersion": "apps/v1", "kind": "Deployment", "name": name, "uid": uid}]
        data = {f"key-{index}": "value" for index in range(10)}
        config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
        rig.apply(config_map, GUARDED, manager if part else "operator")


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
    heading("Scan: whole commands, on apps of five objects; every app has a problem, and every fourth has two")
    policy = rig.plane.directory / "scan-policy.json"
    policy.write_text(json.dumps(POLICY))
    scan = ("scan", "--policy", str(policy))
    apps, times = 0, {}
    for size in SIZES:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda number: _add_app(rig, number), range(apps, size // OBJECTS_PER_APP)))
        apps = size // OBJECTS_PER_APP
        found = json.loads(_measure(rig, *scan, "-o", "json").output)
        assert len(found["objects"]) == apps + apps // HOT_FIXED, len(found["objects"])
        inits, scans = zip(*((_measure(rig, "init"), _measure(rig, *scan)) for _ in range(rounds)), strict=True)
        times[size] = [each.seconds for each in scans]
        name = f"{size:,} objects ({median(times[size]):.1f} s), against init"
        ratio(name, times[size], [each.seconds for each in inits], most=2)
        peak = max(each.mib for each in scans)
        figure(f"{size:,} objects, peak memory", f"{peak:.0f} MiB", "at most 200", peak <= 200)
    small, large = SIZES
    ratio(f"{large:,} objects, against {small:,}", times[large], times[small], most=large / small)

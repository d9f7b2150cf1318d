"""`fieldguard test`: what 50 cases cost, against one."""

import json
import subprocess
import time
from pathlib import Path
from statistics import median

from benchmarks.figures import heading, ratio
from benchmarks.rig import Object, Rig, deployment
from webhook.sandbox.installation import FIELDGUARD

CASES = 50
MOST_ROUNDS = 3
"""Each round starts two control planes."""

POLICY = {"mode": "enforce", "protect": [{"name": "flux", "preset": "flux"}]}
FLUX = {"manager": "kustomize-controller", "as": "system:serviceaccount:flux-system:kustomize-controller"}
KUSTOMIZATION = {
    "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
    "kind": "Kustomization",
    "metadata": {"name": "apps", "namespace": "flux-system"},
    "spec": {"interval": "10m"},
}
COMMANDS = (
    ("scale deploy/{} --replicas=9", "denied"),
    ("label deploy/{} debug=true", "warned"),
    ("set image deploy/{} *=app:hot-fix", "denied"),
)


def _case(folder: Path, number: int) -> Object:
    """Each has a manifest of its own, and a Kustomization."""
    web = deployment(name := f"web-{number}", variables=10)
    web["metadata"] |= {
        "namespace": "shop",
        "labels": {"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "flux-system"},
    }
    (folder / f"{name}.json").write_text(json.dumps(web))
    command, outcome = COMMANDS[number % len(COMMANDS)]
    return {
        "name": name,
        "given": [{"file": "apps.json"}, {"file": f"{name}.json", **FLUX}],
        "when": {"as": "alice", "kubectl": f"{command.format(name)} -n shop"},
        "expect": {"outcome": outcome, "rule": "flux"},
    }


def _seconds(file: Path) -> float:
    began = time.perf_counter()
    done = subprocess.run([*FIELDGUARD, "test", file], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"fieldguard test exited with {done.returncode}: {done.stdout}{done.stderr}")
    return time.perf_counter() - began


def run(rig: Rig, rounds: int) -> None:
    rounds = min(rounds, MOST_ROUNDS)
    heading(f"Policy tests: the whole command, with the start of its control plane; {rounds} rounds")
    (folder := rig.plane.directory / "policy-tests").mkdir()
    (folder / "policy.json").write_text(json.dumps(POLICY))
    (folder / "apps.json").write_text(json.dumps(KUSTOMIZATION))
    cases = [_case(folder, number) for number in range(CASES)]
    files = {count: folder / f"{count}.test.json" for count in (1, CASES)}
    for count, file in files.items():
        file.write_text(json.dumps({"policy": "policy.json", "cases": cases[:count]}))
    one, many = zip(*((_seconds(files[1]), _seconds(files[CASES])) for _ in range(rounds)), strict=True)
    ratio(f"{CASES} cases ({median(many):.1f} s), against one ({median(one):.1f} s)", many, one, most=3)

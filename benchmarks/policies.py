"""What a large policy costs: the API server's time to accept its registration, and ours to refuse one too large."""

import json
import subprocess
import time
from itertools import pairwise
from statistics import median

from benchmarks.figures import figure, heading, ratio
from benchmarks.rig import Object, Rig
from webhook.admission.verdict import Settings
from webhook.kube.urls import WEBHOOK_CONFIGURATIONS
from webhook.registration.webhooks import accept_policy, build_webhooks
from webhook.sandbox.installation import FIELDGUARD

RULES = (50, 100, 200, 400)


def _registration(rules: int) -> Object:
    protect = [
        {
            "name": f"r{index}",
            "managers": [f"operator-{index}"],
            "writers": {"users": [f"user-{index}"]},
            "namespaces": [f"team-{index}"],
        }
        for index in range(rules)
    ]
    policy = accept_policy(json.dumps({"mode": "enforce", "protect": protect}))
    return {"metadata": {"name": "measured"}, "webhooks": build_webhooks(Settings(policy))}


def _sharing_one_list() -> str:
    paths = json.dumps([f".a{index}" + ".b" * 200 for index in range(210)])
    lists = [f"&shared {paths}", *["*shared"] * 999]
    return "protect:\n" + "".join(f"- {{name: r{n}, managers: m{n}, fields: {text}}}\n" for n, text in enumerate(lists))


def _check_seconds(text: str, exit_code: int) -> float:
    began = time.perf_counter()
    done = subprocess.run([*FIELDGUARD, "check", "-"], input=text, text=True, capture_output=True)
    assert done.returncode == exit_code, done.stderr
    return time.perf_counter() - began


def run(rig: Rig, rounds: int) -> None:
    heading("The API server's time to accept a registration; each rule has its own manager, writer and namespace")
    registrations = {rules: _registration(rules) for rules in RULES}
    times: dict[int, list[float]] = {rules: [] for rules in RULES}
    for _ in range(rounds):
        for rules, registration in registrations.items():
            began = time.perf_counter()
            # A dry run compiles the conditions too, and leaves the API server nothing to do afterwards.
            rig.api.call("POST", WEBHOOK_CONFIGURATIONS, registration, dryRun="All").ok()
            times[rules].append(time.perf_counter() - began)
    for few, many in pairwise(RULES):
        ratio(f"{many} rules ({median(times[many]) * 1000:.0f} ms), against {few}", times[many], times[few], most=2.2)

    text = _sharing_one_list()
    heading(f"Refusing a policy of {len(text) // 1000} KB, in which 1,000 rules share one list")
    refusals, checks, empty_checks = [], [], []
    for _ in range(rounds):
        began = time.perf_counter()
        assert rig.installation.write_policy(text).code == 403
        refusals.append(time.perf_counter() - began)
        checks.append(_check_seconds(text, 1))
        empty_checks.append(_check_seconds("protect: []", 0))
    for name, seconds in (("At kubectl apply", median(refusals)), ("In check, with its start", median(checks))):
        figure(name, f"{seconds:.2f} s", "at most 1", seconds <= 1)
    ratio("  against check of a policy with no rules", checks, empty_checks)

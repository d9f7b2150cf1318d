import argparse
import os
import platform
import shutil
import sys
from pathlib import Path

from benchmarks import (
    autoscalers,
    burst,
    choices,
    follower,
    growth,
    latency,
    load,
    operators,
    overload,
    policies,
    policy_tests,
    references,
    scan,
)
from benchmarks.rig import running_rig
from webhook.sandbox import binaries
from webhook.sandbox.binaries import SandboxError
from webhook.sandbox.isolation import isolate

SECTIONS = {
    # First, as a command's peak memory counts that of this process, which later sections raise.
    "scan": scan.run,
    "latency": latency.run,
    "autoscalers": autoscalers.run,
    "load": load.run,
    "growth": growth.run,
    "burst": burst.run,
    "overload": overload.run,
    "operators": operators.run,
    "policies": policies.run,
    "policy-tests": policy_tests.run,
    "choices": choices.run,
    "follower": follower.run,
    "follower-scale": follower.run_at_scale,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench ARGS=")
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; default: all")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    names = arguments.sections or list(SECTIONS)
    if unknown := set(names) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()!r}")
    if "load" in names and not shutil.which("wrk"):
        sys.exit("the load section needs wrk: apt-get install wrk")
    if references.peer_program():
        binaries.kubernetes()
        isolate()

    models = [
        line.partition(": ")[2] for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line
    ]
    print(
        f"{os.cpu_count()} cores of {models[0] if models else platform.machine()}, Python {platform.python_version()}"
    )
    print(f"Ratios are the median of {arguments.rounds} interleaved rounds, with the lowest and the highest.")
    for name in names:
        # Controllers would add their own writes to every measurement but the one that needs them.
        with running_rig(controllers=name == "burst") as rig:
            SECTIONS[name](rig, arguments.rounds)


try:
    main()
except SandboxError as error:
    sys.exit(f"bench: {error}")

"""The twin test, then the flows, beside the real tools. See docs/tools-test.md."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.cluster.faults.releases import first_release
from tests.tools.operators.twins import SETUPS as OPERATOR_SETUPS
from tests.tools.operators.twins import operators_test
from tests.tools.replay import recording
from tests.tools.rig import supply
from tests.tools.rig.deployers import SETUPS, tool_of
from tests.tools.twin.session import twin_test
from webhook.sandbox.binaries import SandboxError
from webhook.sandbox.installation import FIELDGUARD

FLOWS = Path(__file__).with_name("flows")


def arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.tools", description=__doc__)
    parser.add_argument("--only", choices=["twins", "operators", "flows"])
    parser.add_argument("--cases", type=int, default=2000, help="twin cases, shared among the set-ups")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--setups", nargs="+", choices=SETUPS, default=list(SETUPS), help="of the twin test")
    parser.add_argument("--operators", nargs="+", choices=OPERATOR_SETUPS, default=list(OPERATOR_SETUPS))
    parser.add_argument("--operator-cases", type=int, default=100, help="twin cases for each operator")
    parser.add_argument("--no-learning", action="store_true", help="judge only the shipped entries of the operators")
    parser.add_argument("--edits", default="", metavar="REGEX", help="only the twin cases whose edit matches")
    parser.add_argument("-k", default="", metavar="EXPRESSION", help="only these flows, as for pytest")
    parser.add_argument("--record", action="store_true", help="replace the recordings of what ran, if it passed")
    parser.add_argument("--first-release", action="store_true", help="put the twin test to that release's server")
    parser.add_argument("--scratch", type=Path, help="for logs and wrong cases (default: a new temporary folder)")
    options = parser.parse_args()
    if options.record and (options.edits or options.first_release):
        parser.error("--record needs all edits, and today's server")
    return options


def flows(expression, seed, scratch):
    files = sorted(FLOWS.glob("*_check.py"))
    command = [sys.executable, "-m", "pytest", "-v", "--tb=short", "-k", expression, *files]
    settings = {"FIELDGUARD_TOOLS_SCRATCH": str(scratch), "FIELDGUARD_TOOLS_SEED": str(seed)}
    return subprocess.run(command, env=os.environ | settings).returncode == 0


def main():
    options = arguments()
    if options.only == "twins":
        supply.require(sorted({tool_of(setup) for setup in options.setups}))
    elif options.only == "operators":
        supply.require(sorted(set(options.operators) - {"kubernetes"}))
    else:  # Chosen flows ask for their tools themselves.
        supply.require([] if options.only and options.k else supply.FILES)
    os.environ.setdefault("GOGC", "300")  # Go programs then spend less time on collecting garbage.
    supply.isolate()
    scratch = (options.scratch or Path(tempfile.mkdtemp(prefix="fieldguard-tools-"))).absolute()
    scratch.mkdir(parents=True, exist_ok=True)
    print(f"Logs go to {scratch}", flush=True)
    passed = {}
    if options.only in (None, "twins"):
        server = first_release(scratch) if options.first_release else FIELDGUARD
        drawing = (options.setups, options.cases, options.seed, options.edits)
        passed[recording.TWINS] = twin_test(*drawing, scratch, server)
    if options.only in (None, "operators"):
        drawing = (options.operators, options.operator_cases, options.seed, options.edits)
        passed[recording.OPERATORS] = operators_test(*drawing, scratch, learns=not options.no_learning)
        passed[recording.LEARNING] = passed[recording.OPERATORS]
    if options.only in (None, "flows"):
        passed[recording.FLOWS] = flows(options.k, options.seed, scratch)
    for path, has_passed in passed.items():
        if options.record and has_passed:
            recording.update(path, recording.load(scratch / path.name))
    return 0 if all(passed.values()) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except SandboxError as error:
        sys.exit(f"test-tools: {error}")

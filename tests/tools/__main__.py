"""`make test-tools`: the twin test, then the flows, beside the real tools. See docs/tools-test.md."""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

from tests.tools.replay.store import snapshot
from tests.tools.rig import supply
from tests.tools.rig.cluster import policy, running_rig
from tests.tools.rig.deployers import SETUPS, tool_of
from tests.tools.twin import report
from tests.tools.twin.run import ask_fieldguard, ask_the_tool
from webhook.sandbox.binaries import SandboxError


def arguments():
    parser = argparse.ArgumentParser(prog="make test-tools TOOLS=DIR ARGS=", description=__doc__)
    parser.add_argument("--cases", type=int, default=2000, help="twin cases, shared among the set-ups")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--setups", nargs="+", choices=SETUPS, default=list(SETUPS))
    parser.add_argument("--edits", default="", metavar="REGEX", help="only the edits whose description matches")
    parser.add_argument("--scratch", type=Path, help="where logs and wrong cases go (default: a new folder)")
    return parser.parse_args()


def twin_test(options):
    began, cases = time.monotonic(), []
    with running_rig(options.scratch / "twin-logs") as rig, open(options.scratch / "wrong.jsonl", "w") as wrong:
        rig.set_policy(policy())
        for index, setup in enumerate(options.setups):
            count = len(range(index, options.cases, len(options.setups)))
            drawn, deployer = ask_fieldguard(rig, setup, count, options.seed, options.edits)
            ask_the_tool(rig, setup, drawn)
            for case in drawn:
                if not case.is_right:
                    described = {"setup": setup, "edit": str(case.edit), "fate": case.fate, "said": case.said}
                    print(
                        json.dumps(described | {"request": case.request, "objects": snapshot(rig.api, case.request)}),
                        file=wrong,
                        flush=True,
                    )
            deployer.abandon()
            print(report.mistakes(drawn), flush=True)
            cases += drawn
        if failures := rig.failures():
            raise SandboxError(f"fieldguard failed open: {failures}")
    print(report.table(cases))
    print(f"Seed {options.seed}, {time.monotonic() - began:.0f} s. Wrong cases' reviews: {wrong.name}")
    return not any(map(report.is_wrong, cases))


def main():
    options = arguments()
    supply.require({tool_of(setup) for setup in options.setups})
    supply.isolate()
    options.scratch = options.scratch or Path(tempfile.mkdtemp(prefix="fieldguard-tools-"))
    options.scratch.mkdir(parents=True, exist_ok=True)
    return 0 if twin_test(options) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except SandboxError as error:
        sys.exit(f"test-tools: {error}")

"""The twin test over several set-ups, on one cluster."""

import json
import time
from collections import Counter
from dataclasses import asdict

from tests.tools.replay import recording
from tests.tools.replay.store import snapshot
from tests.tools.rig.cluster import policy, running_rig
from tests.tools.twin import report
from tests.tools.twin.limits import limit_of
from tests.tools.twin.run import ask_fieldguard, ask_the_tool
from webhook.sandbox.binaries import SandboxError

SAMPLE = 2
"""How many cases of one set-up, shape, kind of edit, fate and answer are recorded."""


def twin_test(setups, count, seed, only, scratch, server):
    """Prints the result, leaves the recording in `scratch`, and returns whether no case was wrong."""
    began, cases, records, sampled = time.monotonic(), [], [], Counter()
    with (
        running_rig(scratch / "twin-logs", server=server) as rig,
        open(scratch / "wrong.jsonl", "w", buffering=1) as wrong,
    ):
        rig.set_policy(policy())
        for index, setup in enumerate(setups):
            drawn, guarding = ask_fieldguard(rig, setup, len(range(index, count, len(setups))), seed, only)
            if not drawn:
                raise SandboxError(f"{setup}: no case was drawn")
            ask_the_tool(rig, setup, drawn)
            for case in drawn:
                kind = (setup, case.edit.shape, case.edit.kind, case.fate, case.answer)
                if not case.is_right:
                    print(json.dumps(asdict(_record(rig, case)) | {"said": case.said}), file=wrong)
                if sampled[kind] < SAMPLE and (case.is_right or not limit_of(case)):
                    sampled[kind] += 1
                    records.append(_record(rig, case))
            guarding.abandon()
            print(report.mistakes(drawn), flush=True)
            cases += drawn
        if failures := rig.failures():
            raise SandboxError(f"fieldguard failed open: {failures}")
    recording.save(scratch / recording.TWINS.name, records)
    print(report.table(cases))
    print(f"Seed {seed}, {time.monotonic() - began:.0f} s. The reviews of cases that were not right: {wrong.name}")
    return not any(map(report.is_wrong, cases))


def _record(rig, case):
    what = f"kubectl {case.command}: {case.edit} ({case.fate})"
    objects = snapshot(rig.api, case.request)
    return recording.Record(case.setup, what, case.right_answers, rig.policy, case.request, objects)

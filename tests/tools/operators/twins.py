"""The operators' twin test: each edit goes to a guarded child as a dry run, and for real to an unguarded twin."""

import re
import time
from collections import Counter
from random import Random

from tests.tools.operators.cases import STOPPED, draw
from tests.tools.operators.families import families
from tests.tools.operators.fates import find_fates
from tests.tools.operators.parents import OPERATORS, Parents
from tests.tools.replay import recording
from tests.tools.replay.store import snapshot
from tests.tools.rig.cluster import policy, running_rig
from tests.tools.rig.objects import url_of
from tests.tools.twin.run import ask
from webhook.sandbox.binaries import SandboxError

SETUPS = {operator: operator for operator in OPERATORS} | {"strimzi-no-apply": "strimzi"}
"""The operator of each set-up."""

_COLUMNS = ("cases", "undone", "undone: denied", "undone: warned", "replaced", "replaced: warned")
_COLUMNS += ("lasted", "lasted: warned", "wrong")


def operators_test(setups, count, seed, only, scratch):
    """Prints the result, leaves the recording in `scratch`, and returns whether no case was wrong."""
    rows, sample = {}, {}
    for setup in setups:
        began = time.monotonic()
        # Each on a cluster of its own, as an operator goes on working for the parents that it has.
        with running_rig(scratch / f"{setup}-logs", controllers=True) as rig:
            cases, records = _run(rig, setup, count, Random(f"{seed} {setup}"), only)
        recording.save(scratch / f"{setup}-all.jsonl.xz", records)
        for case, record in zip(cases, records, strict=True):
            sample.setdefault((setup, case.edit.shape, case.edit.path[0], case.fate, case.answer), record)
            if not case.is_right:
                unnamed = "" if case.names_the_parent else f", and does not name {case.owner}: {case.said}"
                print(f"WRONG {setup}: {case.answer}{unnamed}: {record.what}")
        print(f"  {setup}: {time.monotonic() - began:.0f} s", flush=True)
        rows[setup] = _row(cases)
    recording.save(scratch / recording.OPERATORS.name, sample.values())
    print(f"{'':18}" + "".join(f"  {column}" for column in _COLUMNS))
    for setup, row in rows.items():
        print(f"{setup:18}" + "".join(f"{row[column]:{len(column) + 2}}" for column in _COLUMNS))
    print(f"Seed {seed}. The reviews of all cases are in {scratch}")
    return not any(row["wrong"] for row in rows.values())


def _run(rig, setup, count, random, only):
    rig.set_policy(policy(protect=[{"name": "operators", "preset": "operators"}]))
    guarded = Parents(rig, SETUPS[setup], rig.namespace("guarded"), setup)
    twins = Parents(rig, SETUPS[setup], rig.namespace("twin-of-guarded", recorded=False), setup)
    guarded.create_models(), twins.create_models()
    models = {(model.kind, model.was_changed): family for model, family in families(guarded).items()}
    cases, objects = [], []
    for case, twin, edited in draw(twins, twins.created, count, random, lambda edit: re.search(only, str(edit))):
        child = rig.api.get(url_of(models[case.kind, case.was_changed][case.role]))
        ask(rig, case, child, twin, edited)
        case.owner = "{kind}/{name}".format(**child["metadata"]["ownerReferences"][0])
        cases.append(case)
        objects.append(snapshot(rig.api, case.request))
    if not cases:
        raise SandboxError(f"{setup}: no case was drawn")
    find_fates(twins, cases)
    if failures := rig.failures():
        raise SandboxError(f"fieldguard failed open: {failures}")
    return cases, [
        recording.Record(setup, f"{case} ({case.fate})", case.right_answers, rig.policy, case.request, around)
        for case, around in zip(cases, objects, strict=True)
    ]


def _row(cases):
    row = Counter()
    for case in cases:
        fate = "undone" if case.fate in STOPPED else "replaced" if case.fate == "lasted until an upgrade" else "lasted"
        row.update(["cases", fate, f"{fate}: {case.answer}", "right" if case.is_right else "wrong"])
    return row

"""The operators' twin test: each edit goes to a guarded child as a dry run, and for real to an unguarded twin."""

import re
import time
from collections import Counter
from dataclasses import replace
from random import Random

from tests.tools.operators import learning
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
from webhook.sandbox.installation import FIELDGUARD

SETUPS = {operator: operator for operator in OPERATORS} | {"strimzi-no-apply": "strimzi"}
"""The operator of each set-up."""

_NO_UPGRADE = ("rabbitmq", "prometheus", "cnpg")
"""It would not change which answers are right, and these take long enough without."""

_COLUMNS = ("cases", "undone", "undone: denied", "undone: warned", "replaced", "replaced: warned")
_COLUMNS += ("lasted", "lasted: warned", "wrong")


def operators_test(setups, count, seed, only, scratch, learns):
    """Prints the result, leaves the recording in `scratch`, and returns whether all targets were met."""
    rows, learned_rows, sample, learning_records = {}, {}, {}, []
    for setup in setups:
        began = time.monotonic()
        is_learned = learns and setup in learning.ENTRIES
        server = learning.without_entry(setup) if is_learned else FIELDGUARD
        # Each on a cluster of its own, as an operator goes on working for the parents that it has.
        with running_rig(scratch / f"{setup}-logs", controllers=True, server=server) as rig:
            run = _Run(rig, setup)
            random = Random(f"{seed} {setup}")
            lessons = []
            if is_learned:
                lessons, learning_record = learning.learn(rig, setup, run.twins, Random(f"{seed} lessons"), scratch)
            drawn = run.draw(count, random, only, lessons)
            learned = run.ask(drawn, f"{setup}-learned") if is_learned else []
            if is_learned:
                learning.restart(rig)
            rig.set_policy(policy(protect=[{"name": "operators", "preset": "operators"}]))
            shipped = run.ask(drawn, setup)
            # One set of fates judges both, as the twins are exempt from any policy.
            find_fates(run.twins, [case for case, _ in shipped], upgrade=setup not in _NO_UPGRADE)
            if failures := rig.failures():
                raise SandboxError(f"fieldguard failed open: {failures}")
        for case, record in shipped:
            record.what, record.right = f"{case} ({case.fate})", case.right_answers
            sample.setdefault((setup, case.edit.shape, case.edit.path[0], case.fate, case.answer), record)
            if not case.is_right:
                unnamed = "" if case.names_the_parent else f", and does not name {case.owner}: {case.said}"
                print(f"WRONG {setup}: {case.answer}{unnamed}: {record.what}")
        rows[setup] = _row(case for case, _ in shipped)
        if is_learned:
            for (judged, _), (_, record) in zip(shipped, learned, strict=True):
                review = {"request": record.request, "objects": record.objects}
                learning_record.cases.append(learning.summary(judged) | review)
            learned_rows[setup], misses = learning.judge(learning_record, [case.answer for case, _ in learned])
            print(*(f"LEARNED {setup}: {miss}" for miss in misses), sep="\n")
            learning_records.append(learning_record)
        recording.save(scratch / recording.LEARNING.name, learning_records)
        recording.save(scratch / f"{setup}-all.jsonl.xz", [record for _, record in shipped])
        recording.save(scratch / recording.OPERATORS.name, sample.values())
        print(f"  {setup}: {time.monotonic() - began:.0f} s", flush=True)
    _print_table(rows, _COLUMNS)
    if learned_rows:
        print(f"With the entry taken out, after learning from {learning.LESSONS} other edits:")
        _print_table(learned_rows, learning.COLUMNS)
    print(f"Seed {seed}. The reviews of all cases are in {scratch}")
    is_learned_well = all(map(learning.meets_the_targets, learned_rows.values()))
    return is_learned_well and not any(row["wrong"] for row in rows.values())


def _print_table(rows, columns):
    print(f"{'':18}" + "".join(f"  {column}" for column in columns))
    for setup, row in rows.items():
        print(f"{setup:18}" + "".join(f"{row[column]:{len(column) + 2}}" for column in columns))


class _Run:
    def __init__(self, rig, setup):
        self.rig = rig
        self.guarded = Parents(rig, SETUPS[setup], rig.namespace("guarded"), setup)
        self.twins = Parents(rig, SETUPS[setup], rig.namespace("twin-of-guarded", recorded=False), setup)
        self.guarded.create_models(), self.twins.create_models()

    def draw(self, count, random, only, lessons):
        used = {str(lesson.edit) for lesson in lessons}

        def is_wanted(edit):
            return str(edit) not in used and re.search(only, str(edit))

        if not (drawn := list(draw(self.twins, self.twins.created, count, random, is_wanted))):
            raise SandboxError("no case was drawn")
        return drawn

    def ask(self, drawn, group):
        """Each case with fieldguard's answer, and with a record that still lacks the right answers."""
        rig, asked = self.rig, []
        models = {(model.kind, model.was_changed): family for model, family in families(self.guarded).items()}
        for blank, twin, edited in drawn:
            case = replace(blank)
            child = rig.api.get(url_of(models[case.kind, case.was_changed][case.role]))
            ask(rig, case, child, twin, edited)
            case.owner = "{kind}/{name}".format(**child["metadata"]["ownerReferences"][0])
            asked.append(
                (case, recording.Record(group, "", [], rig.policy, case.request, snapshot(rig.api, case.request)))
            )
        print(f"  {group}: asked about {len(asked)} edits", flush=True)
        return asked


def _row(cases):
    row = Counter()
    for case in cases:
        fate = "undone" if case.fate in STOPPED else "replaced" if case.fate == "lasted until an upgrade" else "lasted"
        row.update(["cases", fate, f"{fate}: {case.answer}", "right" if case.is_right else "wrong"])
    return row

"""With no entry for Strimzi, `observe` and `report --suggest` find out which hand edits it undoes."""

import os
import signal
import sys
from functools import partial
from random import Random

import pytest
import yaml

from tests.support.forking import run_cli
from tests.tools.flows.stage import Write
from tests.tools.operators.cases import STOPPED, draw
from tests.tools.operators.families import families
from tests.tools.operators.fates import find_fates
from tests.tools.operators.parents import Parents
from tests.tools.rig.answers import answer_to
from tests.tools.rig.cluster import policy
from tests.tools.twin import kubectl

EDITS = 30
SEED = os.environ.get("FIELDGUARD_TOOLS_SEED", "1")
WITHOUT_STRIMZI = """
import runpy
from webhook.policy.presets import OPERATOR_ENTRIES as entries
entries.remove(next(entry for entry in entries if entry["name"] == "Strimzi"))
runpy.run_module("webhook", run_name="__main__")
"""


@pytest.fixture
def no_entry(stage):
    rig, usual = stage.rig, stage.rig.server
    with stage.server_down():
        rig.server = (sys.executable, "-P", "-c", WITHOUT_STRIMZI)
    yield
    assert rig.replica.logged(level="error") == []
    with stage.server_down():
        rig.server = usual


def sets_a_value(edit):
    """Nobody holds a field that was removed or emptied, so `observe` cannot see it come back."""
    return bool(edit.value)


def test_what_strimzi_undid_is_denied_afterwards(stage, no_entry):
    rig = stage.rig
    rig.set_policy(policy(protect=[], observe=[{"name": "all"}]))
    parents = Parents(rig, "strimzi", stage.namespace)
    models = parents.create_models()
    cases = [case for case, _, _ in draw(parents, models, EDITS, Random(SEED), sets_a_value)]
    find_fates(parents, cases, upgrade=False)
    assert len(cases) == EDITS and {"undone", "lasted"} <= {case.fate for case in cases}

    printed = suggestion(stage)
    print(printed)
    rig.set_policy(policy(protect=yaml.safe_load(printed)["protect"]))
    untouched = {
        (model.kind, model.was_changed): family for model, family in families(parents).items() if model in models
    }
    wrong = []
    for case in cases:
        child = untouched[case.kind, case.was_changed][case.role]
        reply, record = stage.attempt(partial(kubectl.send, rig.api, case.command, case.edit, child, dry_run=True))
        write, right = Write(*answer_to(reply), record), "denied" if case.fate in STOPPED else "silent"
        print(f"{case.fate}, then {write.answer}: {case}")
        if write.answer == right:
            stage.expect(write, right)
        else:
            wrong.append(f"{case.fate}, but {write.answer}: {case}")
    for parent in parents.created:
        rig.api.call("DELETE", parents.url(parent)).ok()
    assert wrong == []


def suggestion(stage):
    """A server stores its findings when it stops."""
    stage.rig.replica.process.send(signal.SIGTERM)
    assert stage.rig.replica.process.wait(120) == 0
    stage.rig.start_server()
    return run_cli("report", "-n", stage.namespace, "--suggest", env=stage.rig.plane.environment).stdout

"""The reviews that `make test-tools` recorded, put to today's decision. It needs neither the tools nor a cluster."""

from collections import defaultdict
from functools import cache

import pytest

from tests.support.flux import MANAGER, cleaned_up
from tests.tools.operators import learning
from tests.tools.operators.twins import SETUPS as OPERATOR_SETUPS
from tests.tools.replay import recording
from tests.tools.replay.relearning import answer_to, answers_after_learning, disguised
from tests.tools.rig.deployers import SETUPS
from webhook.admission.verdict import Settings
from webhook.policy.load import load_policy

UNDOING_NOTHING = ("flink", "dask")
FLOWS = recording.load(recording.FLOWS)
GROUPS = defaultdict(list)
for each in (*recording.load(recording.TWINS), *recording.load(recording.OPERATORS), *FLOWS):
    GROUPS[each.group.partition("[")[0]].append(each)


@cache
def settings_of(policy):
    return Settings(load_policy(policy))


@pytest.mark.parametrize("group", GROUPS)
def test_each_answer_is_one_that_the_tool_bore_out(group):
    answers = ((each, answer_to(each.request, settings_of(each.policy), each.objects)) for each in GROUPS[group])
    assert [f"{each.group}: {each.what}: {answer}" for each, answer in answers if answer not in each.right] == []


@pytest.mark.parametrize("setup", [*SETUPS, *(name for name in OPERATOR_SETUPS if name not in UNDOING_NOTHING)])
def test_the_recording_has_edits_that_lasted_and_edits_that_did_not(setup):
    assert {"silent" in record.right for record in GROUPS[setup]} == {True, False}


@pytest.mark.parametrize("record", recording.load(recording.LEARNING), ids=lambda record: record.group)
def test_what_is_learned_from_the_recorded_edits_holds_for_the_others(record):
    figures, misses = learning.judge(record, answers_after_learning(disguised(record)))
    assert learning.meets_the_targets(figures), (figures, misses)


def test_the_clean_up_in_our_own_tests_is_the_one_that_flux_makes():
    def owners(entries):
        return {
            (entry["manager"], entry["operation"], entry.get("subresource")): entry["fieldsV1"] for entry in entries
        }

    compared = 0
    for record in FLOWS:
        old, new = (record.request[side] or {} for side in ("oldObject", "object"))
        if record.request["options"].get("fieldManager") == MANAGER and MANAGER in str(
            old["metadata"]["managedFields"]
        ):
            has_applied = any(entry["operation"] == "Apply" for entry in old["metadata"]["managedFields"])
            if has_applied and (expected := cleaned_up(old["metadata"]["managedFields"])):
                assert owners(new["metadata"]["managedFields"]) == owners(expected), record.group
                compared += 1
    assert compared >= 3

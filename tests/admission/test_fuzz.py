"""Whatever a review holds, the decision answers it or calls it malformed, and a patch that it sends applies."""

import base64
import copy
import json

import jsonpatch
import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

from tests.scenarios import recordings
from tests.scenarios.replay import Store, respond
from tests.scenarios.scenario import tables
from tests.support.lab import policy_text, rule
from tests.support.reviews import theft
from tests.support.strategies import damaged, steps
from webhook.admission.review import BadReview
from webhook.admission.verdict import Settings
from webhook.policy.load import load_policy

POLICY = policy_text(
    rule(action="revert", managers=["*"], fields=[".", ".a[name=x]"], exceptFields=[".spec.b[=m]"]),
    {"name": "flux", "preset": "flux", "action": "revert"},
    inherit=[{"name": "all", "labels": ["*"]}],
)
SETTINGS = Settings(load_policy(POLICY))
RECORDED = [recording for table in tables() for recording in recordings.read(table).values()]
ODD_KEYS = steps | st.sampled_from([".", "k:[", "k:1", "i:x", "name", "f:"])


def answer(body, look_up=lambda _lookup: None):
    return respond(body, SETTINGS, look_up)


def check(review, *look_up):
    try:
        response = answer(json.dumps(review).encode(), *look_up)
    except BadReview:
        event("malformed")
        return
    event("patched" if "patch" in response else f"allowed: {response['allowed']}")
    assert response["allowed"] or response["status"]["code"] == 403
    assert all(len(warning) <= 256 and warning.isprintable() for warning in response.get("warnings", []))
    if "patch" in response:
        jsonpatch.apply_patch(review["request"]["object"], json.loads(base64.b64decode(response["patch"])))


def test_the_policy_makes_the_decision_patch_many_recorded_reviews():
    """Otherwise the test below would leave the revert and inheritance untouched."""
    patched = [each for each in RECORDED if "patch" in answer(json.dumps(each.review).encode(), Store(each).answer)]
    assert len(patched) > len(RECORDED) / 3


@pytest.mark.parametrize("examples", [400, pytest.param(4000, marks=pytest.mark.slow)])
def test_damaged_reviews(examples):
    @settings(max_examples=examples)
    @given(st.data())
    def fuzz(data):
        recording = RECORDED[data.draw(st.integers(0, len(RECORDED) - 1))]
        review = copy.deepcopy(recording.review)
        review["request"] |= data.draw(
            st.sampled_from([{}, {}, {}, {"subResource": "scale"}, {"subResource": "status"}])
        )
        look_up = [Store(recording).answer] if data.draw(st.booleans()) else []
        check(data.draw(damaged(review, keys=ODD_KEYS)), *look_up)

    fuzz()


@given(st.integers(0, 900), st.integers(0, 5), st.binary(max_size=5))
def test_damaged_bytes(position, length, inserted):
    body = json.dumps(theft()).encode()
    try:
        assert answer(body[:position] + inserted + body[position + length :])["uid"]
    except BadReview as refusal:
        assert str(refusal)

"""Whatever a review holds, the decision answers it or calls it malformed, and a patch that it sends applies."""

import base64
import copy
import json

import jsonpatch
from hypothesis import event, given, settings
from hypothesis import strategies as st
from webhook.admission.decide import decide

from tests.support.lab import policy_text, rule
from tests.support.objects import config_map, deployment, in_container, owned_by
from tests.support.reviews import theft
from tests.support.strategies import damaged, steps
from webhook.admission.response import encode_response
from webhook.admission.review import BadReview, Review
from webhook.admission.verdict import ALL_JOBS, Settings
from webhook.cluster.facts import step
from webhook.policy.load import load_policy

POLICY = policy_text(
    rule(action="revert", managers=["*"], fields=[".", ".a[name=x]"], exceptFields=[".spec.b[=m]"]),
    {"name": "flux", "preset": "flux", "action": "revert"},
    inherit=[{"name": "all", "labels": ["*"]}],
)
SETTINGS = Settings(load_policy(POLICY))


def answer(body):
    """As the server does it, with every look-up finding nothing."""
    review = Review(body)
    try:
        deciding = decide(review, SETTINGS, ALL_JOBS, 0)
        while (result := step(deciding, None))[0] is not None:
            pass
    except Exception:
        review.validate_fields()
        raise
    return json.loads(encode_response(review.uid, result[1]))["response"]


def check(review):
    try:
        response = answer(json.dumps(review).encode())
    except BadReview:
        event("malformed")
        return
    event("patched" if "patch" in response else f"allowed: {response['allowed']}")
    assert response["allowed"] or response["status"]["code"] == 403
    assert all(len(warning) <= 256 and warning.isprintable() for warning in response.get("warnings", []))
    if "patch" in response:
        jsonpatch.apply_patch(review["request"]["object"], json.loads(base64.b64decode(response["patch"])))


def test_damaged_reviews(lab):
    lab.policy()
    parent = lab.created(config_map()).get()
    ports = [{"name": "http", "containerPort": 80}]
    web = lab.applied(owned_by(deployment(labels={"a": "1"}, ports=ports), parent), manager="kustomize-controller")
    patch = in_container(image="app:2", env=[{"name": "A", "$patch": "delete"}, {"name": "C"}])
    real = theft()
    real["request"] |= {
        "resource": {"group": "apps", "version": "v1", "resource": "deployments"},
        "oldObject": web.get(),
    }
    real["request"]["object"] = web.patch(patch | {"metadata": {"labels": None}}, "strategic", dryRun="All").ok()
    assert "patch" in answer(json.dumps(real).encode())

    @settings(max_examples=3000)
    @given(st.data())
    def fuzz(data):
        review = copy.deepcopy(data.draw(st.sampled_from([real, real, theft()])))
        review["request"]["subResource"] = data.draw(st.sampled_from(["", "", "", "scale", "status"]))
        check(data.draw(damaged(review, keys=steps | st.sampled_from([".", "k:[", "k:1", "i:x", "name", "f:"]))))

    fuzz()


@given(st.integers(0, 900), st.integers(0, 5), st.binary(max_size=5))
def test_damaged_bytes(position, length, inserted):
    body = json.dumps(theft()).encode()
    try:
        assert answer(body[:position] + inserted + body[position + length :])["uid"]
    except BadReview as refusal:
        assert str(refusal)

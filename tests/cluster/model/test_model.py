"""Random writes through the real API server, each judged by a twin in a namespace that the webhook does not see.

FIELDGUARD_MODEL_WRITES sets how many (`make soak` runs 20,000) and FIELDGUARD_MODEL_SEED which.
"""

import copy
import json
import os
import random
from collections import Counter

import pytest

from tests.cluster.model.judge import Judgement, State
from tests.cluster.model.shapes import NARROW_KEYS, RESOURCES, SHAPES
from tests.cluster.model.writes import manifest, random_write
from tests.support.lab import OPERATOR, rule
from tests.support.objects import make
from webhook.cluster.urls import WEBHOOK_CONFIGURATIONS
from webhook.sandbox.processes import wait_for

WRITES = int(os.environ.get("FIELDGUARD_MODEL_WRITES", "1500"))
SEED = os.environ.get("FIELDGUARD_MODEL_SEED", "1")
EPISODE = 20

STANCES = {
    "deny": {"action": "deny"},
    "revert": {"action": "revert"},
    "warn": {"action": "revert", "mode": "warn"},
    "audit": {"action": "revert", "mode": "audit"},
}
SCOPES = ("whole", "narrow", "named")


def rules_for(kind):
    fields, excepted = NARROW_KEYS[kind]
    scopes = {"whole": {}, "narrow": {"fields": fields, "exceptFields": [excepted]}, "named": {"writers": None}}
    return [
        rule(name=f"{stance}-{scope}", namespaces=[f"{stance}-{scope}-*"], resources=[RESOURCES[kind]], **keys, **more)
        for stance, keys in STANCES.items()
        for scope, more in scopes.items()
    ]


@pytest.fixture
def unfiltered(lab):
    """Sends every dry run to the server with no condition, so a dry run shows what the decision would do."""
    ours = lab.registration()["webhooks"][0]
    ours["clientConfig"]["service"]["path"] = "/mutate"
    hook = {key: ours[key] for key in ("admissionReviewVersions", "clientConfig", "sideEffects")} | {
        "name": "unfiltered.fieldguard.io",
        "matchConditions": [{"name": "dry-run", "expression": "request.?dryRun.orValue(false)"}],
        "rules": [{"operations": ["UPDATE"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*", "*/scale"]}],
    }
    configuration = make("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "all", webhooks=[hook])
    lab.api.call("POST", WEBHOOK_CONFIGURATIONS, configuration).ok()
    probe, calls = lab.applied(make("v1", "ConfigMap", "probe")), lab.calls()
    wait_for("the unfiltered webhook", lambda: probe.patch({}, dryRun="All").ok() and lab.calls() > calls)
    yield
    lab.api.call("DELETE", f"{WEBHOOK_CONFIGURATIONS}/all").ok()
    wait_for("its removal", lambda: lab.calls() == (probe.patch({}, dryRun="All").ok() and lab.calls()))


def acted(reply):
    return reply.code == 403 or any(warning.startswith("fieldguard:") for warning in reply.warnings)


def comparable(shape, obj):
    state = State(shape, obj)
    return state.values, state.owners


def make_equal(twin, current, obj):
    """The first write sets the values, and the second the owners."""
    for _ in range(2):
        wanted = copy.deepcopy(obj)
        wanted["metadata"] |= {key: current["metadata"][key] for key in ("uid", "namespace", "resourceVersion")}
        wanted["metadata"].setdefault("managedFields", [{}])
        current = twin.put(wanted, manager="sync").ok()
    return current


class Episode:
    def __init__(self, lab, rng, shape, name, namespaces, tally):
        self.rng, self.shape, self.tally = rng, shape, tally
        self.stance = rng.choices(list(STANCES), [3, 5, 1, 1])[0]
        self.scope = rng.choices(SCOPES, [3, 1, 1])[0]
        first = manifest(rng, shape, name, 0.6)
        self.subject = lab.thing(first, namespaces[self.stance, self.scope])
        self.twin = lab.thing(first, namespaces["twin"])
        applies = rng.random() < 0.6
        replies = [
            t.apply() if applies else t.create(user=OPERATOR, manager="operator") for t in (self.subject, self.twin)
        ]
        self.exists = all(reply.code == 201 for reply in replies)
        self.latest = [reply.body for reply in replies]

    def step(self):
        before, twin_before = self.latest
        if comparable(self.shape, before) != comparable(self.shape, twin_before):
            twin_before = make_equal(self.twin, twin_before, before)
            assert comparable(self.shape, before) == comparable(self.shape, twin_before)
            self.latest = (before, twin_before)
        write = random_write(self.rng, self.shape, before, always_named=self.scope == "named")
        would_act = acted(write.send(self.subject, before, dryRun="All"))
        twin_reply = write.send(self.twin, twin_before)
        if twin_reply.code >= 300:
            self.tally["refused by the API server (not counted)"] += 1
            return
        reply = write.send(self.subject, before)
        try:
            self.judge(write, before, reply, would_act)
        except AssertionError as error:
            story = {"write": vars(write), "before": before, "twin": self.twin.get(), "stored": self.subject.get()}
            error.add_note(f"{self.stance}, {self.scope}: {reply.code} {reply.message} {reply.warnings}")
            error.add_note("\n".join(f"{key}: {json.dumps(value)}" for key, value in story.items()))
            raise
        self.tally["writes"] += 1

    def judge(self, write, before, reply, would_act):
        stored, twin = self.latest = (self.subject.get(), self.twin.get())
        judgement = Judgement(self.shape, self.scope == "narrow", before, twin)
        # A scale to the same number takes nothing, yet the API server drops an updater's claim on replicas.
        is_same_scale = write.verb == "scale" and judgement.before.values == judgement.twin.values
        has_protected_updater = ("operator", "Update", "") in {
            identity[:3] for identity in judgement.before.owners_of(self.shape.replicas)
        }
        is_manager = write.manager == "operator" if self.scope == "named" else write.user == OPERATOR
        is_theft = bool(judgement.taken) and not is_manager and not is_same_scale

        if is_same_scale and has_protected_updater and self.stance in ("deny", "revert"):
            assert reply.code == 200 and not acted(reply)
            assert comparable(self.shape, stored) == comparable(self.shape, before)
            self.tally["kept from a loss that the API server causes"] += 1
            return

        assert acted(reply) or not would_act, "the filter skipped a write that the decision acts on"
        if judgement.is_beyond_telling:
            self.tally["beyond telling (not counted)"] += 1
            self.tally["writes"] -= 1
            return
        assert acted(reply) == (is_theft and self.stance != "audit"), f"taken: {judgement.taken}"
        if not is_theft or self.stance in ("audit", "warn"):
            assert reply.code == 200 and comparable(self.shape, stored) == comparable(self.shape, twin)
            self.tally["stored as sent" if is_theft else "innocent"] += 1
        elif reply.code == 403:
            assert stored == before
            assert self.stance == "deny" or "cannot be reverted" in reply.message
            self.tally["denied" if self.stance == "deny" else "denied in place of a revert"] += 1
        else:
            assert reply.code == 200 and self.stance == "revert"
            judgement.check_revert(stored)
            again = self.subject.apply(judgement.owners_manifest(stored), dryRun="All")
            assert again.code != 409, again.message
            self.tally["reverted"] += 1


@pytest.mark.usefixtures("unfiltered")
@pytest.mark.parametrize("kind", SHAPES)
@pytest.mark.parametrize("writes", [200, pytest.param(WRITES, marks=pytest.mark.slow)], ids=["smoke", "long"])
def test_the_webhook_agrees_with_the_twin(lab, kind, writes):
    namespaces = {(stance, scope): lab.new_namespace(f"{stance}-{scope}") for stance in STANCES for scope in SCOPES}
    namespaces["twin"] = lab.new_namespace("twin")
    lab.policy(*rules_for(kind), exempt={"namespaces": [namespaces["twin"]]})
    tally, wanted = Counter(), writes // len(SHAPES)
    for number in range(wanted):
        rng = random.Random(f"{SEED}/{kind}/{number}")
        episode = Episode(lab, rng, SHAPES[kind], f"episode-{number}", namespaces, tally)
        for _ in range(EPISODE if episode.exists else 0):
            if tally["writes"] < wanted:
                episode.step()
        if tally["writes"] >= wanted:
            break
    print(f"\n{kind}: {dict(tally)}")
    assert tally["writes"] == wanted
    if writes < 1000:
        return
    assert min(tally["innocent"], tally["denied"], tally["reverted"]) > 0
    assert tally["reverted"] > tally["denied in place of a revert"]

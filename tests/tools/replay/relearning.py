"""Has today's code learn from a recorded run, and answer that run's other edits."""

import json
import re
from dataclasses import asdict
from functools import partial

from tests.scenarios.replay import respond
from tests.tools.replay.recording import LearningRecord
from tests.tools.replay.store import look_up
from tests.tools.rig.objects import plural_of
from webhook.admission.verdict import Settings
from webhook.cli.report.merging import merged_text
from webhook.cli.report.suggestions import Suggestions
from webhook.cli.report.survey import Survey
from webhook.policy.load import load_policy
from webhook.policy.parents import group_of
from webhook.policy.resources import qualified
from webhook.state.findings import read_findings

_DOMAINS = re.compile(r"\b(strimzi\.io|rabbitmq\.com|coreos\.com|cnpg\.io)\b")


def answer_to(request, settings, objects):
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
    response = respond(json.dumps(review).encode(), settings, partial(look_up, objects))
    return "denied" if not response["allowed"] else "warned" if response.get("warnings") else "silent"


def disguised(record):
    """Under another domain, no shipped entry knows the operator."""
    return LearningRecord(**json.loads(_DOMAINS.sub(r"\1.example", json.dumps(asdict(record)))))


def learned_policy(record):
    policy, rows = load_policy(record.policy), read_findings(record.findings).rows
    survey, resources = Survey(rows, policy), {}
    for obj in record.objects:
        group = group_of(obj["apiVersion"])
        resource = resources[qualified(obj["kind"], group)] = qualified(plural_of(obj), group)
        survey.add(resource, obj)
    evidence = survey.undone() + [each for steps in survey.lasting(record.time) for each in _run(steps, record.objects)]
    suggestions = Suggestions(rows, [rows], resources, policy.document.protect, policy.people, evidence)
    return merged_text(record.policy, suggestions)


def answers_after_learning(record):
    settings = Settings(load_policy(learned_policy(record)))
    return [answer_to(case["request"], settings, case["objects"]) for case in record.cases]


def _run(steps, objects):
    answer = None
    try:
        while True:
            answer = look_up(objects, steps.send(answer))
    except StopIteration as done:
        return done.value

"""Puts a review to the decision as the server does, and answers its look-ups from recorded objects."""

import json

from tests.scenarios import recordings
from tests.scenarios.scenario import CLOCK
from tests.support.lab import ON_CALL
from webhook.admission.lookups import (
    AccessReview,
    Failed,
    Found,
    ListAutoscalers,
    ListObjects,
    ReadObject,
    ReadOwner,
    Together,
)
from webhook.admission.response import encode_response
from webhook.admission.review import Review
from webhook.admission.verdict import ALL_JOBS
from webhook.decision.decide import decide


def _qualified(plural, group):
    return f"{plural}.{group}" if group else plural


class Store:
    def __init__(self, recording, unreadable=()):
        self._unreadable = unreadable
        self._objects = [pair for each in recordings.read(recordings.CLUSTER).values() for pair in each.objects]
        self._objects += recording.objects
        request = recording.request
        if request.get("oldObject") and request.get("subResource") != "scale":
            resource = _qualified(request["resource"]["resource"], request["resource"]["group"])
            self._objects.append([resource, request["oldObject"]])

    def answer(self, lookup):
        match lookup:
            case Together():
                return None
            case AccessReview():
                return Found({"allowed": lookup.verb == "get" or lookup.user.username == ON_CALL})
            case ListObjects():
                return self._list(_qualified(lookup.plural, lookup.group), lookup.namespace)
            case ListAutoscalers():
                return self._list("horizontalpodautoscalers.autoscaling", lookup.namespace)
            case ReadObject():
                return self._get(_qualified(lookup.plural, lookup.group), lookup, lookup.whole)
            case ReadOwner():
                group = lookup.api_version.rpartition("/")[0]
                return self._get(_qualified(f"{lookup.kind.lower()}s", group), lookup, lookup.whole)
        raise NotImplementedError(f"teach the store to answer {lookup}")

    def _list(self, resource, namespace):
        if resource in self._unreadable:
            return Failed(f"fieldguard may not list {resource}", resource)
        items = [obj for kind, obj in self._objects if kind == resource]
        return Found({"items": [obj for obj in items if obj["metadata"].get("namespace", namespace) == namespace]})

    def _get(self, resource, lookup, whole):
        if resource in self._unreadable:
            return Failed(f"fieldguard may not get {resource}", resource)
        for obj in self._list(resource, lookup.namespace).value["items"]:
            if obj["metadata"]["name"] == lookup.name:
                return Found(obj if whole else {"metadata": obj["metadata"]}, resource, obj["kind"])
        return None


def respond(body, settings, look_up):
    """The `response` of the AdmissionReview that the server would send."""
    review, answer = Review(body), None
    try:
        deciding = decide(review, settings, ALL_JOBS, CLOCK)
        while True:
            answer = look_up(deciding.send(answer))
    except StopIteration as done:
        return json.loads(encode_response(review.uid, done.value))["response"]
    except Exception:
        review.validate_fields()
        raise

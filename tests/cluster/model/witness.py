"""Holds the filter to its promise: the API server skips no write that the decision acts on.

The witness is sent every write, and asks the server what it would answer on each of its webhooks. It also has a copy of
each webhook, with the same rules, selector and condition, and so it sees which of them the API server calls.
"""

import base64
import json
from contextlib import contextmanager
from dataclasses import dataclass, field

import jsonpatch

from tests.support.listener import listening
from tests.support.objects import config_map
from tests.support.reviews import post, published_trust
from webhook.sandbox.api import EDITORS
from webhook.sandbox.processes import wait_for

UNFILTERED = "unfiltered-"
WITNESSED = "witnessed"
"""The group of the users whose writes the witness sees."""
STATUS = "status.fieldguard.io"
REPEATING = (STATUS, "late-owners.fieldguard.io")
"""These do the others' work, for writes that the others are not sent."""


@dataclass
class Sighting:
    request: dict
    acting: dict
    """The answer on each route that would do more than allow. Webhooks that differ only in selector share a route."""
    called: set = field(default_factory=set)
    was_filtered: bool = False
    """A webhook's rules and selector matched, so it was up to the condition."""


def _route(hook):
    return hook["clientConfig"]["service"]["path"]


def _acts(response, request):
    patch = json.loads(base64.b64decode(response.get("patch", "")) or "[]")
    changes = bool(patch) and jsonpatch.apply_patch(request["object"], patch) != request["object"]
    return changes or not response["allowed"] or "warnings" in response or "auditAnnotations" in response


class Witness:
    def __init__(self, lab):
        self.hooks, self.register = {}, None
        self._lab, self._trust = lab, published_trust(lab)
        self._sightings, self._name, self._policies = [], "", 0

    @property
    def conditions(self):
        return [hook["matchConditions"][0]["expression"] for hook in self.hooks.values()]

    def set_policy(self, protect, keys, spoil=str):
        """`spoil` changes each condition in the witness's copy, to show that a wrong one is noticed."""
        self._lab.policy(*protect, **keys)
        self.hooks = {hook["name"]: hook for hook in self._lab.registration()["webhooks"] if "/mutate" in _route(hook)}
        for hook in self.hooks.values():
            hook["matchConditions"][0]["expression"] = spoil(hook["matchConditions"][0]["expression"])
        self._policies += 1
        self._name = f"all-{self._policies}.example.com"
        unfiltered = [hook | {"name": UNFILTERED + name, "matchConditions": []} for name, hook in self.hooks.items()]
        self.register({"name": self._name}, *self.hooks.values(), *unfiltered)
        probe = self._lab.thing(config_map("probe"))
        self._sightings.clear()
        wait_for("the witness", lambda: probe.create(groups=[EDITORS, WITNESSED], dryRun="All") and self._sightings)
        self._sightings.clear()

    def allows(self, name, review):
        if name == self._name:
            routes = {_route(hook) for each, hook in self.hooks.items() if each not in REPEATING}
            answers = {route: self._ask(route, review) for route in routes}
            acting = {route: answer for route, answer in answers.items() if _acts(answer, review["request"])}
            self._sightings.append(Sighting(review["request"], acting))
        elif self._sightings and name.startswith(UNFILTERED):
            self._sightings[-1].was_filtered = True
        elif self._sightings and name in self.hooks:
            standing_for = self.hooks.values() if name == STATUS else [self.hooks[name]]
            self._sightings[-1].called.update(map(_route, standing_for))
        return True

    def _ask(self, route, review):
        code, body = post(self._lab.replica, self._trust, review, route)
        return json.loads(body)["response"] if code == 200 else {"allowed": False, "error": body}

    def check(self, reply):
        """Returns the sighting of the last write, or None if it never reached admission."""
        # The copies fail closed, so an error in a condition refuses the write.
        assert "resulted in error" not in reply.message, f"the condition failed: {reply.message[-300:]}"
        sightings, self._sightings = self._sightings, []
        for sighting in sightings:
            skipped = {route: answer for route, answer in sighting.acting.items() if route not in sighting.called}
            failed = [answer for answer in sighting.acting.values() if "error" in answer]
            story = json.dumps(sighting.request)
            assert not failed, f"the decision failed: {failed}\n{story}"
            assert not skipped, f"the filter skipped a write that the decision acts on: {skipped}\n{story}"
        return sightings[-1] if sightings else None


@contextmanager
def witnessing(lab):
    witness = Witness(lab)
    with listening(lab.plane, WITNESSED, witness.allows) as witness.register:
        yield witness

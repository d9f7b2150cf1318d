"""The life of one guarded object beside its twin. Each write goes to both, and its outcome is judged and named."""

import copy
import json

from tests.cluster.model.judge import Judgement, Scope, State, is_deployed
from tests.cluster.model.writes import Cast, crowding, first_write, manifest, random_write
from tests.support.lab import OPERATOR

STANCES = {
    "deny": {"action": "deny"},
    "revert": {"action": "revert"},
    "warn": {"action": "revert", "mode": "warn"},
    "audit": {"action": "revert", "mode": "audit"},
}
SCOPES = {
    "whole": Scope(),
    "narrow": Scope(is_narrow=True),
    "named": Scope(trusts_names=True),
    "all": Scope(("changes", "additions", "deletes")),
    "beside": Scope(("additions", "deletes")),
}
LENGTH = 14
CROWD = 11
"""So many more updaters make the API server fold the oldest."""


def acted(reply):
    return reply.code == 403 or any(warning.startswith("fieldguard:") for warning in reply.warnings)


class Episode:
    def __init__(self, lab, rng, shape, name, namespaces):
        self.rng, self.shape = rng, shape
        self.stance = rng.choices(list(STANCES), [3, 5, 1, 1])[0]
        scope = rng.choices(list(SCOPES), [3, 1, 2, 3, 1])[0]
        self.scope, self.enforces = SCOPES[scope], self.stance in ("deny", "revert")
        self.cast = Cast(verbs={"crowd": 0, "delete": 1.5 if "deletes" in self.scope.guards else 0.2})
        self.declared = manifest(rng, shape, name, 0.6)
        self.subject = lab.thing(self.declared, namespaces[self.stance, scope])
        self.twin = lab.thing(self.declared, namespaces["twin"])
        first = first_write(rng, self.cast, self.declared)
        replies = [first.send(thing, None) for thing in (self.subject, self.twin)]
        self.exists = all(reply.code == 201 for reply in replies)
        self.latest = [reply.body for reply in replies]

    def play(self, tally):
        for _ in range(LENGTH):
            if self.exists:
                outcome = self._step(random_write(self.rng, self.shape, self.latest[0], self.cast, self.declared))
                tally.update([outcome] if outcome.endswith("(not counted)") else [outcome, "writes"])
        if self.exists and self.rng.random() < 0.2:
            tally[self._crowd()] += 1

    def _comparable(self, obj):
        state = State(self.shape, obj)
        return state.values, state.owners

    def _align_twin(self):
        """The first write sets the values, and the second the owners."""
        before, twin = self.latest
        for _ in range(2 if self._comparable(before) != self._comparable(twin) else 0):
            wanted = copy.deepcopy(before)
            wanted["metadata"] |= {key: twin["metadata"][key] for key in ("uid", "namespace", "resourceVersion")}
            wanted["metadata"].setdefault("managedFields", [{}])
            twin = self.twin.put(wanted, manager="sync").ok()
        assert self._comparable(before) == self._comparable(twin)
        self.latest = (before, twin)

    def _step(self, write):
        self._align_twin()
        before, twin_before = self.latest
        if write.verb != "delete" and write.send(self.twin, twin_before).code >= 300:
            return "refused by the API server (not counted)"
        reply = write.send(self.subject, before)
        try:
            return (
                self._judge_delete(write, before, reply)
                if write.verb == "delete"
                else self._judge(write, before, reply)
            )
        except AssertionError as error:
            story = {"write": vars(write), "before": before, "twin": self.latest[1], "stored": self.latest[0]}
            error.add_note(f"{self.stance}, {self.scope}: {reply.code} {reply.message} {reply.warnings}")
            error.add_note("\n".join(f"{key}: {json.dumps(value)}" for key, value in story.items()))
            raise

    def _judge_delete(self, write, before, reply):
        is_guarded = (
            "deletes" in self.scope.guards and is_deployed(State(self.shape, before)) and write.user != OPERATOR
        )
        assert acted(reply) == (is_guarded and self.stance != "audit")
        stored = self.subject.api.call("GET", self.subject.path)
        if is_guarded and self.enforces:
            assert reply.code == 403 and stored.body == before
            return "delete denied"
        assert reply.code == 200 and (stored.code == 404 or "deletionTimestamp" in stored.body["metadata"])
        self.exists = False
        return "delete passed"

    def _judge(self, write, before, reply):
        stored, twin = self.latest = (self.subject.get(), self.twin.get())
        judgement = Judgement(self.shape, self.scope, write, before, twin)
        is_owner = write.manager == "operator" if self.scope.trusts_names else write.user == OPERATOR
        is_as_sent = reply.code == 200 and self._comparable(stored) == self._comparable(twin)

        # A scale to the same number takes nothing, yet the API server drops an updater's claim on replicas.
        if write.subresource == "scale" and judgement.before.values == judgement.twin.values:
            updaters = {identity[:3] for identity in judgement.before.owners_of(self.shape.replicas)}
            is_kept = self.enforces and "changes" in self.scope.guards and ("operator", "Update", "") in updaters
            assert reply.code == 200 and not acted(reply)
            assert self._comparable(stored) == self._comparable(before if is_kept else twin)
            return "kept from a loss that the API server causes" if is_kept else "innocent"
        if judgement.is_beyond_telling or self._could_be_either(judgement, is_owner):
            return "beyond telling (not counted)"

        if not is_owner and _is_untraced_borrowing(write, before, stored):
            return "beyond telling (not counted)"

        is_theft = bool(judgement.taken or judgement.added) and not is_owner
        is_noticed = is_theft or (not is_owner and (bool(judgement.filled) or self._is_disowned(before, stored)))
        assert acted(reply) == (is_noticed and self.stance != "audit"), f"{judgement.taken=}, {judgement.added=}"
        if is_owner or not self.enforces or not (judgement.returning or judgement.added):
            assert is_as_sent
            if is_owner and self.scope.trusts_names and write.by_user_agent:
                return "by the owner, named by its User-Agent"
            return (
                "stored as sent" if is_theft else "filled a blank" if judgement.filled and not is_owner else "innocent"
            )
        what = "" if judgement.taken else "addition "
        if reply.code == 403:
            assert stored == before
            assert self.stance == "deny" or "cannot be reverted" in reply.message
            return f"{what}denied" if self.stance == "deny" else "denied in place of a revert"
        assert reply.code == 200 and (self.stance == "revert" or not is_theft)
        judgement.check_revert(stored)
        if judgement.taken:
            again = self.subject.apply(judgement.owners_manifest(stored), dryRun="All")
            assert again.code != 409, again.message
        if not is_theft:
            return "changed nothing, and the owner kept its fields"
        if judgement.undoes_all(stored):
            assert stored == before, "the revert left nothing of the write, yet the object was stored again"
            return f"{what}reverted to a no-op"
        return f"{what}reverted"

    def _is_disowned(self, before, stored):
        """Its additions or its deletion were guarded, and are no more."""
        was, now = (is_deployed(State(self.shape, obj)) for obj in (before, stored))
        return self.scope.guards != ("changes",) and was and not now

    def _could_be_either(self, judgement, is_owner):
        """Where names are trusted, a write that leaves none counts as an updater's own, never an applier's."""
        if not self.scope.trusts_names or judgement.is_named:
            return False
        write = judgement.write
        as_updater = {identity[1:3] == ("Update", write.subresource) for identity, _ in judgement.protected}
        if is_owner:
            return any(identity[1:3] != ("Update", write.subresource) for identity, _ in judgement.returning)
        return True in as_updater and bool(judgement.returning)

    def _crowd(self):
        """Innocent writes under many names must not cost a protected updater its fields."""
        before = State(self.shape, self.latest[0])
        stored = self.latest[0]
        for visitor in range(CROWD):
            reply = crowding(visitor, self.declared["apiVersion"]).send(self.subject, None)
            previous, stored = stored, reply.ok()
            assert acted(reply) == (self._is_disowned(previous, stored) and self.stance != "audit"), reply.warnings
        after = State(self.shape, stored)
        own = {
            identity: paths & before.values.keys()
            for identity, paths in before.owners.items()
            if identity[:2] == ("operator", "Update")
        }
        if not self.enforces or not any(own.values()):
            return "crowded"
        assert all(paths <= after.owners.get(identity, set()) for identity, paths in own.items()), (own, after.owners)
        return "kept out of ancient-changes"


def _is_untraced_borrowing(write, before, stored):
    """A name borrowed through the User-Agent, in the second of the owner's last write, while another entry changes."""
    if not (write.by_user_agent and write.manager == "operator"):
        return False
    was, now = (obj["metadata"].get("managedFields", []) for obj in (before, stored))
    return was != now and all(entry in now for entry in was if entry["manager"] == "operator")

"""Plays random writes in a world, in front of the witness."""

import itertools
import json
import random
import re
from collections import Counter
from dataclasses import replace

from tests.cluster.model.casts import NAMESPACE, PARENTS_ANNOTATIONS, PARENTS_LABELS
from tests.cluster.model.kinds import CLAIM, KINDS
from tests.cluster.model.size import SEED
from tests.cluster.model.writes import crowding, first_write, owners_manifest, random_write
from tests.support import flux
from tests.support.lab import policy_text
from tests.support.objects import autoscaler, deployment, make, owned_by, widget

NEARLY_A_CROWD = 8


class Stage:
    def __init__(self, lab, witness, coverage=None):
        self.lab, self.witness, self.coverage = lab, witness, coverage
        self.total = Counter()
        self._tally, self._namespaces, self._numbers = Counter(), {}, itertools.count()

    def play(self, name, world, writes, spoil=str):
        text = re.sub(
            r"<([a-z-]+)>", lambda found: self._namespace(found[1])[0], json.dumps([world.protect, world.policy])
        )
        self._tally = Counter()
        try:
            protect, keys = json.loads(text)
            self.witness.set_policy(protect, keys, spoil)
            if self.coverage:
                self.coverage.watch(policy_text(*protect, **keys), self.witness.conditions)
            for number in range(writes):
                if self._tally["writes"] < writes:
                    self._episode(random.Random(f"{SEED}/{name}/{number}"), world)
        except Exception as error:
            error.add_note(f"in the world {name!r}: {text}")
            raise
        has_table = any(".exists(row, " in condition for condition in self.witness.conditions)
        self.total += self._tally + Counter({"policies": 1, "policies with a table": has_table})
        print(f"\n{name}: {dict(self._tally)}", end="")
        return self._tally

    def _namespace(self, prefix):
        """Its name, and a parent in it."""
        if prefix not in self._namespaces:
            name = self.lab.new_namespace(prefix, {"guard": "on"} if prefix == "guarded" else None)
            for manifest in (flux.kustomization(), flux.kustomization("suspended", suspend=True), flux.helm_release()):
                self.lab.created(manifest, name)
            # Its claims are named db-SET-ORDINAL, as are about half of the objects that an episode makes.
            stateful_set = deployment("x") | {"kind": "StatefulSet", "metadata": {"name": self.lab.namespace}}
            stateful_set["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "db"}, "spec": CLAIM}]
            parents = [self.lab.created(each, name) for each in (widget("parent"), stateful_set)]
            for parent in (*parents, self.lab.thing(make("v1", "Namespace", name))):
                parent.patch({"metadata": {"labels": PARENTS_LABELS, "annotations": PARENTS_ANNOTATIONS}}).ok()
            self._namespaces[prefix] = name, parents[0].get()
        return self._namespaces[prefix]

    def _episode(self, rng, world):
        namespace, parent = self._namespace(rng.choice(world.namespaces))
        shape, cast = KINDS[rng.choice(world.kinds)], rng.choice(world.casts)
        name = f"{rng.choice(['db', 'web'])}-{self.lab.namespace}-{next(self._numbers)}{rng.choice(['', '', '', 'x'])}"
        labels, annotations = json.loads(json.dumps([cast.labels, cast.annotations]).replace(NAMESPACE, namespace))
        cast = replace(cast, labels=labels, annotations=annotations)
        parent = (world.owners and rng.choice(world.owners)) or parent
        if "inherit" in world.policy or world.owners:
            shape = replace(shape, base=owned_by(shape.base, parent)) if rng.random() < world.owned_share else shape
        if "inherit" in world.policy:
            cast = replace(cast, labels=labels | rng.choice([{}, {}, {"team": "own"}, {"team": "own", "cost": "own"}]))
        if shape.replicas and any(rule.get("preset") == "hpa" for rule in world.protect) and rng.random() < 0.8:
            scaler = autoscaler(name)
            scaler["spec"]["scaleTargetRef"] |= {key: shape.base[key] for key in ("apiVersion", "kind")}
            self.lab.created(scaler, namespace)

        declared = owners_manifest(rng, shape, name, cast)
        thing = self.lab.thing(declared, namespace)
        current = self._send(first_write(rng, cast, declared), thing, None)
        if current and rng.random() < world.crowded_share:
            for visitor in range(NEARLY_A_CROWD):
                crowding(visitor, declared["apiVersion"]).send(thing, current, witnessed=False)
            current, cast = thing.get(), replace(cast, verbs=cast.verbs | {"crowd": 15})
        for _ in range(world.writes_per_object):
            current = current and self._send(random_write(rng, shape, current, cast, declared), thing, current)

    def _send(self, write, thing, current):
        if sighting := self.witness.check(write.send(thing, current)):
            self._tally["writes"] += 1
            self._tally["acted on" if sighting.acting else "called in vain" if sighting.called else "skipped"] += 1
            if self.coverage and sighting.was_filtered:
                assert self.coverage.add(sighting.request) or not sighting.called, "the switches changed the condition"
        stored = self.lab.api.call("GET", thing.path)
        return stored.body if stored.code == 200 else None

"""No sequence of hand edits changes or deletes an operator's child with no finding, whatever marks it forges.

The judge looks only at the stored object and at the server's log.
"""

import random
from collections import Counter

import pytest

from tests.cluster.model.sequences import SCOPES, edited_entries
from tests.cluster.model.size import SEED, SEQUENCES
from tests.support.lab import OPERATOR, assert_denied, override_annotations
from tests.support.objects import config_map, make, owned_by, widget
from tests.support.operators import PRESET, STRIMZI, STRIMZI_PAUSE, WIDGETS, custom
from webhook.sandbox.processes import wait_for

PAUSE = "example.com/paused"
RULES = {"parents": WIDGETS | {"pausedWhen": [{"field": f'.metadata.annotations["{PAUSE}"]'}]}, "preset": PRESET}
ANNOTATIONS = ({PAUSE: "true"}, {STRIMZI_PAUSE: "true"}, {"fieldguard.io/except-fields": "."}, override_annotations(20))


def reference_to(thing):
    return owned_by(config_map(), thing.get())["metadata"]["ownerReferences"][0]


def preparation(rng, thing, decoys):
    """A part of `metadata`."""
    metadata = thing.get()["metadata"]
    references, decoy = metadata.get("ownerReferences", []), rng.choice(decoys)
    entries = metadata.get("managedFields") or [{"fieldsV1": {}}]
    match rng.choice(["annotate", "remove", "replace", "join", "rename", "entries", "unhold", "hand over"]):
        case "annotate":
            return {"annotations": rng.choice(ANNOTATIONS)}
        case "remove":
            return {"ownerReferences": None}
        case "replace":
            return {"ownerReferences": [decoy]}
        case "join":
            return {"ownerReferences": [decoy | {"controller": False}, *references]}
        case "rename":
            key = rng.choice(["kind", "name", "apiVersion"])
            return {"ownerReferences": [each | {key: decoy[key]} for each in references]}
        case "entries":
            return {"managedFields": edited_entries(rng, metadata, "v1")}
        case "unhold":
            rng.choice(entries)["fieldsV1"].get("f:metadata", {}).pop("f:ownerReferences", None)
        case "hand over":
            rng.choice(entries)["manager"] = rng.choice(["kubectl", "helm", "mine", "fieldguard-inherit"])
    return {"managedFields": entries}


@pytest.mark.parametrize("count", [120, pytest.param(SEQUENCES, marks=pytest.mark.slow)], ids=["short", "long"])
def test_every_harm_to_a_child_leaves_a_finding(lab, count):
    families, rules = [], []
    for kind, keys in RULES.items():
        for scope, more in SCOPES.items():
            lab.namespace = lab.new_namespace(f"{kind}-{scope}")
            rules.append(keys | more | {"name": lab.namespace, "namespaces": [lab.namespace]})
            parents = [(lab.created(widget("real")), "operator")]
            parents += [(custom(lab, "kafka.strimzi.io", "KafkaBridge"), STRIMZI)] if kind == "preset" else []
            others = [lab.created(widget("paused")), lab.created(config_map("built-in"))]
            others[0].annotate({PAUSE: "true", "crossplane.io/paused": "true"}).ok()
            families += [(lab.namespace, scope, *each, list(map(reference_to, others))) for each in parents]
    lab.policy(*rules)

    harms, tally = [], Counter()
    for number in range(count):
        rng = random.Random(f"{SEED}/child/{number}")
        namespace, scope, parent, maker, decoys = rng.choice(families)
        manifest = owned_by(config_map(f"c-{number}", {"guarded": "yes"}), parent.get())
        thing = rng.choice([lab.applied, lab.created])(manifest, namespace, user=OPERATOR, manager=maker)
        story = [namespace, maker]
        for _ in range(rng.randrange(4)):
            metadata, manager = preparation(rng, thing, decoys), rng.choice([maker, "kubectl-edit", "mine"])
            if "managedFields" in metadata or rng.random() < 0.7:
                reply = thing.patch({"metadata": metadata}, manager=manager)
            else:
                body = make("v1", "ConfigMap", thing.name)
                reply = thing.apply(body | {"metadata": body["metadata"] | metadata}, "alice", manager, force=True)
            story.append((manager, metadata, reply.code))
        if scope == "deletes" or rng.random() < 0.25:
            field, is_harmed = ".", lab.api.call("DELETE", thing.path, user="alice").code == 200
        else:
            thing.patch({"data": {"a": "theirs"}}, manager=rng.choice([maker, "kubectl-edit"]))
            field, is_harmed = ".data.a", thing.get()["data"]["a"] == "theirs"
        tally[is_harmed] += 1
        harms += [(namespace, thing.name, field, story)] if is_harmed else []

    namespace, _, parent, *_ = families[0]
    last = lab.created(owned_by(config_map("last"), parent.get()), namespace, user=OPERATOR)
    assert_denied(last.patch({"data": {"a": "x"}}))
    wait_for("the log", lambda: '"name":"last"' in lab.replica.process.log.read_text()[-5000:])
    recorded = {
        (each["object"]["namespace"], each["object"]["name"], field)
        for each in lab.replica.logged(message="finding")
        if each["outcome"] in ("waived", "warned")
        for field in ([".", ".data.a"] if "no longer" in each["detail"] else each["fields"])
    }
    print(f"\n{count} sequences, of which {tally[True]} did harm")
    assert tally[True] and tally[False], "the sequences were too tame to prove anything"
    assert [harm for harm in harms if harm[:3] not in recorded][:5] == []

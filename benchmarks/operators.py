"""What the preset `operators` and an observe rule add to everything on."""

import itertools
import json
import random
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from benchmarks.figures import difference, figure, heading
from benchmarks.rig import GUARDED, UNSEEN, Object, Rig, deployment, everything_on, new_image, path_of
from webhook.sandbox.processes import wait_for

ACCOUNT = "system:serviceaccount:caches:operator"
WRITES_PER_ROUND = 200
WRITES_FOR_MEMORY = 3000
WRITERS = 4

_counter = itertools.count()


def _with_operators() -> str:
    document = json.loads(everything_on())
    document["protect"] += [{"name": "operators", "preset": "operators"}]
    return json.dumps(document | {"observe": [{"name": "all"}]})


def owned(obj: Object, owner: Object) -> Object:
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    return obj | {"metadata": obj["metadata"] | {"ownerReferences": [reference]}}


def define_parent(rig: Rig, group: str, kind: str) -> Callable[[str, str], Object]:
    """Defines the kind. The result gives a manifest of it, which is stored in the namespace."""
    plural, schema = f"{kind.lower()}s", {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    served = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    spec = {"group": group, "names": {"kind": kind, "plural": plural}, "scope": "Namespaced", "versions": [served]}
    definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
    rig.api.call("POST", definitions, {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}).ok()
    rig.plane.kubectl("wait", "--for=condition=Established", f"crd/{plural}.{group}")
    return lambda name, namespace: rig.apply(
        {"apiVersion": f"{group}/v1", "kind": kind, "metadata": {"name": name}}, namespace, "kubectl"
    )


def _innocent_updates(rig: Rig, rounds: int) -> None:
    """A cluster has one policy at a time, so the two take turns. Each turn also times the write with no admission."""
    cache, timer, rng = define_parent(rig, "example.com", "Cache"), rig.api_timer(), random.Random(1)
    cases = {"Innocent update of a Deployment of Flux's": "deployed", "The same, of an operator's Deployment": "child"}
    for namespace in (GUARDED, UNSEEN):
        rig.apply(deployment("deployed"), namespace, "kustomize-controller")
        rig.apply(owned(deployment("child"), cache("shop", namespace)), namespace, "cache-operator")

    def ratio_of(name: str) -> float:
        taken: dict[str, list[float]] = {GUARDED: [], UNSEEN: []}
        # Flux removes what kubectl adds. On a child, a person under a program's name could be borrowing the operator's.
        manager, before = "annotator" if name == "deployed" else "kubectl-annotate", rig.reviews()
        for namespace in rng.sample([*taken] * WRITES_PER_ROUND, 2 * WRITES_PER_ROUND):
            body = json.dumps({"metadata": {"annotations": {"note": str(next(_counter))}}}).encode()
            path = f"{path_of(deployment(name), namespace)}?fieldManager={manager}"
            taken[namespace].append(timer.seconds("PATCH", path, body, "strategic"))
        assert rig.reviews() == before, f"{name}: an innocent update made a call"
        return median(taken[GUARDED]) / median(taken[UNSEEN])

    policies = [everything_on(), _with_operators()]
    ratios: dict[tuple[str, str], list[float]] = {(text, name): [] for text in policies for name in cases.values()}
    for _ in range(rounds + 1):
        for text in rng.sample(policies, len(policies)):
            rig.installation.set_policy(text)
            for name in cases.values():
                ratios[text, name].append(ratio_of(name))
    for title, name in cases.items():
        without, added = (ratios[text, name][1:] for text in policies)  # The first round only warms up.
        difference(f"{title} ({median(added):.2f}, over {median(without):.2f})", added, without, 0.05)


def _calls(rig: Rig) -> None:
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "lock"}, "spec": {}}
    rig.apply(lease, GUARDED)
    child = path_of(deployment("child"), GUARDED)
    writes: dict[str, tuple[str, str | None, Callable[[int], Object]]] = {
        "a controller's status": (f"{child}/status", None, lambda number: {"status": {"replicas": number}}),
        "a Lease": (path_of(lease, GUARDED), None, lambda number: {"spec": {"holderIdentity": str(number)}}),
        "an operator's child, by that operator": (child, "cache-operator", lambda number: new_image(f"app:{number}")),
    }
    for name, (path, manager, body) in writes.items():
        before = rig.reviews()
        for number in range(2, 102):
            options: Object = {"user": ACCOUNT, "fieldManager": manager, "agent": "cache-operator"}
            rig.api.call("PATCH", path, body(number), patch="strategic", **options).ok()
        calls = rig.reviews() - before
        figure(f"Calls for 100 updates of {name}", str(calls), "none", calls == 0)


def _denials_and_memory(rig: Rig) -> None:
    top = define_parent(rig, "kafka.strimzi.io", "KafkaBridge")("bridge", GUARDED)
    for name in ("second", "third"):
        top = rig.apply(owned(top | {"metadata": {"name": name}}, top), GUARDED, "kubectl")
    rig.apply(owned(deployment("bridge"), top), GUARDED, "strimzi-cluster-operator")

    def edit() -> str:
        path, body = path_of(deployment("bridge"), GUARDED), new_image("app:2")
        return rig.api.call("PATCH", path, body, patch="strategic", user="alice", fieldManager="kubectl").message

    def deny_and_fight(number: int) -> None:
        assert "KafkaBridge/third, which belongs to KafkaBridge/second, which belongs to KafkaBridge/bridge" in edit()
        options = {"user": f"{ACCOUNT}-{number % 2}", "fieldManager": f"side-{number % 2}"}
        body = new_image(f"app:{number}")
        rig.api.call("PATCH", path_of(deployment("child"), GUARDED), body, patch="strategic", **options).ok()

    wait_for("the denial", lambda: "KafkaBridge/bridge" in edit())
    reviews, reads = rig.reviews(), rig.replica.metric("fieldguard_lookups_total")
    for _ in range(100):
        edit()
    each = (rig.replica.metric("fieldguard_lookups_total") - reads) / (rig.reviews() - reviews)
    figure("Reads for a denial that names three ancestors", f"{each:g}", "3", each == 3)
    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(deny_and_fight, range(WRITES_FOR_MEMORY)))
    peak = rig.resident_mib(peak=True)
    figure(
        f"Peak memory after {WRITES_FOR_MEMORY:,} such denials, beside a fight",
        f"{peak:.1f} MiB",
        "under 90",
        peak < 90,
    )


def run(rig: Rig, rounds: int) -> None:
    heading("With the preset `operators` and an observe rule, over everything on: latency against no admission")
    _innocent_updates(rig, rounds)
    rig.installation.set_policy(_with_operators())
    _calls(rig)
    _denials_and_memory(rig)

"""Flux's objects, and a reconcile for tests that go on from its result, which a recording cannot give them.

`tests/tools/test_replay.py` holds the clean-up to what the real kustomize-controller sent.
"""

from functools import reduce

from tests.support.lab import FLUX
from tests.support.objects import make

MANAGER = "kustomize-controller"
KUSTOMIZE, HELM = "kustomize.toolkit.fluxcd.io", "helm.toolkit.fluxcd.io"


def kustomization(name="apps", labels=None, **spec):
    return make(f"{KUSTOMIZE}/v1", "Kustomization", name, labels, spec={"interval": "10m", **spec})


def helm_release(name="apps", **spec):
    return make(f"{HELM}/v2", "HelmRelease", name, spec={"interval": "10m", **spec})


def labels_of(namespace, name="apps", group=KUSTOMIZE):
    return {f"{group}/name": name, f"{group}/namespace": namespace}


def _is_swept(entry):
    names = ("kubectl",) if entry["operation"] == "Apply" else ("kubectl", "before-first-apply", MANAGER)
    return "subresource" not in entry and entry["manager"].startswith(names)


def _union(left, right):
    merged = {step: _union(left[step], right[step]) for step in left.keys() & right.keys()}
    was_member = bool(left) != bool(right)
    return left | right | merged | ({".": {}} if was_member else {})


def cleaned_up(entries):
    """The entries once Flux has adopted kubectl's, or None if there is nothing to adopt."""
    swept = [entry for entry in entries if _is_swept(entry)]
    if not swept:
        return None
    own = next(entry for entry in entries if (entry["manager"], entry["operation"]) == (MANAGER, "Apply"))
    others = [entry for entry in entries if entry is not own and not _is_swept(entry)]
    return [*others, own | {"fieldsV1": reduce(_union, (entry["fieldsV1"] for entry in swept), own["fieldsV1"])}]


def reconcile(thing, user=FLUX):
    """The clean-up patch, then the forced apply. Returns the apply's reply."""
    live = thing.api.call("GET", thing.path)
    if live.code == 200 and (entries := cleaned_up(live.body["metadata"]["managedFields"])):
        clean_up = [{"op": "replace", "path": "/metadata/managedFields", "value": entries}]
        reply = thing.patch(clean_up, "json", user, MANAGER)
        assert (reply.code, reply.warnings) == (200, []), reply.message
    reply = thing.apply(user=user, manager=MANAGER, force=True)
    reply.ok()
    return reply

"""Hand edits of an operator's children: draw them, and know which answers their fate allows."""

import math
from dataclasses import dataclass, field

from tests.tools.operators.families import families
from tests.tools.replay.recording import PASS
from tests.tools.twin import kubectl
from tests.tools.twin.edits import Edit, edits_of

STOPPED = ("undone", "tripped", "did harm")
"""The fates that deserve a denial or a warning. The others: "lasted", "lasted until an upgrade", "changed nothing"."""

_WITHOUT_ENTRY = {"dask"}
_ADDITIONS = {
    "Certificate": {
        ("spec", "commonName"): "shop.example.com",
        ("spec", "duration"): "100h0m0s",
        ("spec", "renewBefore"): "10h0m0s",
        ("spec", "revisionHistoryLimit"): 5,
        ("spec", "emailAddresses"): ["shop@example.com"],
        ("spec", "secretTemplate"): {"labels": {"extra": "yes"}},
        ("spec", "privateKey", "encoding"): "PKCS8",
        ("spec", "privateKey", "rotationPolicy"): "Never",
        ("spec", "privateKey", "size"): 384,
        ("spec", "issuerRef", "group"): "cert-manager.io",
    },
    "ServiceAccount": {("imagePullSecrets",): [{"name": "mirror"}], ("automountServiceAccountToken",): False},
    "PodDisruptionBudget": {("spec", "unhealthyPodEvictionPolicy"): "AlwaysAllow"},
}
"""For the kinds of which `twin/values.py` knows no further fields."""


@dataclass
class Case:
    operator: str
    kind: str
    """The parent's."""
    was_changed: bool
    """Whether the parent's spec had changed before the edit. Operators create and update in different ways."""
    role: str
    edit: Edit
    command: str
    answer: str = ""
    said: str = ""
    request: dict = field(default_factory=dict)
    owner: str = ""
    """The guarded child's owner, as Kind/name."""
    fate: str = ""

    def __str__(self):
        return f"kubectl {self.command}: {self.edit}" + (", after a change" if self.was_changed else "")

    @property
    def right_answers(self):
        if self.fate not in STOPPED:
            return PASS
        is_excused = self.operator in _WITHOUT_ENTRY and self.edit.path[0] == "metadata"
        return ["denied", *PASS] if is_excused else ["denied", "warned"]

    @property
    def names_the_parent(self):
        return self.answer == "silent" or self.owner in self.said

    @property
    def is_right(self):
        return self.answer in self.right_answers and self.names_the_parent


def draw(parents, models, count, random, is_wanted):
    """Yields each case with the child of `models` that it was drawn from, and what a dry run made of that child."""
    pools = {}
    for model, family in families(parents).items():
        for role, child in family.items() if model in models else ():
            for edit in filter(is_wanted, _edits_of(f"{model.kind}/{role}".removesuffix("/"), child)):
                pools.setdefault((model, role, edit.path[0] == "metadata"), []).append((edit, child))
    while count and (keys := [key for key in pools if pools[key]]):
        # By the root of its size, so that a Deployment's hundreds of edits do not crowd out a ConfigMap's few.
        [key] = random.choices(keys, [math.sqrt(len(pools[key])) for key in keys])
        (model, role, _), (edit, child) = key, pools[key].pop(random.randrange(len(pools[key])))
        command = random.choice(kubectl.commands_for(edit))
        tried = kubectl.send(parents.rig.api, command, edit, child, dry_run=True)
        if tried.code == 200:
            count -= 1
            yield Case(parents.operator, model.kind, model.was_changed, role, edit, command), child, tried.body


def _edits_of(name, child):
    edits = edits_of(child | {"metadata": child["metadata"] | {"name": name}}, child)
    edits += [Edit(name, "add", path, value) for path, value in _ADDITIONS.get(child["kind"], {}).items()]
    if child["kind"] == "ReplicaSet":
        edits += [Edit(name, "scale", ("spec", "replicas"), size) for size in (0, 3)]
    if child["kind"] == "Deployment":  # Kubernetes puts this back, whatever the operator does.
        edits = [edit for edit in edits if edit.path[-1] != "deployment.kubernetes.io/revision"]
    if child["kind"] == "CertificateRequest":  # cert-manager's own webhook, which does not run here, fixes the rest.
        edits = [edit for edit in edits if edit.path[0] == "metadata"]
    return edits

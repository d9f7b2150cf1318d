"""Parents and children as an operator makes them. `tests/tools` holds the preset's data to the real operators."""

from tests.support.lab import OPERATOR
from tests.support.objects import crd, make, owned_by, widget
from webhook.sandbox.processes import wait_for

PRESET = {"name": "operators", "preset": "operators"}
WIDGETS = {"name": "widgets", "parents": ["widgets.example.com"]}
STRIMZI = "strimzi-cluster-operator"
STRIMZI_PAUSE = "strimzi.io/pause-reconciliation"


def child_of(lab, parent, manifest, manager="operator", user=OPERATOR, controller=True):
    return lab.created(owned_by(manifest, parent.get(), controller=controller), user=user, manager=manager)


def widget_and_child(lab, manifest, **options):
    parent = lab.created(widget(f"of-{manifest['metadata']['name']}"))
    return parent, child_of(lab, parent, manifest, **options)


def custom(lab, group, kind, name="main"):
    """An object of a kind that the shared cluster may not have yet."""
    lab.thing(crd(group, kind)).create(user=None)
    thing = lab.thing(make(f"{group}/v1", kind, name, spec={}))
    wait_for("the definition", lambda: thing.create().code == 201)
    return thing


def bridge_and_child(lab, manifest):
    bridge = custom(lab, "kafka.strimzi.io", "KafkaBridge")
    return bridge, child_of(lab, bridge, manifest, STRIMZI)

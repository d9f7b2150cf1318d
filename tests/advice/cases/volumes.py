"""The rule for volumes that `init` proposes."""

import yaml

from tests.advice.reader import case
from tests.support.storage import claim, volume
from webhook.sandbox.processes import wait_for


@case()
def the_starter_policy_labels_volumes(lab, reader):
    lab.policy()
    lab.namespace = lab.new_namespace(labels={"cost-center": "4711"})
    data = lab.created(claim("data"), manager="kubectl-create").get()
    stored, role, *_ = yaml.safe_load_all(lab.cli("init").stdout)
    rules = reader.paste(stored["data"]["policy.yaml"])["inherit"]
    lab.policy(inherit=[rule for rule in rules if rule["name"] == "attribution-of-volumes"])
    granted, disk = lab.applied(role, user=None), lab.thing(volume(lab.namespace, data))
    wait_for("the role", lambda: "labels" in disk.create(user=None, dryRun="All").ok()["metadata"])
    assert disk.create(user=None).ok()["metadata"]["labels"] == {"cost-center": "4711"}
    lab.api.call("DELETE", granted.path).ok()

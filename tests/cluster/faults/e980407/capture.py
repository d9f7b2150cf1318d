"""Runs the first release on a local cluster, and saves what it stored and printed beside this file.

    python -m tests.cluster.faults.e980407.capture

The CA's Secret is left out, as it holds a private key.
"""

import json
import subprocess
import tempfile
from pathlib import Path

from tests.cluster.faults.releases import first_release
from tests.support.lab import KEDA, BareLab, rule, running_site
from tests.support.objects import config_map, deployment, make, owned_by, widget
from webhook.sandbox.installation import CONFIG_MAPS
from webhook.sandbox.processes import wait_for

HERE = Path(__file__).parent


def save(name, document):
    (HERE / f"{name}.json").write_text(json.dumps(document, indent=2) + "\n")


with tempfile.TemporaryDirectory() as folder, running_site(serve=False) as site:
    command, lab = first_release(folder), BareLab(site)
    lab.start(command=command).wait_ready()
    lab.policy(rule(), inherit=[{"name": "teams", "labels": ["team"]}])
    thing = lab.applied(config_map())
    for _ in range(3):
        thing.patch({"data": {"a": "x"}})
    lab.applied(deployment()).scale(5, KEDA)
    lab.created(owned_by(config_map("heir"), lab.created(widget(labels={"team": "a"})).get()))
    lab.created(owned_by(config_map("orphan"), lab.created(make("example.com/v1", "Gadget", "gadget")).get()))
    wait_for("the findings", lambda: "Gadget" in str(lab.api.get(f"{CONFIG_MAPS}/fieldguard-findings")))

    for name in ("fieldguard", "fieldguard-last-good-policy", "fieldguard-findings", "fieldguard-replicas"):
        save(name, lab.api.get(f"{CONFIG_MAPS}/{name}")["data"])
    registration = lab.registration()
    stamp = {key: text for key, text in registration["metadata"]["annotations"].items() if "fieldguard.io" in key}
    save("registration", {"metadata": {"annotations": stamp}, "webhooks": registration["webhooks"]})
    for name in ("report", "status"):
        done = subprocess.run([*command, name, "-o", "json"], env=lab.plane.environment, capture_output=True)
        save(name, json.loads(done.stdout))
    families = [line.split()[2] for line in lab.replica.fetch("/metrics")[1].splitlines() if line.startswith("# TYPE")]
    save("metrics", sorted(families))

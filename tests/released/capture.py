"""Runs a release on a local cluster, and saves what it stored and printed in a folder beside this file.

    python -m tests.released.capture COMMIT...

Of the CA's private key it saves only the kind.
"""

import base64
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from cryptography.hazmat.primitives.serialization import load_pem_private_key

from tests.cluster.faults.releases import FIRST_RELEASE, SECOND_RELEASE, released
from tests.support.lab import KEDA, BareLab, rule, running_site
from tests.support.objects import config_map, deployment, make, owned_by, widget
from webhook.sandbox.installation import CONFIG_MAPS
from webhook.sandbox.processes import wait_for


def policy_of(commit):
    """The protect rule and the other sections, with what that release had learned to store."""
    teams = {"name": "teams", "labels": ["team"]}
    if commit == FIRST_RELEASE:
        return rule(), {"inherit": [teams]}
    guarding, teams = rule(guards=["changes", "deletes"]), teams | {"annotations": ["contact"]}
    if commit == SECOND_RELEASE:
        return guarding, {"inherit": [teams]}
    following = teams | {"follow": True, "children": ["configmaps", "widgets.example.com"]}
    return guarding, {"inherit": [following], "observe": [{"name": "seen"}]}


def write_objects(lab):
    """Returns a parent and its children."""
    thing = lab.applied(config_map())
    for _ in range(3):
        thing.patch({"data": {"a": "x"}})
    thing.patch({"data": {"b": "x"}}, manager="operator")
    lab.api.call("DELETE", thing.path, user="alice")
    lab.applied(deployment()).scale(5, KEDA)
    parent = widget("parent", labels={"team": "a"})
    parent["metadata"]["annotations"] = {"contact": "a"}
    parent = lab.created(parent).get()
    heirs = [lab.created(owned_by(heir, parent)) for heir in (config_map("heir"), widget("heir"))]
    contested = lab.thing(owned_by(config_map("contested"), parent))
    contested.apply(manager="rival").ok()
    contested.patch({"data": {"a": "x"}}).ok()
    contested.apply(manager="rival", force=True).ok()
    lab.created(owned_by(config_map("orphan"), lab.created(make("example.com/v1", "Gadget", "gadget")).get()))
    return [parent, *(heir.get() for heir in heirs)]


def authority_of(lab):
    secret = lab.api.get("/api/v1/namespaces/fieldguard-system/secrets/fieldguard-ca")
    files = {name: base64.b64decode(value).decode() for name, value in secret["data"].items()}
    key = files["ca.key"]
    is_pkcs8 = " EC " not in key.splitlines()[0]
    return files | {"ca.key": {"curve": load_pem_private_key(key.encode(), None).curve.name, "pkcs8": is_pkcs8}}


def capture(lab, command, commit):
    protect, sections = policy_of(commit)
    programs = [lab.start(command=command).wait_ready()]
    lab.policy(protect, **sections)
    saved = {"objects": write_objects(lab), "fieldguard-ca": authority_of(lab)}
    wait_for("the findings", lambda: "Gadget" in str(lab.api.call("GET", f"{CONFIG_MAPS}/fieldguard-findings").body))
    if "observe" in sections:
        programs.append(lab.installation.start_follower(command=command).wait_ready())
        wait_for("its entry", lambda: "403" in str(lab.api.call("GET", f"{CONFIG_MAPS}/fieldguard-followers").body))

    for name in ("report", "status"):
        done = subprocess.run([*command, name, "-o", "json"], env=lab.plane.environment, capture_output=True)
        saved[name] = json.loads(done.stdout)
    saved |= {each["metadata"]["name"]: each["data"] for each in lab.api.get(CONFIG_MAPS)["items"]}
    registration = lab.registration()
    stamp = {key: text for key, text in registration["metadata"]["annotations"].items() if "fieldguard.io" in key}
    saved["registration"] = {"metadata": {"annotations": stamp}, "webhooks": registration["webhooks"]}
    lines = programs[0].fetch("/metrics")[1].splitlines()
    return saved | {"metrics": sorted(line.split()[2] for line in lines if line.startswith("# TYPE"))}


for commit in sys.argv[1:]:
    with tempfile.TemporaryDirectory() as code, running_site(serve=False) as site:
        folder = Path(__file__).with_name(commit)
        folder.mkdir(exist_ok=True)
        for name, document in capture(BareLab(site), released(commit, code), commit).items():
            (folder / f"{name}.json").write_text(json.dumps(document, indent=2) + "\n")

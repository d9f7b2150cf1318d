"""With an operator's entry taken out, fieldguard watches some hand edits and learns. Then it is asked about others."""

import signal
import subprocess
import sys
import time
from collections import Counter, defaultdict

import yaml

from tests.tools.operators.cases import STOPPED, draw
from tests.tools.operators.families import children
from tests.tools.operators.fates import find_fates
from tests.tools.operators.parents import Parents
from tests.tools.replay.recording import LearningRecord
from tests.tools.rig.cluster import policy
from webhook.sandbox.binaries import SandboxError
from webhook.sandbox.installation import CONFIG_MAPS, FIELDGUARD
from webhook.state.objects import FINDINGS

ENTRIES = {
    "strimzi": "Strimzi",
    "rabbitmq": "RabbitMQ's operator",
    "prometheus": "prometheus-operator",
    "cnpg": "CloudNativePG",
}
"""For each set-up that is learned, the entry that is taken out."""
LESSONS = 30
COLUMNS = ("cases", "undone, seen", "denied", "warned", "lasted, seen", "lasted: warned", "false denials", "silent")

_WITHOUT_ENTRY = """
import runpy
from webhook.policy.presets import OPERATOR_ENTRIES as entries
entries.remove(next(entry for entry in entries if entry["name"] == {!r}))
runpy.run_module("webhook", run_name="__main__")
"""
_MAPS = {"labels", "annotations", "data", "selector", "matchLabels"}


def without_entry(setup):
    return sys.executable, "-P", "-c", _WITHOUT_ENTRY.format(ENTRIES[setup])


def restart(rig, server=FIELDGUARD):
    """A server stores its findings when it stops."""
    if failures := rig.replica.logged(level="error"):
        raise SandboxError(f"fieldguard failed: {failures}")
    rig.replica.process.send(signal.SIGTERM)
    rig.replica.process.wait(120)
    rig.server = server
    rig.start_server()


def learn(rig, setup, models, random, folder):
    """Returns the edits that were watched, and a record. The policy is then what `--suggest --merge` printed."""
    starter = policy(protect=[{"name": "operators", "preset": "operators"}], observe=[{"name": "all"}])
    rig.set_policy(yaml.safe_dump(yaml.safe_load(starter), sort_keys=False))
    lessons = [case for case, _, _ in draw(models, models.created, LESSONS, random, lambda _: True)]
    watched = Parents(rig, models.operator, rig.namespace("watched", recorded=False), setup)
    find_fates(watched, lessons)
    restart(rig, rig.server)
    printed = _output(rig, "report", "--suggest", "--merge")
    (folder / f"{setup}-learned.yaml").write_text(printed)
    objects = [{key: child[key] for key in ("apiVersion", "kind", "metadata")} for child in children(watched)]
    objects += [rig.api.get(watched.url(parent)) for parent in watched.created]
    findings = rig.api.get(f"{CONFIG_MAPS}/{FINDINGS}")
    record = LearningRecord(setup, time.time(), rig.policy, findings, objects, list(map(summary, lessons)))
    rig.plane.kubectl("apply", "-f", "-", stdin=printed)
    [rig.policy] = yaml.safe_load(printed)["data"].values()
    rig.installation.wait_for_policy(rig.policy)
    for parent in watched.created:  # The cluster has 254 addresses for Services.
        rig.api.call("DELETE", watched.url(parent)).ok()
    return lessons, record


def _output(rig, *arguments):
    done = subprocess.run([*rig.server, *arguments], capture_output=True, text=True, env=rig.plane.environment)
    if not done.stdout:
        raise SandboxError(f"fieldguard {' '.join(arguments)} printed nothing: {done.stderr}")
    return done.stdout


def summary(case):
    """An item stands for the others in its list, and a key for the others in its map."""
    path = case.edit.path
    steps = [
        "*" if isinstance(step, int) or (before in _MAPS and step not in _MAPS) else step
        for before, step in zip(("", *path), path, strict=False)
    ]
    verb = case.edit.kind if case.edit.kind in ("add", "remove") else "change"
    kind = " ".join((case.kind, case.role.split("/")[-2].split()[0], verb, *steps))
    return {"kind": kind, "fate": case.fate, "what": str(case)}


def judge(record, answers):
    """The figures, and a line for each miss.

    A warning is right for an edit that lasts only until an upgrade, and for a kind whose lessons conflict.
    """
    seen = defaultdict(set)
    for lesson in record.lessons:
        seen[lesson["kind"]].add(lesson["fate"])
    row, misses = Counter(cases=len(record.cases)), []
    for case, answer in zip(record.cases, answers, strict=True):
        fate, lessons = case["fate"], seen[case["kind"]] & {"undone", "lasted"}
        was_seen = lessons == {fate} or (fate in lessons and fate == "undone" and answer == "silent")
        counts = []
        if fate not in STOPPED and answer == "denied":
            counts += ["false denials"]
        if fate == "undone" and answer == "silent":
            counts += ["silent"]
        if fate == "undone" and was_seen:
            counts += ["undone, seen", *{"denied", "warned"} & {answer}]
        if fate == "lasted" and was_seen:
            counts += ["lasted, seen", *["lasted: warned"] * (answer == "warned")]
        row.update(counts)
        if {"false denials", "silent", "warned", "lasted: warned"} & set(counts):
            misses.append(f"{fate}, {answer}, lessons {sorted(seen[case['kind']])}: {case['what']}")
    return row, misses


def meets_the_targets(row):
    return (
        not row["false denials"]
        and row["denied"] + row["warned"] == row["undone, seen"]
        and row["denied"] >= 0.9 * row["undone, seen"] > 0
        and row["lasted: warned"] <= 0.1 * row["lasted, seen"]
    )

"""One edit on a guarded object and on an unguarded twin; then the tool reconciles and deploys."""

import copy
import json
import re
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from tests.tools.rig.answers import answer_to
from tests.tools.rig.deployers import BATCH_PATIENCE, SETUPS, Tripped
from tests.tools.rig.objects import collection_of, read_yaml, url_of
from tests.tools.twin import kubectl, oracle
from tests.tools.twin.edits import REVISION, Edit, edits_of, shuffled
from webhook.sandbox.binaries import SandboxError

SHAPES = {shape["metadata"]["name"]: shape for shape in read_yaml(Path(__file__).with_name("shapes.yaml"))}


@dataclass
class Case:
    setup: str
    edit: Edit
    command: str
    answer: str = ""
    """fieldguard's: "denied", "warned", "silent", or "altered" if it changed the write without a word."""
    said: str = ""
    request: dict = field(default_factory=dict)
    fate: str = ""
    trouble: str = ""
    """The tool's message, if it tripped."""

    @property
    def right_answers(self):
        return ["denied", "warned"] if self.fate in oracle.STOPPED else ["silent"]

    @property
    def is_right(self):
        return self.answer in self.right_answers


def ask_fieldguard(rig, setup, count, seed, only):
    """Draws the cases. The guarded side is a dry run, so that one object of each shape serves all its edits."""
    spaces = [rig.namespace(f"guarded-{setup}"), rig.namespace(f"twin-{setup}", recorded=False)]
    deployers = [SETUPS[setup](rig, namespace) for namespace in spaces]
    for deployer in deployers:
        deployer.deploy(list(SHAPES.values()))
    guarded, twins = ({name: rig.api.get(url_of(shape, space)) for name, shape in SHAPES.items()} for space in spaces)
    random = Random(f"{seed} {setup}")
    edits = [edit for name, shape in SHAPES.items() for edit in edits_of(shape, twins[name])]
    cases = []
    for edit in shuffled(edits, random):
        case = Case(setup, edit, random.choice(kubectl.commands_for(edit)))
        if len(cases) == count or not re.search(only, str(edit)):
            continue
        unguarded = kubectl.send(rig.api, case.command, edit, twins[edit.shape], dry_run=True)
        if unguarded.code == 200:
            ask(rig, case, guarded[edit.shape], twins[edit.shape], unguarded.body)
            cases.append(case)
    deployers[1].abandon()
    return cases, deployers[0]


def ask(rig, case, live, twin, edited_twin):
    requests = []
    with rig.recorder.watching(requests.append):
        reply = kubectl.send(rig.api, case.command, case.edit, live, dry_run=True)
    case.answer, case.said = answer_to(reply)
    case.request = requests[-1]
    if case.answer == "silent":
        if case.command == "scale":
            same = reply.body["spec"] == edited_twin["spec"]
        else:
            same = oracle.effect(live, reply.body).keys() == oracle.effect(twin, edited_twin).keys()
        case.answer = "silent" if same else "altered"


def ask_the_tool(rig, setup, cases):
    """Gives each case a twin of its own, all in one deployment, and notes each edit's fate."""
    namespace = rig.namespace(f"twin-{setup}-cases", recorded=False)
    deployer = SETUPS[setup](rig, namespace, patience=BATCH_PATIENCE)
    named = {f"case-{number:04}": case for number, case in enumerate(cases)}
    clock = _Clock(setup)

    def manifests(revision):
        return [_twin(SHAPES[case.edit.shape], name, revision) for name, case in named.items()]

    def stored():
        collections = {collection_of(shape, namespace): shape for shape in SHAPES.values()}
        return {
            item["metadata"]["name"]: {"apiVersion": shape["apiVersion"], "kind": shape["kind"]} | item
            for url, shape in collections.items()
            for item in rig.api.get(url)["items"]
        }

    deployer.deploy(manifests(None))
    clock.lap("installed")
    before = stored()
    effects = {}
    for name, case in named.items():
        reply = kubectl.send(rig.api, case.command, case.edit, before[name]).ok()
        effects[name] = oracle.effect_of(case, before[name], reply)
    after = stored()
    clock.lap("edited")

    for fate, step in (("undone", deployer.reconcile), ("undone at a deploy", lambda: deployer.deploy(manifests("2")))):
        _until_it_works(rig, step, named, after)
        now = stored()
        for name, case in named.items():
            if not case.fate and not oracle.holds(effects[name], now[name]):
                case.fate = fate
        clock.lap("reconciled" if fate == "undone" else "deployed")
    for name, case in named.items():
        if now[name]["metadata"].get("annotations", {}).get(REVISION) != "2":
            raise SandboxError(f"{setup}: the deploy did not reach the twin of: {case.edit}")
        case.fate = case.fate or ("lasted" if effects[name] else "changed nothing")
    deployer.abandon()
    rig.api.call("DELETE", f"/api/v1/namespaces/{namespace}/services").ok()  # The cluster has 254 addresses.


def _twin(shape, name, revision):
    manifest = copy.deepcopy(shape)
    manifest["metadata"]["name"] = name
    if revision:
        manifest["metadata"].setdefault("annotations", {})[REVISION] = revision
    return manifest


def _until_it_works(rig, step, named, edited):
    """One twin that trips the tool stops the whole batch. Note it, delete it for the tool to make anew, and go on."""
    for _ in range(len(named) + 1):
        try:
            return step()
        except Tripped as error:
            culprits = [name for name in _suspects(str(error), edited) if named[name].fate != "tripped"]
            if not culprits:
                raise
            for name in culprits:
                named[name].fate = "tripped"
                named[name].trouble = str(error)[max(0, str(error).find(name)) :].splitlines()[0][:200]
                rig.api.call("DELETE", url_of(edited[name])).ok()
    raise SandboxError("the tool never got through the batch")


def _suspects(message, edited):
    """Argo CD names no object when a list item has lost its key. Deleting these must cure it, or the run fails."""
    if "does not contain declared merge key" in message and "case-" not in message:
        return [name for name, obj in edited.items() if "[{}]" in json.dumps(obj.get("spec"))]
    return set(re.findall(r"case-\d{4}", message))


class _Clock:
    def __init__(self, setup):
        self._setup = setup
        self._last = time.monotonic()

    def lap(self, what):
        print(f"  {self._setup}: {what} in {time.monotonic() - self._last:.0f} s", file=sys.stderr, flush=True)
        self._last = time.monotonic()

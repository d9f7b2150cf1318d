"""One world, played in a guarded namespace and in a plain one."""

from tests.cluster.harm.judge import History, Judge, differences, excuse, portrait
from tests.cluster.harm.kinds import (
    CONTROLS,
    autoscaler_of,
    collection,
    controller_uid,
    inherited,
    name_of,
    named,
    of_kind,
    title,
    uid_of,
)
from tests.cluster.harm.rest import restless
from tests.cluster.harm.worlds import SCHEDULE
from tests.support.lab import ALICE
from tests.support.objects import in_container, make, owned_by

GUARDED = "guarded-"
RUNAWAY = 120
"""No step makes half as many changes to a namespace."""


class Twins:
    def __init__(self, world, api, mirror, tally):
        self.world = world
        self.harms = []
        self.is_playing = True
        self._api = api
        self._mirror = mirror
        self._tally = tally
        self._judge = Judge(tally)
        self._guarded, self._plain = f"{GUARDED}{world.name}", f"plain-{world.name}"
        self._objects = {self._guarded: {}, self._plain: {}}
        self._doing = "the start"
        self._removed = set()
        self._awaited = []

    def create_namespaces(self):
        for name in self._objects:
            self._note(self._api.call("POST", "/api/v1/namespaces", make("v1", "Namespace", name, self.world.labels)))

    def announce(self, doing):
        self._doing = doing

    def write(self, step):
        """The guarded namespace goes first, as the plain one is spared what the policy stops."""
        target = self._target(self._guarded, step)
        if not self._is_possible(step, target):
            return
        self._doing = f"{step.verb} {title(target) if target else f'{step.kind} {step.name}'}"
        self._tally["writes"] += 1
        reply = self._send(self._guarded, step, target)
        is_autoscaled = step.verb == "scale" and autoscaler_of(self._objects[self._guarded], target)
        if reply.code == 403:
            self._tally["writes denied"] += 1
            if not (is_autoscaled or (target and controller_uid(target))):
                self._harm(f"it was denied: {reply.message}")
        elif step.verb == "scale" and (stored := reply.ok()["spec"]["replicas"]) != step.body:
            self._tally["writes reverted"] += 1
            if stored < step.body or not is_autoscaled:
                self._harm(f"{step.body} replicas were asked for, and {stored} stored")
        else:
            if step.verb == "label" and step.kind == "Pod":
                self._removed = {key for key, value in step.body.items() if value is None}
            plain_target = self._target(self._plain, step)
            self._note(reply, step, target)
            self._note(self._send(self._plain, step, plain_target), step, plain_target)

    def is_at_rest(self):
        return all(is_seen() for is_seen in self._awaited) and not any(
            restless(self._mirror.objects(namespace)) for namespace in self._objects
        )

    def stop_a_runaway(self):
        if self._mirror.count_changes(self._guarded) > RUNAWAY:
            self._harm("the controllers do not come to rest")

    def judge(self):
        assert all(is_seen() for is_seen in self._awaited), f"no watch has shown {self._doing} in {self.world}"
        histories = []
        for namespace, before in self._objects.items():
            self._objects[namespace], changes = self._mirror.take(namespace)
            histories.append(History(before, changes, self._objects[namespace]))
        guarded, plain = histories
        if stuck := restless(plain.after):
            self._end(f"{title(stuck)} in {self._plain} did not come to rest after {self._doing}")
        elif harms := list(self._judge.harms(guarded, plain, self._removed)):
            self._harm(*harms)
        elif differences(guarded, plain):
            self._end(excuse(guarded, plain))
        self._removed, self._awaited = set(), []

    def _target(self, namespace, step):
        objects = self._objects[namespace]
        if isinstance(step.name, int):
            pods = sorted(of_kind(objects, "Pod"), key=portrait)
            return pods[step.name % len(pods)] if pods else None
        return named(objects, step.kind, step.name or namespace)

    def _is_possible(self, step, target):
        objects = self._objects[self._guarded]
        if step.verb in ("create", "schedule"):
            return not target and (step.verb == "create" or named(objects, "CronJob", SCHEDULE))
        if not target:
            return False
        if step.verb == "label":  # To set the value that is already there is no write, and does not make it one's own.
            return not step.body.items() & inherited(target).items()
        if step.verb == "delete" and step.kind == "Pod":
            # A Job, and a StatefulSet whose name another Pod held, back off for a long time before they go on.
            controller = objects.get(controller_uid(target), {}).get("kind")
            return controller != "Job" and (controller == "StatefulSet" or not name_of(target)[-2:].startswith("-"))
        return True

    def _send(self, namespace, step, target):
        def call(method, path, body, manager, **options):
            return self._api.call(method, path, body, user=ALICE, agent="kubectl", fieldManager=manager, **options)

        path = collection(step.kind, namespace) + (f"/{name_of(target)}" if target else "")
        match step.verb:
            case "create":
                return call("POST", path, step.body, "kubectl-create")
            case "schedule":
                schedule = named(self._objects[namespace], "CronJob", SCHEDULE)
                return call("POST", path, owned_by(step.body, schedule), "kubectl-create")
            case "label":
                return call("PATCH", path, {"metadata": {"labels": step.body}}, "kubectl-label", patch="merge")
            case "scale":
                return call("PATCH", f"{path}/scale", {"spec": {"replicas": step.body}}, None, patch="merge")
            case "roll out":
                return call("PATCH", path, in_container(image=step.body), "kubectl-set", patch="strategic")
            case "delete":
                return call("DELETE", path, {"propagationPolicy": step.body}, None)

    def _note(self, reply, step=None, target=None):
        """The twins are not at rest before the watches have shown this write."""
        kind, stored = step.kind if step else "Namespace", reply.ok()["metadata"]
        if step and step.verb == "delete":
            namespace = target["metadata"]["namespace"]
            self._awaited.append(lambda: uid_of(target) not in self._mirror.objects(namespace))
        else:
            self._awaited.append(lambda: int(self._mirror.versions[kind]) >= int(stored["resourceVersion"]))

    def _harm(self, *harms):
        self.harms += [f"after {self._doing}: {harm}" for harm in harms]
        self._end("harm was done")

    def _end(self, why):
        self.is_playing = False
        self._tally[f"worlds ended early, as {why}"] += 1
        for namespace in self._objects:
            for kind in CONTROLS:  # What they might go on doing would keep the other worlds waiting.
                self._api.call("DELETE", collection(kind, namespace)).ok()

"""A world is a few writes to one namespace, with so few keys and values that selectors often meet them."""

import json
import random
from dataclasses import dataclass
from typing import Any, NamedTuple

from tests.cluster.harm.kinds import API_VERSIONS, KEYS
from tests.support.objects import make, pod_spec

VALUES = ("a", "b")
APPS = ("web", "db", "cache")
STEPS_BEFORE, STEPS_AFTER = 4, 6
SCALABLE = ("Deployment", "ReplicaSet", "StatefulSet")
SCHEDULE = "schedule"


class Step(NamedTuple):
    verb: str
    kind: str
    name: str | int
    """A number stands for one of the Pods that exist by then."""
    body: Any


@dataclass(frozen=True)
class World:
    name: str
    labels: dict
    """The namespace's."""
    before: list[Step]
    """Made before there is a policy."""
    after: list[Step]

    def __str__(self):
        def lines(steps):
            return [f"  {verb} {kind} {name} {json.dumps(body)}" for verb, kind, name, body in steps]

        start = f"world {self.name}, in a namespace with the labels {self.labels}"
        return "\n".join([start, *lines(self.before), "  enforce, backfill, follow", *lines(self.after), "  backfill"])


def create(kind, name, labels=None, **body):
    return Step("create", kind, name, make(API_VERSIONS[kind], kind, name, labels or None, **body))


def pod(name, labels=None):
    return create("Pod", name, labels, spec=pod_spec())


def workload(kind, name, labels, pod_labels, selector, replicas=1):
    template = {"metadata": {"labels": pod_labels}, "spec": pod_spec()}
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    # No Pod ever turns ready, so each controller is set up not to wait for that.
    spec = {
        "Deployment": {"replicas": replicas, "strategy": {"type": "Recreate"}},
        "ReplicaSet": {"replicas": replicas},
        "StatefulSet": {
            "replicas": replicas,
            "serviceName": name,
            "podManagementPolicy": "Parallel",
            "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
        },
        "DaemonSet": {},
        "Job": {"parallelism": replicas, "manualSelector": selector is not None},
    }[kind]
    if kind == "Job":
        template["spec"]["restartPolicy"] = "Never"
    return create(kind, name, labels, spec=spec | {"selector": selector, "template": template})


def scheduled_job(name, labels, pod_labels):
    """A suspended CronJob with these labels, and a Job of it with none, as `kubectl create job --from` makes one."""
    job = workload("Job", name, None, pod_labels, None)
    spec = {"schedule": "@yearly", "suspend": True, "jobTemplate": {"spec": job.body["spec"]}}
    return [create("CronJob", SCHEDULE, labels, spec=spec), job._replace(verb="schedule")]


def autoscaler(kind, name):
    target = {"apiVersion": "apps/v1", "kind": kind, "name": name}
    spec = {"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 4}
    return create("HorizontalPodAutoscaler", name, spec=spec)


def service(name, labels):
    return create("Service", name, spec={"clusterIP": "None", "selector": labels})


def network_policy(name, selector):
    return create("NetworkPolicy", name, spec={"podSelector": selector})


def budget(name, selector):
    return create("PodDisruptionBudget", name, spec={"minAvailable": 1, "selector": selector})


def relabel(kind, name, **labels):
    return Step("label", kind, name, labels)


def expression(key, operator, *values):
    return {"key": key, "operator": operator} | ({"values": list(values)} if values else {})


def drawn(seed, number):
    author = _Author(random.Random(f"{seed}/{number}"))
    labels = author.labels(0.6)
    steps = author.workload()
    while len(steps) < STEPS_BEFORE + STEPS_AFTER:
        steps += author.next_steps(is_early=len(steps) < STEPS_BEFORE)
    return World(str(number), labels, steps[:STEPS_BEFORE], steps[STEPS_BEFORE : STEPS_BEFORE + STEPS_AFTER])


class _Author:
    """It remembers what it has created, so that a later step can change or delete that."""

    def __init__(self, chance):
        self.chance = chance
        self.count = 0
        self.created = []
        self.deleted = []

    def next_steps(self, is_early):
        weights = {self.workload: 3, self.pod: 2, self.selecting: 4, self.autoscaler: 0.7, self.relabel_pod: 1}
        if not is_early:
            weights = {self.workload: 2, self.pod: 2, self.selecting: 1.5, self.relabel_pod: 3, self.delete_pod: 1}
            weights |= {self.relabel_namespace: 3, self.relabel_workload: 3, self.delete: 3, self.create_again: 2}
            weights |= {self.scale: 2, self.roll_out: 0.7}
        return self.chance.choices(list(weights), list(weights.values()))[0]()

    def labels(self, often):
        return {key: self.chance.choice(VALUES) for key in KEYS if self.chance.random() < often}

    def name(self):
        self.count += 1
        return f"n{self.count}"

    def keep(self, *steps):
        self.created += steps
        return list(steps)

    def some(self, *kinds):
        """One of what exists, in a list that is empty if there is none."""
        found = [step for step in self.created if step.kind in kinds]
        return [self.chance.choice(found)] if found else []

    def selector_for(self, labels):
        """It matches these labels, and often would not if they had one key more."""
        keys = [key for key in labels if self.chance.random() < 0.7] or [self.chance.choice(list(labels))]
        expressions = []
        for key in KEYS:
            if self.chance.random() < 0.3:
                present = [("Exists",), ("In", labels.get(key))]
                absent = [("DoesNotExist",), ("NotIn", self.chance.choice(VALUES))]
                expressions.append(expression(key, *self.chance.choice(present if key in labels else absent)))
        return {"matchLabels": {key: labels[key] for key in keys}, "matchExpressions": expressions}

    def pod_labels(self, often):
        return {"app": self.chance.choice(APPS)} | self.labels(often)

    def workload(self):
        kind = self.chance.choice([*SCALABLE, "ReplicaSet", "Deployment", "DaemonSet", "Job"])
        labels, pod_labels = self.labels(0.5), self.pod_labels(0.3)
        selector = self.selector_for(pod_labels)
        if kind == "Job" and self.chance.random() < 0.6:
            selector = None
            if not any(step.kind == "CronJob" for step in self.created + self.deleted):
                return self.keep(*scheduled_job(self.name(), labels, pod_labels))
        return self.keep(workload(kind, self.name(), labels, pod_labels, selector, self.chance.choice([1, 1, 2])))

    def pod(self):
        return [pod(self.name(), self.pod_labels(0.15) if self.chance.random() < 0.6 else {})]

    def selecting(self):
        kind = self.chance.choice([service, network_policy, budget])
        labels = {self.chance.choice(KEYS): self.chance.choice(VALUES)}
        labels |= {"app": self.chance.choice(APPS)} if self.chance.random() < 0.25 else {}
        return self.keep(kind(self.name(), labels if kind is service else self.selector_for(labels)))

    def is_autoscaled(self, name):
        return any((step.kind, step.name) == ("HorizontalPodAutoscaler", name) for step in self.created)

    def autoscaler(self):
        targets = [step for step in self.some(*SCALABLE) if not self.is_autoscaled(step.name)]
        return self.keep(*(autoscaler(step.kind, step.name) for step in targets))

    def change(self, keys=KEYS):
        key = self.chance.choice(keys)
        return {key: self.chance.choice([None, None, *(APPS if key == "app" else VALUES)])}

    def relabel_namespace(self):
        return [relabel("Namespace", "", **self.change())]

    def relabel_workload(self):
        found = self.some(*SCALABLE, "DaemonSet", "Job", "CronJob")
        return [relabel(step.kind, step.name, **self.change()) for step in found]

    def relabel_pod(self):
        return [relabel("Pod", self.chance.randrange(12), **self.change([*KEYS, *KEYS, "app"]))]

    def delete_pod(self):
        return [Step("delete", "Pod", self.chance.randrange(12), "Background")]

    def delete(self):
        found = self.some(*(API_VERSIONS if self.chance.random() < 0.3 else [*SCALABLE, "DaemonSet", "Job", "CronJob"]))
        self.created = [step for step in self.created if step not in found]
        self.deleted += found
        cascade = self.chance.choice(["Orphan", "Orphan", "Orphan", "Background", "Foreground"])
        return [Step("delete", step.kind, step.name, cascade) for step in found]

    def create_again(self):
        return self.keep(self.deleted.pop()) if self.deleted else []

    def scale(self):
        # Within the autoscaler's range, or else it and the workload's controller would race.
        return [
            Step("scale", step.kind, step.name, self.chance.randint(2 if self.is_autoscaled(step.name) else 1, 3))
            for step in self.some(*SCALABLE)
        ]

    def roll_out(self):
        return [Step("roll out", step.kind, step.name, f"app:{self.name()}") for step in self.some("Deployment")]

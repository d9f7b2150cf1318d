"""Plays many worlds in step on one cluster, so that they share its start, each wait and each `backfill`."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import yaml

from tests.cluster.harm.kinds import KEYS, collection
from tests.cluster.harm.mirror import Mirror
from tests.cluster.harm.twins import GUARDED, Twins
from tests.cluster.harm.worlds import autoscaler, workload
from tests.support.lab import running_site
from tests.support.objects import make
from webhook.sandbox import binaries
from webhook.sandbox.installation import FIELDGUARD
from webhook.sandbox.processes import wait_for

CONTROLLERS = (
    "clusterrole-aggregation,daemonset,deployment,garbagecollector,horizontalpodautoscaling,job,replicaset,statefulset"
)
API_SERVER_FLAGS = [
    # With these plugins a Pod would need an account, the node a kubelet, and a claim one more controller.
    "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection",
    "--enable-priority-and-fairness=false",
]
QUIET = 0.3
"""Seconds with no change and no work for the follower, before the objects are looked at."""
PATIENCE = 25
"""After so many seconds with no change, what is not at rest is judged as it stands."""


def play(worlds, tally, command=FIELDGUARD):
    """The harms, by the name of their world."""
    with running_site(serve=False, flags=API_SERVER_FLAGS) as site, ThreadPoolExecutor(4) as pool:
        server = site.installation.start_replica(command=command)
        _start_controllers(site.plane, len(worlds))
        policy = _enforcing(_starter_policy(site.plane, command))
        server.wait_ready()
        with closing(Mirror(site.plane)) as mirror:
            everyone = [Twins(world, site.plane.api, mirror, tally) for world in worlds]
            stage = _Stage(everyone, mirror, pool)
            stage.each(Twins.create_namespaces)
            stage.write(lambda world: world.before)
            site.installation.set_policy(policy)
            stage.run("the first backfill", lambda: _run(site.plane, command, "backfill", "-A", "--apply"))
            stage.run("the follower's start", lambda: stage.follow(site.installation.start_follower(command=command)))
            stage.write(lambda world: world.after)
            stage.run("the last backfill", lambda: _run(site.plane, command, "backfill", "-A", "--apply"))
        assert server.logged(level="error") + stage.follower.logged(level="error") == []
    tally["worlds"] += len(worlds)
    return {twins.world.name: twins.harms for twins in everyone if twins.harms}


def _start_controllers(plane, worlds):
    flags = [
        f"--kubeconfig={plane.kubeconfig}",
        f"--controllers={CONTROLLERS}",
        "--leader-elect=false",
        "--secure-port=0",
        "--use-service-account-credentials",
        "--kube-api-qps=1000",
        "--kube-api-burst=1000",
        # Every autoscaler is looked at that often, whether or not anything has changed.
        f"--horizontal-pod-autoscaler-sync-period={1 + worlds // 100}s",
    ]
    plane.spawn("controllers", [binaries.controller_manager(plane.programs), *flags], plane.environment)
    plane.api.call("POST", "/api/v1/nodes", make("v1", "Node", "node")).ok()


def _starter_policy(plane, command):
    """`init` sees a cluster in which nothing selects on the keys yet, or it would not propose them."""
    labels, app = dict.fromkeys(KEYS, "a"), {"app": "first"}
    plane.api.call("POST", collection("Namespace"), make("v1", "Namespace", "first", labels)).ok()
    first = [workload(kind, "first", labels, app, {"matchLabels": app}) for kind in ("Deployment", "StatefulSet")]
    for step in (*first, autoscaler("Deployment", "first")):
        plane.api.call("POST", collection(step.kind, "first"), step.body, fieldManager="kubectl-create").ok()
    wait_for("the controllers", lambda: len(plane.api.get(collection("Pod", "first"))["items"]) == 3, 120)
    return yaml.safe_load(json.loads(_run(plane, command, "init", "-o", "json"))["data"]["policy.yaml"])


def _enforcing(policy):
    # No world has volumes.
    policy["inherit"] = [rule for rule in policy["inherit"] if rule.get("children") != ["persistentvolumes"]]
    assert [rule["labels"] for rule in policy["inherit"]] == [list(KEYS)] * 2, policy
    for rule in policy["inherit"]:
        rule["follow"] = True
    for rule in (*policy["protect"], *policy["observe"], *policy["inherit"]):
        rule["namespaces"] = [f"{GUARDED}*"]
    return yaml.safe_dump(policy | {"mode": "enforce"}, sort_keys=False)


def _run(plane, command, *arguments):
    done = subprocess.run([*command, *arguments], env=plane.environment, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    return done.stdout


class _Stage:
    def __init__(self, everyone, mirror, pool):
        self._everyone = everyone
        self._mirror = mirror
        self._pool = pool
        self.follower = None

    def follow(self, follower):
        self.follower = follower.wait_ready()

    def each(self, act):
        list(self._pool.map(act, self._playing()))
        self._judge_at_rest()

    def write(self, steps_of):
        for index in range(max(len(steps_of(twins.world)) for twins in self._everyone)):
            self.each(lambda twins, at=index: [twins.write(step) for step in steps_of(twins.world)[at : at + 1]])

    def run(self, doing, act):
        for twins in self._playing():
            twins.announce(doing)
        running = self._pool.submit(act)
        while not running.done():
            self._pause()
        running.result()
        self._judge_at_rest()

    def _playing(self):
        return [twins for twins in self._everyone if twins.is_playing]

    def _pause(self):
        time.sleep(QUIET / 2)
        assert self._mirror.error is None
        for twins in self._playing():
            twins.stop_a_runaway()

    def _judge_at_rest(self):
        started = time.monotonic()

        def is_at_rest():
            self._pause()
            silence = time.monotonic() - max(started, self._mirror.changed_at)
            if silence < QUIET or not self._is_follower_idle():
                return silence > PATIENCE
            return silence > PATIENCE or all(twins.is_at_rest() for twins in self._playing())

        # Twice, as the follower may not yet have heard of the controllers' last change.
        wait_for("the worlds to come to rest", lambda: is_at_rest() and is_at_rest(), 900)
        for twins in self._playing():
            twins.judge()

    def _is_follower_idle(self):
        return not (self.follower and self.follower.metric("fieldguard_follower_backlog"))

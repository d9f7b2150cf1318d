"""A follower for one test, and ways to see what it does."""

import json
import re
import sys
import time
from contextlib import contextmanager

from tests.support.objects import binding, make
from webhook.sandbox.installation import CONFIG_MAPS, FIELDGUARD
from webhook.sandbox.processes import wait_for

FOLLOWER = "system:serviceaccount:fieldguard-system:fieldguard-follower"
WRITES, LOOK_UPS = "fieldguard_follower_writes_total", "fieldguard_follower_lookups_total"


def following(lab, **keys):
    """A rule for the lab's namespace alone, so that the follower leaves other tests' objects as they are."""
    return {"name": "teams", "labels": ["team"], "follow": True, "namespaces": [lab.namespace]} | keys


def grant(lab, group, *plurals, verbs=("get", "list", "watch", "patch")):
    """With no controllers, nothing aggregates roles, so this one has a binding of its own."""
    rules = [{"apiGroups": [group], "resources": list(plurals), "verbs": list(verbs)}]
    name = f"follow-{'-'.join(plurals)}.{group or 'core'}"
    lab.applied(make("rbac.authorization.k8s.io/v1", "ClusterRole", name, rules=rules), user=None)
    lab.applied(binding(name, "ServiceAccount", "fieldguard-follower", "fieldguard-system"), user=None)


def with_constants(module="follower.controller", **values):
    """The command, with other values for constants of one module."""
    script = f"import webhook.{module} as module; vars(module).update({values}); import webhook.__main__"
    return (sys.executable, "-P", "-c", script)


def requests(lab, verbs, *resources):
    """How many the API server has finished, for anyone."""
    lines = (line for line in lab.api.get("/metrics").splitlines() if line.startswith("apiserver_request_total{"))
    wanted = f',resource="({"|".join(resources)})".*verb="({verbs})"'
    return sum(float(line.split()[-1]) for line in lines if re.search(wanted, line))


@contextmanager
def follower_of(lab, command=FIELDGUARD, **options):
    follower = lab.installation.start_follower(command=command, **options)
    try:
        yield follower.wait_ready()
    finally:
        follower.process.kill()
        lab.api.call("DELETE", f"{CONFIG_MAPS}/fieldguard-followers")
    assert follower.logged(level="error") == []


def settle(follower, quiet=0.5):
    """Until it has had nothing to do for a moment."""
    busy_at = time.monotonic()

    def is_settled():
        nonlocal busy_at
        if follower.metric("fieldguard_follower_backlog"):
            busy_at = time.monotonic()
        return time.monotonic() - busy_at > quiet

    wait_for("the follower's backlog to empty", is_settled, 90)


def relabel(thing, **labels):
    thing.patch({"metadata": {"labels": labels}}).ok()


def until_team(team, *things):
    wait_for(f"the team {team}", lambda: all(each.labels().get("team") == team for each in things), 60)


def status_of(lab, *flags):
    return json.loads(lab.cli("status", "-o", "json", *flags).stdout)

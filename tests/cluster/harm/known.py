"""The smallest world for each harm that a release did, and for what inheritance must still do."""

from tests.cluster.harm.worlds import (
    Step,
    World,
    autoscaler,
    budget,
    expression,
    network_policy,
    pod,
    relabel,
    scheduled_job,
    service,
    workload,
)

TEAM, WEB = {"team": "a"}, {"app": "web"}
BY_APP, BY_TEAM = {"matchLabels": WEB}, {"matchLabels": TEAM}
WITH_NO_TEAM = BY_APP | {"matchExpressions": [expression("team", "DoesNotExist")]}


def web(kind, labels=TEAM, selector=BY_APP):
    return workload(kind, "web", labels, WEB, selector)


HARMFUL = [
    World("runaway", {}, [], [web("Deployment", selector=WITH_NO_TEAM)]),
    World("revision", {}, [], [web("DaemonSet", selector=WITH_NO_TEAM)]),
    World("released", TEAM, [web("StatefulSet", {}, WITH_NO_TEAM)], []),
    World("adopted", TEAM, [workload("ReplicaSet", "web", {}, TEAM, BY_TEAM)], [pod("debug")]),
    World("back-in-service", TEAM, [pod("web", TEAM), service("web", TEAM), relabel("Pod", 0, team=None)], []),
    World("kept-in-service", TEAM, [pod("web", TEAM), service("web", TEAM)], [relabel("Pod", 0, team=None)]),
    World("isolated", {}, [pod("web"), network_policy("deny", BY_TEAM)], [relabel("Namespace", "", team="a")]),
    World("budget-lost", TEAM, [budget("web", BY_TEAM)], [pod("web"), relabel("Namespace", "", team=None)]),
    World("claims", {"team": "b"}, [], [web("StatefulSet"), Step("delete", "StatefulSet", "web", "Background")]),
    World("orphans", {}, [], [web("Deployment"), Step("delete", "Deployment", "web", "Orphan")]),
    World("job", {}, [], scheduled_job("once", TEAM, WEB)),
    World("rise", {}, [web("Deployment"), autoscaler("Deployment", "web")], [Step("scale", "Deployment", "web", 3)]),
]
HARMLESS = [
    World("born-selected", TEAM, [service("web", TEAM)], [web("Deployment", {})]),
    World("followed", {}, [web("DaemonSet")], [relabel("DaemonSet", "web", team="b")]),
]

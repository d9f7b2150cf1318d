"""A hand edit passes exactly while the project's sync windows keep the real Argo CD from healing it."""

import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tests.tools.flows.stage import shape

WEB = shape("web")
PROJECT = "/apis/argoproj.io/v1alpha1/namespaces/argocd/appprojects/default"
REFRESH = "argocd.argoproj.io/refresh"
ZONE = "Asia/Tokyo"
ALWAYS = {"schedule": "* * * * *", "duration": "1h"}


def cases(name, namespace):
    """Pairs of windows that differ in little: the first keeps Argo CD from syncing, and the second does not."""
    now, app = datetime.now(ZoneInfo(ZONE)), {"applications": [name]}
    this_hour = {"schedule": f"0 {now.hour} * * *", "duration": "3h"} | app
    elsewhere = ALWAYS | {"kind": "deny", "applications": ["other"], "namespaces": [f"{{a,{namespace}}}"]}
    allow = ALWAYS | app | {"kind": "allow"}
    return {
        "deny": (this_hour | {"kind": "deny", "timeZone": ZONE}, this_hour | {"kind": "deny"}),
        "allow": (this_hour | {"kind": "allow"}, this_hour | {"kind": "allow", "timeZone": ZONE}),
        "matchers": (elsewhere, elsewhere | {"andOperator": True}),
        "unreadable": (allow | {"duration": "1d"}, allow | {"duration": "24h"}),
    }


@pytest.mark.parametrize("case", ["deny", "allow", "matchers", "unreadable"])
def test_sync_windows(stage, case):
    def refresh():
        stage.rig.patch(deployer.url, {"metadata": {"annotations": {REFRESH: "normal"}}})
        return stage.rig.wait(
            deployer.url, "to refresh", lambda obj: REFRESH not in obj["metadata"].get("annotations", {}), 120
        )

    def scale(replicas):
        """Not recorded, as the answer depends on the time of day."""
        body = {"spec": {"replicas": replicas}}
        return stage.send("PATCH", f"{stage.url(WEB)}/scale", body, patch="merge")[0]

    deployer = stage.deployed("argocd-server", [WEB])
    closed, opened = cases(deployer.name, stage.namespace)[case]
    replicas = stage.get(WEB)["spec"]["replicas"]
    try:
        stage.rig.patch(PROJECT, {"spec": {"syncWindows": [closed]}})
        stage.rig.patch(deployer.url, {"spec": {"syncPolicy": {"automated": {"selfHeal": True}}}})
        refresh()
        stopped = scale(0)
        assert stopped.code == 200 and "sync window" in " ".join(stopped.warnings), stopped.message
        for _ in range(3):
            time.sleep(2)  # Self-heal waits this long after a sync.
            application = refresh()
        assert application["status"]["sync"]["status"] == "OutOfSync" and "operation" not in application
        assert stage.get(WEB)["spec"]["replicas"] == 0

        stage.rig.patch(PROJECT, {"spec": {"syncWindows": [opened]}})
        stage.wait(WEB, "to be healed", lambda obj: obj["spec"]["replicas"] == replicas or not refresh())
        assert scale(0).code == 403
    finally:
        stage.rig.patch(PROJECT, {"spec": {"syncWindows": None}})

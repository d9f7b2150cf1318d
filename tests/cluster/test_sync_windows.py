"""An Application is paused while its project's sync windows keep Argo CD from an automatic sync."""

from datetime import UTC, datetime

import pytest
import yaml

from tests.support import argocd
from tests.support.argocd import VERSION, application, sync
from tests.support.lab import OPERATOR, assert_denied, assert_warned
from tests.support.objects import config_map, deployment, make
from webhook.tools.argocd.windows import matching, why_no_sync

ALWAYS = {"schedule": "* * * * *", "duration": "1h", "applications": ["*"]}
NEVER = ALWAYS | {"duration": "0s"}
WEDNESDAY_NIGHT = datetime(2027, 7, 14, 23, 30, 10, tzinfo=UTC)


def is_paused(*windows):
    return why_no_sync(windows, WEDNESDAY_NIGHT) is not None


@pytest.mark.parametrize(
    ("schedule", "duration", "zone", "is_active"),
    [
        ("0 22 * * *", "8h", "", True),
        ("0 22 * * *", "1h30m", "", False),
        ("0 22 * * *", "1.6h", "", True),
        ("0 22 * * *", "2h", "Europe/Berlin", False),
        ("0 1 * * thu", "1h", "Europe/Berlin", True),
        ("0 19 * * MON-FRI", "1h", "America/New_York", True),
        ("0 23 * * *", "1h", "Nowhere/Known", True),
        ("0 23 * * *", "1h", "../../etc", True),
        ("CRON_TZ=Asia/Tokyo 0 8 * * *", "1h", "", True),
        ("0 23 ? * 3", "1h", "", True),
        ("0 23 1 * 3", "1h", "", True),
        ("0 23 */2 * 3", "1h", "", True),
        ("0 23 */2 * *", "1h", "", False),
        ("0 23 * * 1/2", "1h", "", True),
        ("0 0 * * 1/6", "48h", "", False),
        ("0 0 * * 4/3", "120h", "", False),
        ("0 0 29 2 *", "1h", "", False),
        ("0 0 30 2 *", "1h", "", True),
    ],
)
def test_schedules(schedule, duration, zone, is_active):
    window = {"schedule": schedule, "duration": duration, "timeZone": zone}
    assert is_paused(window | {"kind": "deny"}) == is_active
    assert is_paused(window | {"kind": "allow"}) != is_active


@pytest.mark.parametrize(
    "fault",
    [
        *({"schedule": each} for each in ("", "@daily", "* * * * * *", "0 0 * * 7", "0 0 L * *", "61 * * * *")),
        *({"duration": each} for each in ("", "1d", "8", "1.2.3h", "9" * 30 + "h", "3000000h")),
    ],
)
def test_a_window_that_argo_cd_cannot_read_stops_its_syncs(fault):
    assert "cannot read" in why_no_sync([ALWAYS | {"kind": "allow"} | fault], WEDNESDAY_NIGHT)


def test_deny_wins_and_one_open_allow_is_enough():
    allow, deny = {"kind": "allow"}, {"kind": "deny"}
    assert is_paused(ALWAYS | allow, ALWAYS | deny | {"manualSync": True})
    assert not is_paused(NEVER | allow, ALWAYS | allow, NEVER | deny)
    assert not is_paused()


@pytest.mark.parametrize(
    ("window", "matches"),
    [
        ({}, False),
        ({"andOperator": True}, False),
        ({"applications": ["{cart,shop}-*"]}, True),
        ({"clusters": ["https://*"]}, True),
        ({"clusters": ["in-cluster"]}, False),
        ({"applications": ["other"], "namespaces": ["pro?"]}, True),
        ({"applications": ["other"], "namespaces": ["prod"], "andOperator": True}, False),
        ({"applications": ["*"], "namespaces": ["prod"], "andOperator": True}, True),
    ],
)
def test_matchers(window, matches):
    destination = {"server": "https://kubernetes.default.svc", "namespace": "prod"}
    assert bool(matching([window], "shop-web", destination)) == matches


def test_a_downscaler_may_stop_an_app_inside_a_deny_window(lab):
    def set_windows(project, *windows):
        project.patch({"spec": {"syncWindows": list(windows)}}).ok()

    def stop(**options):
        return web.scale(0, OPERATOR, "downscaler", **options)

    lab.policy({"name": "argocd", "preset": "argocd"})
    with argocd.serving(lab.plane, argocd.CRDS):
        application(lab, project=lab.namespace, syncPolicy={"automated": {"selfHeal": True}})
        own = lab.created(make(VERSION, "AppProject", lab.namespace, {"nights": "off"}, spec={}), "argocd")
        shared = lab.created(make(VERSION, "AppProject", f"{lab.namespace}-global", spec={}), "argocd")
        web = sync(lab, deployment())
        set_windows(own, NEVER | {"kind": "deny"}, ALWAYS | {"kind": "deny", "applications": ["other"]})
        set_windows(shared, ALWAYS | {"kind": "deny"})
        assert_denied(stop(), ".spec.replicas")
        set_windows(own, *[ALWAYS | {"kind": "deny"}] * 1000)
        assert_denied(stop(), "sync windows were not heeded")

        set_windows(own, NEVER | {"kind": "allow"})
        assert_warned(stop(dryRun="All"), "none of which is open")
        set_windows(own)
        listed = [{"projectName": shared.name, "labelSelector": {"matchLabels": {"nights": "off"}}}]
        settings = lab.created(config_map("argocd-cm", globalProjects=yaml.safe_dump(listed)), "argocd")
        try:
            assert_warned(stop(), f"argocd/{lab.namespace} is paused by a sync window")
        finally:
            lab.api.call("DELETE", settings.path).ok()
        assert web.get()["spec"]["replicas"] == 0

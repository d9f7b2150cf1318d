"""With every guard on, the real controllers go on with their work, and need no call for it.

The rule protects the controller manager's own name too, so it reaches every child that a controller makes.
"""

import pytest

from tests.support.lab import OPERATOR, Lab, assert_untouched, rule, running_site
from tests.support.objects import config_map, deployment, make, owned_by, pod_spec
from webhook.sandbox.processes import wait_for

EVERYTHING = rule(managers=["operator", "kube-controller-manager"], guards=["changes", "additions", "deletes"])
PODS = "/api/v1/{}/pods"


def is_gone(thing):
    return thing.api.call("GET", thing.path).code == 404


def live_through_a_release(lab, last_user):
    def images():
        return [pod["spec"]["containers"][0]["image"] for pod in lab.listed(PODS)]

    def release(image, replicas):
        manifest = deployment(replicas=replicas, image=image)
        # No Pod becomes ready without a kubelet, so all may be unavailable at once.
        manifest["spec"]["strategy"] = {"rollingUpdate": {"maxUnavailable": "100%"}}
        web = lab.applied(manifest)
        wait_for(f"{replicas} Pods of {image}", lambda: images() == [image] * replicas, 60)
        return web

    release("app:1", 2)
    release("app:2", 2)
    web = release("app:2", 1)
    child = lab.applied(owned_by(config_map("child"), web.get()))
    assert_untouched(lab.api.call("DELETE", web.path, user=OPERATOR, propagationPolicy="Foreground"))
    wait_for("the cascade", lambda: is_gone(web) and is_gone(child) and not images(), 60)

    template = {"spec": pod_spec() | {"restartPolicy": "Never"}}
    job = lab.applied(make("batch/v1", "Job", "once", spec={"ttlSecondsAfterFinished": 0, "template": template}))
    [pod] = wait_for("the Job's Pod", lambda: lab.listed(PODS))
    lab.thing(pod | {"apiVersion": "v1", "kind": "Pod"}).patch(
        {"status": {"phase": "Succeeded"}}, subresource="/status"
    ).ok()
    wait_for("the Job to be cleaned up", lambda: is_gone(job) and not images(), 60)

    left = lab.applied(config_map("left"))
    assert_untouched(lab.api.call("DELETE", f"/api/v1/namespaces/{lab.namespace}", user=last_user))
    wait_for("the namespace to be emptied", lambda: is_gone(left), 60)


def test_with_the_server_up(live):
    live.policy(EVERYTHING)
    with live.no_calls():
        live_through_a_release(live, OPERATOR)  # An outsider would be warned of deleting the namespace.


@pytest.mark.cluster
@pytest.mark.slow
def test_under_fail_with_the_server_down():
    with running_site(controllers=True) as site:
        lab = Lab(site)
        lab.policy(EVERYTHING, failurePolicy="Fail")
        site.replica.process.kill()
        refused = lab.api.call("DELETE", lab.applied(config_map("guarded")).path, user="alice")
        assert refused.code == 500 and "failed calling webhook" in refused.message
        live_through_a_release(lab, "alice")

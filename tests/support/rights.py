"""Takes a right away from the server for a while."""

from contextlib import contextmanager

from tests.support.objects import make
from webhook.sandbox.processes import wait_for


@contextmanager
def without_right(lab, api_group, has_taken_effect):
    role = lab.thing(make("rbac.authorization.k8s.io/v1", "ClusterRole", "fieldguard"))
    rules = role.get()["rules"]
    role.patch({"rules": [each for each in rules if api_group not in each["apiGroups"]]}, user=None).ok()
    try:
        wait_for("the lost right", has_taken_effect)
        yield
    finally:
        role.patch({"rules": rules}, user=None).ok()
        wait_for("the right", lambda: not has_taken_effect())

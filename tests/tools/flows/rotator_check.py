"""The command that `scan` prints for a key that a rotator added leaves that key in place."""

from tests.cli.printed import commands_in
from tests.support.forking import run_cli
from tests.tools.rig.objects import make

SECRET = make("v1", "Secret", "keys", data={"user": "MQ=="})


def test_a_key_that_a_rotator_added_outlasts_the_printed_release(stage):
    deployer, environment = stage.deployed("kustomization", [SECRET]), stage.rig.plane.environment
    rotator = {"user": "system:serviceaccount:data:rotator", "fieldManager": "rotator"}
    stage.rig.api.call("PATCH", stage.url(SECRET), {"data": {"password": "Mg=="}}, patch="merge", **rotator).ok()

    [words] = commands_in(run_cli("scan", "-n", stage.namespace, env=environment).stdout)
    assert run_cli(*words, env=environment).returncode == 0
    deployer.reconcile()
    deployer.deploy([SECRET | {"data": {"user": "Mw=="}}])
    assert stage.get(SECRET)["data"] == {"user": "Mw==", "password": "Mg=="}

    # A handover that someone types does lose it, as its plan says.
    stage.rig.api.call("PATCH", stage.url(SECRET), {"data": {"password": "Mw=="}}, patch="merge", **rotator).ok()
    assert "may remove these" in run_cli(*words, "--to", "kustomize-controller", env=environment).stdout
    deployer.reconcile()
    assert stage.get(SECRET)["data"] == {"user": "Mw=="}

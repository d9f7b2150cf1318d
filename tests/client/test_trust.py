"""We trust the API servers that kubectl trusts, by the CA file as it is now. `.ci/run` repeats this on Python 3.13."""

import asyncio

import pytest

from tests.client.judge import user_of
from webhook.kube import client as client_module
from webhook.kube.client import Unreachable, connect
from webhook.kube.credentials import Connection
from webhook.sandbox.installation import Installation


def trusting(judge, name, user=None):
    (judge.folder / "ca").write_text(judge.chains[name][0].pem)
    return judge.write(user, {"certificate-authority": "ca", "tls-server-name": name})


@pytest.mark.parametrize("name", ["no-key-identifiers", "no-key-usage", "intermediate", "pinned"])
def test_accepted(judge, name):
    trusting(judge, name)
    assert judge.agreed() == "admin"


@pytest.mark.parametrize("name", ["other-ca", "other-name", "only-common-name", "expired", "signed-by-a-leaf"])
def test_refused(judge, name):
    trusting(judge, name)
    assert "certificate verify failed" in judge.refusal()


def test_verification_is_off_only_when_asked(judge):
    judge.write(cluster={"certificate-authority": None})
    assert "certificate verify failed" in judge.refusal()
    judge.write(cluster={"certificate-authority": None, "insecure-skip-tls-verify": True})
    assert judge.agreed() == "admin"


def test_a_damaged_ca_file_is_passed_over_and_a_replaced_one_counts(judge, monkeypatch):
    monkeypatch.setattr(client_module, "CHECK_SECONDS", 0)
    trusting(judge, "no-key-usage")

    async def check():
        async with connect(Connection()) as client:
            (judge.folder / "ca").write_text("-----BEGIN")
            assert (await user_of(client))["username"] == "admin"
            (judge.folder / "ca").write_bytes(judge.plane.ca_file.read_bytes())
            with pytest.raises(Unreachable, match="certificate verify failed"):
                await user_of(client)

    asyncio.run(check())


def test_a_running_server_picks_up_the_clusters_new_ca(judge):
    installation = Installation(judge.plane)
    kubeconfig = trusting(judge, "other-ca", {"token": judge.plane.token_for("fieldguard-system", "fieldguard")})
    replica = installation.start_replica(kubeconfig=kubeconfig)
    try:
        replica.process.wait_until("the refusal", lambda: "verify failed" in replica.process.log.read_text())
        # As the kubelet does it: a link moves to a new file.
        (judge.folder / "new").write_text(judge.chains["no-key-usage"][0].pem)
        (judge.folder / "link").symlink_to("new")
        (judge.folder / "link").replace(judge.folder / "ca")
        assert replica.wait_ready().fetch("/readyz")[0] == 200
    finally:
        replica.process.kill()

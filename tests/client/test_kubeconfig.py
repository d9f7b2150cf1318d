"""A kubeconfig makes us the user that it makes kubectl, on the same cluster."""

import asyncio
import base64
import json
import os
import shutil
import tempfile

import pytest

from tests.client.certificates import issue
from tests.client.judge import user_of
from webhook.kube.client import ClusterError, connect
from webhook.kube.credentials import Connection, load_credentials


def encoded(text):
    return base64.b64encode(text.encode()).decode()


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ("dev prod", "dev"),
        ("prod dev", "prod"),
        ("missing empty  silent prod dev", "prod"),
        ("same-names dev", "impostor"),
        ("dev same-names", "dev"),
        ("points-at-prod dev prod", "prod"),
    ],
)
def test_the_first_file_to_set_something_wins(judge, monkeypatch, files, expected):
    for file, name, current, user in (
        ("dev", "dev", "dev", "dev"),
        ("prod", "prod", "prod", "prod"),
        ("silent", "other", "", "other"),
        ("same-names", "dev", "dev", "impostor"),
        ("points-at-prod", "other", "prod", "other"),
    ):
        judge.write(judge.admin | {"as": user}, file=file, name=name, current=current, namespace=user)
    (judge.folder / "empty").touch()
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(name and str(judge.folder / name) for name in files.split(" ")))
    assert judge.agreed() == asyncio.run(load_credentials(Connection())).namespace == expected
    assert judge.agreed("--context=dev", context="dev") in ("dev", "impostor")
    assert judge.agreed(f"--kubeconfig={judge.folder}/prod", kubeconfig=f"{judge.folder}/prod") == "prod"


def test_paths_count_from_the_file_that_holds_them(judge, monkeypatch):
    first = judge.write(file="first", name="other")
    second = judge.write({"tokenFile": "token"}, {"certificate-authority": "../deep/ca"}, file="deep/second")
    (judge.folder / "deep/token").write_text(f"{judge.plane.admin_token}\n")
    shutil.copy(judge.plane.ca_file, judge.folder / "deep/ca")
    monkeypatch.setenv("KUBECONFIG", f"{first}{os.pathsep}{os.path.relpath(second)}")
    assert judge.agreed() == "admin"


def test_a_file_as_kubectl_writes_it_with_a_client_certificate(judge):
    pair = issue("carol", judge.clients)
    path = judge.write({"client-certificate-data": encoded(pair.pem), "client-key-data": encoded(pair.key_pem)})
    path.write_text(judge.plane.kubectl("config", "view", "--flatten", "--kubeconfig", path).stdout)
    assert judge.agreed() == "carol"


def test_an_inline_key_is_not_left_on_disk_while_a_command_runs(judge, monkeypatch):
    pair, temporary = issue("dave", judge.clients), judge.folder / "tmp"
    judge.write({"client-certificate-data": encoded(pair.pem), "client-key-data": encoded(pair.key_pem)})
    temporary.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    assert [judge.ours()["username"] for _ in range(2)] == ["dave"] * 2 and list(temporary.iterdir()) == []


def test_impersonation_from_the_file_and_from_flags(judge):
    extra = {"example.com/reason": ["a", "b"]}
    judge.write(judge.admin | {"as": "bob", "as-uid": "7", "as-groups": ["x", "y"], "as-user-extra": extra})
    assert judge.agreed() == "bob" and judge.ours()["extra"] == extra
    assert judge.agreed("--as=eve", as_user="eve") == "eve"
    assert judge.agreed("--as=eve", "--as-group=z", as_user="eve", as_groups=("z",)) == "eve"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"user": {}}, "no credentials"),
        ({"user": {"auth-provider": {"name": "unknown"}}}, "no credentials"),
        ({"user": {"tokenFile": "missing"}}, "missing"),
        ({"user": {"token": "SECRET\nSECRET"}}, "line break"),
        ({"user": {"token": ["SECRET"]}}, "Unauthorized"),
        ({"user": {"token": "SECRET", "as-groups": ["x"]}}, "need `as`"),
        ({"user": {"client-certificate-data": encoded("SECRET"), "client-key-data": encoded("SECRET")}}, "not a pair"),
        ({"cluster": {"certificate-authority": "missing"}}, "missing"),
        ({"cluster": {"certificate-authority": "config"}}, "no certificate"),
        ({"cluster": {"insecure-skip-tls-verify": True}}, "both"),
        ({"cluster": {"certificate-authority": None, "insecure-skip-tls-verify": "false"}}, "without quotes"),
        ({"cluster": {"server": "https://[::1"}}, "HOST:PORT"),
        ({"current": "gone"}, "no context 'gone'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_kubectl_cannot_use_is_refused(judge, change, cause):
    judge.write(**change)
    message = judge.refusal()
    assert cause in message and "SECRET" not in message


def test_a_reload_never_moves_a_running_command_to_another_cluster(judge):
    async def check():
        path = judge.write({"token": "stale"})
        async with connect(Connection()) as client, connect(Connection()) as second:
            config = json.loads(judge.write().read_text())
            path.write_text(json.dumps(config | {"current-context": "another"}))
            assert (await user_of(client))["username"] == "admin"
            judge.write(cluster={"server": f"{judge.server}/another"})
            with pytest.raises(ClusterError, match="start again"):
                await user_of(second)

    asyncio.run(check())

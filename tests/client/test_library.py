"""Where the `kubernetes` library differs from kubectl. When one of these fails, our own code for it can go."""

import asyncio
import json
import os

import pytest
from kubernetes.aio import client, config

from tests.client.test_plugins import answer, with_plugin


def by_library(*paths):
    loaded = client.Configuration()
    asyncio.run(config.load_kube_config(os.pathsep.join(map(str, paths)), None, loaded, persist_config=False))
    return loaded


def token_of(*paths):
    return by_library(*paths).api_key.get("BearerToken", "").removeprefix("Bearer ")


def test_it_takes_the_last_current_context(judge):
    files = [judge.write({"token": name}, file=name, name=name, current=name) for name in ("first", "last")]
    assert token_of(*files) == "last"


def test_it_fails_on_an_empty_file_and_on_utf_16(judge):
    path, empty = judge.write(), judge.folder / "empty"
    empty.touch()
    with pytest.raises(AttributeError):
        by_library(path, empty)
    path.write_text(path.read_text(), "utf-16")
    with pytest.raises(UnicodeDecodeError):
        by_library(path)
    assert judge.agreed() == "admin"


def test_it_hides_a_plugins_prompt_and_failure_and_gives_it_no_cluster(judge, capfd):
    script = f'echo "Code?" >&2; echo "$KUBERNETES_EXEC_INFO" > {judge.folder}/seen; echo noise'
    with_plugin(judge, script, command=str(judge.folder / "login"), provideClusterInfo=True)
    assert token_of(judge.folder / "config") == "" and "Code?" not in capfd.readouterr().err
    assert "cluster" not in json.loads((judge.folder / "seen").read_text())["spec"]


def test_it_prefers_a_plugin_to_a_token_and_a_token_to_its_file(judge):
    with_plugin(judge, answer(token="issued"), user=judge.admin, command=str(judge.folder / "login"))
    assert token_of(judge.folder / "config") == "issued" and judge.agreed() == "admin"
    (judge.folder / "token").write_text(judge.admin["token"])
    assert token_of(judge.write({"token": "stale", "tokenFile": "token"})) == "stale" and judge.agreed() == "admin"


def test_it_sends_a_token_over_plain_http(judge):
    assert token_of(judge.write({"token": "secret"}, {"server": f"http://127.0.0.1:{judge.plane.port}"})) == "secret"


def test_it_ignores_impersonation_the_proxy_variable_and_an_authority_beside_insecure(judge, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:1")
    loaded = by_library(judge.write(judge.admin | {"as": "someone-else"}, {"insecure-skip-tls-verify": True}))
    assert "someone-else" not in str(vars(loaded)) and loaded.proxy is None and not loaded.verify_ssl

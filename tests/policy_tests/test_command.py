"""The whole command, as a pipeline runs it."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.policy_tests.writing import SCALE, case, write_suite
from tests.support.forking import run_cli
from tests.support.lab import ROOT
from webhook.cli.test.suites import read_suite
from webhook.sandbox import binaries
from webhook.sandbox.control_plane import control_plane
from webhook.sandbox.installation import FIELDGUARD
from webhook.sandbox.processes import free_port, wait_for

EXAMPLES = ROOT / "manifests/examples"


@pytest.fixture
def assets(tmp_path):
    """As setup-envtest leaves them: with no kube-controller-manager."""
    (folder := tmp_path / "assets").mkdir()
    for name in binaries.PROGRAMS:
        (folder / name).symlink_to(binaries.kubernetes() / name)
    return folder


@pytest.fixture
def offline(tmp_path):
    """Nothing is cached, and a download meets a proxy on loopback that is down."""
    kept = {key: value for key, value in os.environ.items() if not key.lower().endswith("_proxy")}
    kept.pop(binaries.ASSETS, None)
    return kept | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "HTTPS_PROXY": f"http://127.0.0.1:{free_port()}"}


@pytest.fixture
def users_cluster():
    """The address of a listener that nothing may connect to."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"https://127.0.0.1:{listener.getsockname()[1]}"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.cluster
def test_the_examples_and_the_scenario_cases_hold_and_exercise_every_rule(assets, offline):
    done = run_cli(
        "test", EXAMPLES, ROOT / "tests/scenarios", "-o", "json", env=offline | {binaries.ASSETS: str(assets)}
    )
    assert done.stderr == ""
    shown = json.loads(done.stdout)
    assert [each for each in shown["cases"] if each["result"] != "ok"] == []
    assert (done.returncode, shown["ok"], shown["unexercised"]) == (0, True, [])
    assert {each["file"] for each in shown["cases"]} > set(map(str, EXAMPLES.glob("*.test.yaml")))


@pytest.mark.cluster
def test_it_leaves_the_users_cluster_alone_and_exits_1_on_a_failure(tmp_path, users_cluster):
    kubeconfig = {
        "clusters": [{"name": "prod", "cluster": {"server": users_cluster}}],
        "users": [{"name": "prod", "user": {"token": "x"}}],
        "contexts": [{"name": "prod", "context": {"cluster": "prod", "user": "prod"}}],
        "current-context": "prod",
    }
    defaults = [
        {"command": verb, "options": [{"name": "server", "default": users_cluster}]} for verb in ("apply", "scale")
    ]
    kuberc = {"apiVersion": "kubectl.config.k8s.io/v1beta1", "kind": "Preference", "defaults": defaults}
    (home := tmp_path / ".kube").mkdir()
    (home / "config").write_text(json.dumps(kubeconfig))
    (home / "kuberc").write_text(json.dumps(kuberc))
    (tmp_path / "tmp").mkdir()
    environment = os.environ | {
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"),
        "HOME": str(tmp_path),
        "TMPDIR": str(tmp_path / "tmp"),
        "KUBECONFIG": str(home / "config"),
        "KUBERNETES_MASTER": users_cluster,
        "https_proxy": users_cluster.replace("https", "http"),
    }
    suite = write_suite(tmp_path / "suite", case("holds", outcome="denied"), case("does not"))
    done = run_cli("--context=prod", "test", suite, "--kubeconfig", home / "config", "-o", "junit", env=environment)
    assert (done.returncode, done.stderr) == (1, "")
    assert [ElementTree.fromstring(done.stdout).get(key) for key in ("tests", "failures")] == ["2", "1"]
    assert sorted(path.name for path in home.iterdir()) == ["config", "kuberc"]
    assert list((tmp_path / "tmp").iterdir()) == []


def test_the_manuals_example_holds(runner_site, tmp_path):
    test = re.findall(
        r"^```yaml\n(.*?)^```", (ROOT / "docs/testing-policies.md").read_text(), re.DOTALL | re.MULTILINE
    )[0]
    shutil.copy(EXAMPLES / "gitops.yaml", tmp_path / "fieldguard-policy.yaml")
    file = write_suite(tmp_path)
    file.write_text(test)
    assert [each.verdict for each in runner_site.run(read_suite(file))] == ["ok", "ok"]


def test_arguments_that_are_not_refused_reach_no_other_cluster(run, users_cluster):
    commands = (
        f"label deploy/web a=b --field-manager -- --server={users_cluster}",
        f"{SCALE} -- --server={users_cluster}",
        f"create --raw {users_cluster}/api/v1/namespaces/default/configmaps -f settings.yaml",
        "create --edit -f settings.yaml",
    )
    results = run(*(case(line, line) for line in commands))
    assert all(each.message for each in results) and "unable to launch the editor" in results[-1].message


@pytest.mark.cluster
def test_it_exits_2_when_a_case_could_not_run(tmp_path):
    """In a real process, with a locale that cannot spell a case's name."""
    suite = write_suite(tmp_path, case("Zo\xeb fails"), case("a typo", "scale deploy/wbe --replicas=1", "denied"))
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run([*FIELDGUARD, "test", suite], env=environment, capture_output=True, text=True)
    assert "Zo\\xeb fails" in done.stdout, done.stderr
    assert done.returncode == 2 and done.stdout.endswith("2 cases: 0 ok, 1 failed, 1 error\n")


@pytest.mark.parametrize(
    ("prelude", "words"),
    [
        ("sys.modules['rattler'] = None", "pip install '.[demo]'; or set KUBEBUILDER_ASSETS"),
        ("import rattler; rattler.solve = None", "check the version and the network; or set KUBEBUILDER_ASSETS"),
        ("os.environ['KUBEBUILDER_ASSETS'] = 'nowhere'", "nowhere has no etcd"),
        ("import webhook.cli.test.command; sys.platform = 'darwin'", "run this in a Linux container"),
    ],
    ids=["no extra", "no download", "no programs", "another system"],
)
def test_with_no_control_plane_one_line_says_what_to_do(offline, prelude, words):
    script = f"import os, sys; {prelude}; from webhook.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-c", script, "test", EXAMPLES], env=offline, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1) and words in done.stderr, done.stderr


@pytest.mark.slow
@pytest.mark.cluster
def test_the_assets_borrow_a_controller_manager_and_yield_to_a_version(assets, monkeypatch):
    monkeypatch.setenv(binaries.ASSETS, str(assets))
    assert binaries.kubernetes(binaries.DEFAULT_KUBERNETES) != assets
    with control_plane() as plane:
        assert plane.programs == assets
        account = "/api/v1/namespaces/default/serviceaccounts/default"
        wait_for("the controllers", lambda: plane.api.call("GET", account).code == 200, 90)

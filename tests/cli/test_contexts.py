"""`report` and `scan` on two real clusters, and one that is down."""

import json

import pytest

from tests.support.lab import KEDA, policy_text, rule
from tests.support.reports import held
from webhook.sandbox.processes import free_port, wait_for


@pytest.fixture
def fleet(lab, live, tmp_path):
    """Runs a command with the contexts `east`, `west` and `down`, in a namespace that both clusters have."""
    places = {"east": lab.plane, "down": lab.plane, "west": live.plane}
    config = {"clusters": [], "users": [], "contexts": [], "current-context": "east"}
    for name, plane in places.items():
        server = f"https://127.0.0.1:{free_port() if name == 'down' else plane.port}"
        cluster = {"server": server, "certificate-authority": str(plane.ca_file)}
        config["clusters"].append({"name": name, "cluster": cluster})
        config["users"].append({"name": name, "user": {"token": plane.admin_token}})
        config["contexts"].append({"name": name, "context": {"cluster": name, "user": name}})
    (tmp_path / "config").write_text(json.dumps(config))
    live.api.call("POST", "/api/v1/namespaces", {"metadata": {"name": lab.namespace}}).ok()
    live.namespace = lab.namespace
    for each in (lab, live):
        each.policy(rule(resources=["configmaps"]), mode="audit")

    def run(*words, **options):
        return lab.cli(*words, "-n", lab.namespace, env={"KUBECONFIG": str(tmp_path / "config")}, **options)

    return run


BOTH = ("--context", "west", "--context", "east")


def test_scan_names_each_cluster_and_goes_on_past_one_that_is_down(lab, live, fleet):
    held(lab, "first"), held(live, "second")
    done = fleet("scan", "--all-contexts", "-o", "json")
    shown = json.loads(done.stdout)
    assert done.returncode == 2 and done.stderr.startswith("error: down: cannot reach the API server")
    assert [each["cluster"] for each in shown["errors"]] == ["down"]
    assert [(each["cluster"], each["name"]) for each in shown["objects"]] == [("east", "first"), ("west", "second")]
    assert shown["objects"][1]["problems"][0]["detail"].endswith("--context west")

    # A policy on standard input can be read only once.
    idle = rule(name="idle", managers=["nobody"], resources=["configmaps"])
    done = fleet("scan", *BOTH, "--policy", "-", stdin=policy_text(rule(resources=["configmaps"]), idle))
    assert done.returncode == 1 and "west: configmaps/second" in done.stdout and "2 problems on 2" in done.stdout
    assert ["east", "ops", "enforce", "1", "1"] in [line.split() for line in done.stdout.splitlines()]
    assert 'warning: east: rule "idle" covers no object' in done.stderr

    assert "cluster" not in fleet("scan", "--context", "west", "--context", "west", "-o", "json").stdout
    unknown = fleet("scan", "--context", "down", "--context", "nowhere")
    assert unknown.returncode == 2 and unknown.stdout == "Not scanned: down, nowhere.\n"
    for flags in ([*BOTH, "-o", "policyreport"], [*BOTH, "--all-contexts"]):
        refused = fleet("scan", *flags)
        assert (refused.returncode, refused.stdout, refused.stderr.count("\n")) == (2, "", 1)


def test_report_names_each_cluster_and_suggests_for_all(lab, live, fleet):
    for each, name in ((lab, "first"), (live, "second")):
        held(each, name).patch({"data": {"a": "taken"}}, user=KEDA, manager="keda").ok()

    def findings():
        found = json.loads(fleet("report", *BOTH, "-o", "json").stdout)["findings"]
        return [(each["cluster"], each["example"]["name"]) for each in found]

    wait_for("both findings", lambda: findings() == [("west", "second"), ("east", "first")], 60)
    done = fleet("report", "--all-contexts", "-o", "wide")
    assert done.returncode == 2 and "Not read: down." in done.stdout
    assert [line.split()[:2] for line in done.stdout.splitlines()[-3:]] == [
        ["CLUSTER", "RULE"],
        ["east", "ops"],
        ["west", "ops"],
    ]
    done = fleet("report", *BOTH)
    assert done.returncode == 0 and f"west: configmaps {lab.namespace}/second" in done.stdout
    [amended] = json.loads(fleet("report", *BOTH, "--suggest", "-o", "json").stdout)["protect"]
    assert amended["allow"][0]["names"] == ["first", "second"]
    fights = json.loads(fleet("report", "--all-contexts", "--fights", "-o", "json").stdout)
    assert (fights["fights"], fights["errors"][0]["cluster"]) == ([], "down")
    assert fleet("report", "--context", "down").returncode == 1

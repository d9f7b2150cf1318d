"""Every command fits the terminal, with names as long as real ones."""

import json

import pytest

from tests.cli.printed import commands_in
from tests.cli.test_report import report
from tests.support.forking import run_cli
from tests.support.lab import ON_CALL, rule
from tests.support.objects import config_map, deployment, in_container, owned_by
from webhook.cli.main import COMMANDS
from webhook.sandbox.processes import wait_for

NAME = "checkout-payment-gateway-eu-west-1"
ROBOT = "system:serviceaccount:continuous-delivery:image-promotion-bot"
VARIABLE = "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT_FOR_THE_PAYMENT_GATEWAY"


def assert_fits(text, width):
    assert text.strip() and [line for line in text.splitlines() if len(line) > width] == []


def busy_namespace(lab):
    lab.policy(rule(name="payments-operator"), mode="audit", inherit=[{"name": "attribution", "labels": ["team"]}])
    assert lab.cli("report", "--reset").returncode == 0
    manifest = deployment(NAME, labels={"team": "a"}, env=[{"name": VARIABLE, "value": "1"}])
    for index in range(7):
        other = lab.applied(deployment(f"{NAME}-{index}"))
        other.patch(in_container(image="app:2"), "strategic", user=ROBOT).ok()
    web = lab.applied(manifest)
    web.patch(in_container(env=[{"name": VARIABLE, "value": "2"}]), "strategic").ok()
    lab.created(owned_by(config_map(NAME), web.get()))
    assert lab.cli("override", f"deploy/{NAME}", "-n", lab.namespace, "--reason", "a long story " * 9).returncode == 0
    web.scale(3, ON_CALL).ok()
    wait_for("the findings", lambda: sum(row["count"] for row in report(lab, "-n", lab.namespace)["findings"]) == 10)
    return manifest


def test_every_command_at_80_and_120_columns(lab):
    manifest, here = busy_namespace(lab), ["-n", lab.namespace]
    lab.policy(rule(name="payments-operator"), inherit=[{"name": "attribution", "labels": ["team"]}])
    manifest["spec"]["template"]["spec"]["containers"][0]["image"] = "app:3"
    scanned = commands_in(lab.cli("scan", *here).stdout)
    for width in (80, 120):
        for command in (
            ["status"],
            ["report"],
            ["report", "--suggest"],
            ["scan", *here],
            ["preview", "-f", "-", "--force-conflicts", *here],
            ["release", "deploy", "--manager", "operator", "--to", "kustomize-controller", *here],
            ["backfill", "cm", *here],
            ["override", f"deploy/{NAME}-0", "--reason", "x", *here],
            ["override", f"deploy/{NAME}-0", "--clear", *here],
        ):
            shown = lab.cli(*command, stdin=json.dumps(manifest), env={"COLUMNS": str(width)}).stdout
            assert_fits(shown, width)
            assert command[0] != "scan" or commands_in(shown) == scanned
    assert_fits(lab.cli("init", *here).stdout, 80)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_fits(command):
    assert_fits(run_cli(command, "--help", env={"COLUMNS": "80"}).stdout, 80)


def test_the_report_leads_with_what_is_stopped_and_can_be_filtered(lab):
    busy_namespace(lab)
    here = ["-n", lab.namespace]

    def outcomes(*flags):
        return sorted(row["outcome"] for row in report(lab, *here, *flags)["findings"])

    lines = lab.cli("report", *here).stdout.splitlines()
    assert [line.split()[:2] for line in lines if line.startswith("would-")] == [
        ["would-deny", ROBOT],
        ["would-deny", "alice"],
        ["would-override", ON_CALL],
    ]
    assert lines[-1] == "Routine: 1 would-inherit. -o wide lists them." and "and more" in "".join(lines)
    assert ".metadata.labels.team" in lab.cli("report", *here, "--outcome", "would-inherit").stdout

    heading, *rows = lab.cli("report", *here, "-o", "wide", env={"COLUMNS": "80"}).stdout.splitlines()[1:6]
    assert heading.split() == ["RULE", "USER", "RESOURCE", "FIELD", "OUTCOME", "COUNT", "FIRST", "LAST", "EXAMPLE"]
    assert all("would-" in row and NAME in row for row in rows)

    [row] = report(lab, *here, "--user", "system:serviceaccount:*")["findings"]
    assert [each["name"] for each in row["examples"]] == [f"{NAME}-{index}" for index in (6, 5, 4, 3, 2)]
    assert row["example"] == row["examples"][0]
    assert outcomes("--rule", "attribution") == ["would-inherit"]
    assert outcomes("--outcome", "would-inherit,would-override") == ["would-inherit", "would-override"]
    assert outcomes("--user", "alice", "--user", ON_CALL, "--rule", "payments-*") == ["would-deny", "would-override"]
    assert "though there are others" in lab.cli("report", "--user", "nobody").stdout
    misspelt = lab.cli("report", "--outcome", "deny")
    assert misspelt.returncode == 2 and "would-deny" in misspelt.stderr

"""`scan` as reports: printed, and published under the component's account."""

import json
from collections import Counter

import pytest
import yaml

from tests.support.flux import kustomization, labels_of, reconcile
from tests.support.lab import ON_CALL, override_annotations, policy_text, rule
from tests.support.objects import binding, config_map, deployment, make, owned_by, role_to_read
from tests.support.reports import COMPONENT, KINDS, held, installed, rights, rows, run_job, stand_ins, stored
from webhook.cli.scan.problems import ScanProblem
from webhook.cli.scan.report_types import APIS
from webhook.cli.scan.reports import reports_of, results_of
from webhook.cli.scan.sweep import Scan
from webhook.kube.discovery import ApiResource
from webhook.policy.load import load_policy
from webhook.sandbox.processes import wait_for

ACCOUNT = "system:serviceaccount:fieldguard-system:fieldguard-reports"
REGISTRATIONS = "mutatingwebhookconfigurations.admissionregistration.k8s.io"


@pytest.fixture(scope="module")
def component(quiet_site):
    with installed(quiet_site.plane, rights()), installed(quiet_site.plane, stand_ins("policyreport")):
        yield


def publish(lab, *flags):
    done = run_job(lab, *flags)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("output", KINDS)
def test_one_result_for_each_problem_the_count_of_the_rest_and_no_value(lab, output):
    lab.policy()
    web = lab.applied(deployment(labels={"team": "VALUE-OF-A-LABEL"}))
    lab.created(owned_by(config_map("child"), web.get()))
    lab.policy(rule(), inherit=[{"name": "teams", "labels": ["team"], "children": ["configmaps"]}])
    lab.created(owned_by(config_map("labelled"), web.get()))
    taken, opened = held(lab, "taken"), lab.applied(config_map("opened"))
    annotations = override_annotations(reason="VALUE-OF-AN-ANNOTATION")
    opened.annotate(annotations, user=ON_CALL).ok()

    done = lab.cli("scan", "-n", lab.namespace, "-o", output, "--context", "sandbox")
    [report] = json.loads(done.stdout)["items"]
    group, version, kind = KINDS[output]
    assert (done.returncode, report["apiVersion"], report["kind"]) == (1, f"{group}/{version}", kind)
    assert (report["metadata"]["namespace"], report["metadata"]["name"]) == (lab.namespace, "fieldguard")
    assert rows([report]) == [
        ("child", "teams", "unlabelled", "fail"),
        ("opened", "ops", "override", "warn"),
        ("taken", "ops", "held", "fail"),
    ]
    assert report["summary"] == {"pass": 2, "fail": 2, "warn": 1, "error": 0, "skip": 0}
    last = report["results"][-1]
    assert last["message"] == '.data.extra: held by "kubectl-patch"'
    assert last["resources"][0]["uid"] == taken.get()["metadata"]["uid"]
    for text in ("VALUE-OF", "--context", *annotations.values()):
        assert text not in done.stdout


def test_publishing_follows_the_cluster_and_leaves_other_reports_alone(lab, component):
    other = lab.new_namespace()
    lab.policy(rule(namespaces=[lab.namespace, other]))
    taken, elsewhere = held(lab, "taken"), held(lab, "elsewhere", other)
    lab.created(make("wgpolicyk8s.io/v1alpha2", "PolicyReport", "kyverno", results=[]))
    said = publish(lab)
    first = stored(lab)["fieldguard"]
    assert rows([first]) == [("taken", "ops", "held", "fail")]

    # It names the types that it cannot see, and of the built-in ones those are only the two that hold secrets.
    named = stored(lab, cluster_scoped=True)["fieldguard"]["metadata"]["annotations"]["fieldguard.io/not-scanned"]
    custom = {
        each["metadata"]["name"] for each in lab.listed("/apis/apiextensions.k8s.io/v1/customresourcedefinitions")
    }
    assert set(named.split(", ")) - custom - {REGISTRATIONS} == {"secrets"}
    assert f"Not scanned: {named}." in said

    assert publish(lab).startswith("Reports: 0 written, 3 unchanged, 0 removed.")
    assert stored(lab)["fieldguard"] == first

    taken.remove("/data/extra").ok()
    lab.api.call("DELETE", elsewhere.path).ok()
    assert publish(lab).startswith("Reports: 1 written, 1 unchanged, 1 removed.")
    assert (stored(lab)["fieldguard"]["results"], stored(lab)["fieldguard"]["summary"]["pass"]) == ([], 1)

    lab.policy()
    publish(lab)
    assert (list(stored(lab)), stored(lab, cluster_scoped=True)) == (["kyverno"], {})


def test_results_of_a_type_that_it_cannot_list_stay_while_their_rule_does(lab, component):
    lab.policy(rule())
    secret = lab.applied(make("v1", "Secret", "keys", data={"a": "MQ=="}))
    secret.patch({"data": {"b": "Mg=="}}).ok()
    publish(lab, "-n", lab.namespace)
    assert stored(lab) == {}

    role = role_to_read("secret-lister", "", "secrets")
    role["rules"][0]["verbs"] = ["list"]
    grant = [lab.created(each, user=None) for each in (role, binding("secret-lister", "User", ACCOUNT))]
    wait_for("the right", lambda: lab.api.call("GET", secret.collection, user=ACCOUNT, groups=[]).code == 200)
    publish(lab, "-n", lab.namespace)
    for thing in grant:
        lab.api.call("DELETE", thing.path).ok()
    wait_for("its end", lambda: lab.api.call("GET", secret.collection, user=ACCOUNT, groups=[]).code == 403)
    assert "secrets" in publish(lab, "-n", lab.namespace)
    assert rows(stored(lab).values()) == [("keys", "ops", "held", "fail")]

    lab.policy(rule(name="renamed"))
    publish(lab, "-n", lab.namespace)
    assert stored(lab) == {}


def test_a_change_of_api_moves_the_reports_and_a_missing_one_is_named(lab, component):
    lab.policy(rule())
    held(lab, "taken")
    publish(lab, "-n", lab.namespace)
    missing = run_job(lab, "-n", lab.namespace, "-o", "openreports")
    assert missing.returncode == 2 and "no CRDs for the reports of openreports.io/v1alpha1" in missing.stderr
    before = stored(lab)["fieldguard"]["results"]
    with installed(lab.plane, stand_ins("openreports")):
        publish(lab, "-n", lab.namespace, "-o", "openreports")
        assert (stored(lab), stored(lab, "openreports")["fieldguard"]["results"]) == ({}, before)


def test_a_namespace_that_is_ending_is_no_failure_and_a_refusal_is(lab, component):
    lab.policy(rule())
    held(lab, "taken")
    reader = role_to_read("lister", "*", "*")
    reader["rules"][0]["verbs"] = ["get", "list"]
    for each in (reader, binding("lister", "ServiceAccount", "lister", lab.namespace)):
        lab.created(each, user=None)
    refused = lab.cli("scan", "--publish", "-n", lab.namespace, "--kubeconfig", lab.kubeconfig_of("lister"))
    assert refused.returncode == 2 and f"refused in {lab.namespace}: " in refused.stderr

    lab.api.call("DELETE", f"/api/v1/namespaces/{lab.namespace}").ok()
    assert publish(lab, "-n", lab.namespace).startswith("Reports: 0 written")


def test_the_account_writes_nothing_but_reports(lab, component):
    def rules_of(user):
        review = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews"
        body = {"spec": {"namespace": "fieldguard-system"}}
        return lab.api.call("POST", review, body, user=user, groups=[]).ok()["status"]["resourceRules"]

    common = rules_of("system:serviceaccount:default:default")
    own = [each for each in rules_of(ACCOUNT) if each not in common]
    writing = {group for each in own for group in each["apiGroups"] if set(each["verbs"]) - {"get", "list"}}
    assert writing == {"wgpolicyk8s.io", "openreports.io"}
    assert not any({"", "*"} & set(each["apiGroups"]) and {"secrets", "*"} & set(each["resources"]) for each in own)


def test_the_jobs_pod_is_admitted_and_not_taken_for_a_server(lab, component):
    job = yaml.safe_load((COMPONENT / "cron-job.yaml").read_text())
    pod = job["spec"]["jobTemplate"]["spec"]["template"]
    pod["metadata"]["name"] = "trial"
    own = "/api/v1/namespaces/fieldguard-system"
    lab.api.call("POST", f"{own}/pods", pod, dryRun="All").ok()
    selector = lab.api.get(f"{own}/services/fieldguard")["spec"]["selector"]
    assert not selector.items() <= pod["metadata"]["labels"].items()


def test_a_part_of_a_scan_is_not_published(lab):
    for flags in (["--policy", "draft.yaml"], ["--rule", "ops"], ["-l", "a=b"], ["-o", "json"]):
        done = lab.cli("scan", "--publish", *flags)
        assert done.returncode == 2 and "replaces whole reports" in done.stderr


def test_applying_the_reports_of_a_draft_leaves_the_live_ones(lab, component, tmp_path):
    lab.policy(rule())
    held(lab, "taken")
    publish(lab, "-n", lab.namespace)
    live = stored(lab)
    (tmp_path / "draft.yaml").write_text(policy_text(rule(exceptFields=[".data.extra"])))
    printed = lab.cli("scan", "-n", lab.namespace, "-o", "policyreport", "--policy", tmp_path / "draft.yaml").stdout
    lab.plane.kubectl("apply", "-f", "-", stdin=printed)
    assert stored(lab).keys() == {"fieldguard", "fieldguard-draft"} and stored(lab).items() >= live.items()
    publish(lab, "-n", lab.namespace)
    assert stored(lab) == live


def test_an_account_that_sees_less_removes_nothing_but_its_own_results(lab, component):
    lab.policy({"name": "flux", "preset": "flux"})
    lab.created(kustomization(suspend=True))
    paused, web = lab.thing(config_map(labels=labels_of(lab.namespace))), lab.thing(deployment())
    reconcile(paused), reconcile(web)
    publish(lab, "-n", lab.namespace)
    live = stored(lab)
    assert rows(live.values()) == [("settings", "flux", "opted-out", "warn")]

    role = role_to_read(lab.namespace, "", "configmaps")
    role["rules"][0]["verbs"] = ["get", "list"]
    role["rules"].append({"apiGroups": ["wgpolicyk8s.io"], "resources": ["*"], "verbs": ["*"]})
    for each in (role, binding(lab.namespace, "ServiceAccount", "tenant", lab.namespace)):
        lab.created(each, user=None)
    tenant = ("-n", lab.namespace, "--kubeconfig", lab.kubeconfig_of("tenant"))
    paused.patch({"data": {"extra": "1"}}, manager="job").ok()
    publish(lab, *tenant)
    assert [row[2] for row in rows(stored(lab).values())] == ["held", "opted-out"]
    paused.remove("/data/extra", manager="job").ok()
    publish(lab, *tenant)
    assert {name: each["results"] for name, each in stored(lab).items()} == {
        name: each["results"] for name, each in live.items()
    }


def many_results(count, manager="kubectl-edit"):
    scan = Scan(list(load_policy("protect: [{name: flux, preset: flux}]").protect))
    resource = ApiResource("apps", "v1", "deployments", "Deployment", True, (), ())
    fields = [f'.spec.template.spec.containers[name="app"].env[name="V{number}"].value' for number in range(30)]
    for number in range(count):
        obj = {"metadata": {"namespace": "shop", "name": f"web-{number}", "uid": f"{number:036}"}}
        scan.add(resource, obj, ScanProblem("held", "flux", manager, fields, f'by "{manager}"', "fieldguard release"))
    return results_of(scan, 0)


def test_10000_objects_fit_and_one_more_moves_few_results():
    results, places = many_results(10_001, manager="<&>" * 40), []
    for some in (results[1:], results):
        reports = reports_of(APIS["policyreport"], some, {"shop": 7})
        as_go_writes = [json.dumps(each).translate({ord(char): "\\u0000" for char in "<&>"}) for each in reports]
        assert max(map(len, as_go_writes)) < 256 * 1024
        assert sum((Counter(each["summary"]) for each in reports), Counter()) == {"pass": 7, "fail": len(some)}
        places.append({(name, each["metadata"]["name"]) for each in reports for name, *_ in rows([each])})
    assert len(places[1]) == 10_001 and len(places[0] - places[1]) < 100


def test_no_report_has_as_many_passes_as_results():
    """Policy Reporter's e-mail would leave its results out."""
    reports = reports_of(APIS["policyreport"], many_results(2), {"shop": 2})
    assert [(each["metadata"]["name"], len(each["results"]), each["summary"]["pass"]) for each in reports] == [
        ("fieldguard", 2, 0),
        ("fieldguard-passed", 0, 2),
    ]

"""What a case comes to, and how that is shown."""

import json
import signal
from xml.etree import ElementTree

import pytest

from tests.policy_tests.writing import SCALE, SETTINGS, WEB, case, child_of
from tests.support.lab import policy_text, rule
from tests.support.objects import IMAGE, config_map, deployment, make
from webhook.cli.test import output

HOT_FIX = "set image deploy/web app=app:2"
REPLICAS = ".spec.replicas"
FORCED = "apply --server-side --force-conflicts --field-manager=other"
MIXED = policy_text(
    rule(name="denies", fields=[REPLICAS, ".data"]),
    rule(name="reverts", fields=[IMAGE], action="revert"),
    rule(name="warns", fields=[".spec.template.spec.containers[*].env"], mode="warn"),
    rule(name="audits", fields=[REPLICAS, ".metadata.labels"], mode="audit"),
    rule(name="idle", resources=["secrets"]),
)
LABELLED = [deployment(labels={"a": "1"})]


def test_each_outcome_holds_only_where_it_is_true(run):
    commands = {
        "denied": SCALE,
        "reverted": HOT_FIX,
        "warned": "set env deploy/web A=2",
        "passed": "label deploy/web b=2",
    }
    pairs = [(actual, wanted) for actual in commands for wanted in commands]
    results = run(*(case(f"{a} {w}", commands[a], w) for a, w in pairs), policy=MIXED)
    assert [(each.happened.outcome, each.verdict) for each in results] == [
        (actual, "ok" if actual == wanted else "failed") for actual, wanted in pairs
    ]


def test_a_command_that_sends_no_write_is_an_error(run):
    idle = [
        "delete deploy -l no=such",
        f"{HOT_FIX} --dry-run=client",
        "rollout history deploy/web",
        "delete deploy/other --ignore-not-found",
    ]
    *results, on_the_server = run(
        *(case(each, each) for each in idle), case("a", f"{HOT_FIX} --dry-run=server", "denied")
    )
    assert [each.error for each in results] == ["kubectl sent no write, so the policy was not tested"] * len(idle)
    assert on_the_server.verdict == "ok"


def test_rules_fields_and_objects_are_held_to_the_letter(run):
    keys, relabel = {f"k{number}": "1" for number in range(12)}, "label deploy/web a=2 --overwrite"
    wipe, every_key = ["patch", "cm/settings", "-p", '{"data":null}'], [f".data.{key}" for key in keys]
    table = [
        (case("a", SCALE, "denied", rule="denies", fields=[".spec"]), []),
        (case("b", SCALE, "denied", rule="audits"), ["the rule audits had no part in that"]),
        (case("c", relabel, rule="audits", fields=[".metadata.labels.a"]), []),
        (case("d", relabel, fields=[]), [".metadata.labels.a is among the fields too"]),
        (case("e", SCALE, "denied", fields=[REPLICAS, ".spec.paused"]), [".spec.paused is not among the fields"]),
        (case("f", wipe, "denied", [SETTINGS], fields=every_key), []),
        (case("g", wipe, "denied", [SETTINGS], fields=every_key[:-1]), [".data.k11 is among the fields too"]),
        (case("h", HOT_FIX, "reverted", fields=[IMAGE.replace('name="app"', "*")]), []),
        (
            case("i", HOT_FIX, "reverted", fields=[other := IMAGE.replace("app", "db")]),
            [f"{other} is not among the fields", f"{IMAGE} is among the fields too"],
        ),
        (case("j", relabel, object="Deployment.apps/web", labels={"a": 2, "b": None}, annotations={"a": None}), []),
        (case("k", relabel, object="deploy/web", labels={"a": None}), ["the label a of deploy/web is '2', not absent"]),
        (
            case("l", relabel, object="deploy/web", annotations={"a": ""}),
            ["the annotation a of deploy/web is absent, not ''"],
        ),
        (case("m", relabel, object="deploy/other"), ["deploy/other does not exist"]),
    ]
    results = run(*(each for each, _ in table), policy=MIXED, web=LABELLED, settings=[config_map(**keys)])
    assert [(each.error, each.differences) for each in results] == [("", wanted) for _, wanted in table]


def test_the_files_mode_takes_the_place_of_the_policys(holds):
    audit = policy_text(rule(message="Ask the café 🙂"), mode="audit")
    holds(case("as it is", rule="ops"), policy=audit)
    [denied] = holds(case("enforced", outcome="denied"), policy=audit, keys={"mode": "enforce"})
    assert denied.message.endswith("Ask the café 🙂")


def test_any_other_failure_is_an_error_and_never_a_denial(run):
    denial = 'admission webhook "guard.fieldguard.io" denied the request'
    strict = make("v1", "Namespace", "strict", {"pod-security.kubernetes.io/enforce": "restricted"})
    commands = {
        "scale deploy/none --replicas=5": "no objects passed to scale|not found",
        "scale deploy/web --replica=5": "unknown flag",
        "scale deploy/web --replicas=-1": "COUNT must be",
        "apply --server-side -f scaled.yaml": "conflict",
        "run root --image=app -n strict": "violates PodSecurity",
        f"{FORCED} -f scaled.yaml -f invalid.yaml": "is invalid",
        f"{FORCED} -f scaled.yaml -f unknown.yaml": "no matches for kind",
        'patch deploy/web deploy/none -p \'{"spec":{"replicas":5}}\'': "not found",
        f"scale 'deploy/{denial}' --replicas=5": "",
    }
    results = run(
        *(case(line, line, "denied", [WEB, {"file": "strict.yaml"}]) for line in commands),
        case("the control", f"{FORCED} -f scaled.yaml", "denied"),
        strict=[strict],
        scaled=[deployment(replicas=5)],
        invalid=[config_map("Not_A_Name")],
        unknown=[make("example.com/v1", "Unknown", "x")],
    )
    assert [each.verdict for each in results] == ["error"] * len(commands) + ["ok"]
    for result, words in zip(results, commands.values(), strict=False):
        assert result.happened is None and "kubectl failed" in result.error
        assert any(word in result.message for word in words.split("|")), result.message


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ([deployment(replicas=5)], "denied the request"),
        ([deployment() | {"kind": "Deploymnet"}], "did you mean 'apps/v1 Deployment'?"),
        ([make("example.com/v1", "Widget", "w")], "add its CRD"),
        ([child_of(deployment("other"), config_map())], "its owner Deployment/other is no earlier object"),
        ([config_map() | {"dta": {}}], "dta"),
        ([config_map("a/b")], "is not a name"),
        ([config_map() | {"metadata": {"generateName": "a-"}}], "needs `create: true`"),
        ([make("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "x")], "no other webhook"),
        ("kind: ConfigMap\n\tname: x", "line 2"),
        ("name: x", "Kind"),
        ("", "no objects"),
        ("apiVersion: v1\nkind: ConfigMap\nmetadata: text", "metadata"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_given_that_cannot_be_written_is_an_error_of_its_case_alone(run, content, words):
    broken, sound = run(case("a", given=[WEB, {"file": "bad.yaml"}]), case("b", outcome="denied"), bad=content)
    assert (broken.verdict, sound.verdict) == ("error", "ok")
    assert "bad.yaml" in broken.error and words.lower() in broken.error.lower()


def test_a_write_that_gets_past_a_silent_webhook_is_an_error(run, runner_site, monkeypatch):
    kubectl, server = runner_site.kubectl.run, runner_site.replica.process

    def while_stopped(words, *others, **options):
        server.send(signal.SIGSTOP if "scale" in words else signal.SIGCONT)
        try:
            return kubectl(words, *others, **options)
        finally:
            server.send(signal.SIGCONT)

    monkeypatch.setattr(runner_site.kubectl, "run", while_stopped)
    [result] = run(case("a"))
    assert "the webhook did not answer" in result.error


def test_a_failure_shows_what_was_expected_what_happened_and_the_message(run, capsys):
    results = run(
        case("<b> & 🙂 [red]", HOT_FIX, "reverted"),
        case("scaling is free", labels={"a": "1"}, object="deploy/web"),
        case("a typo", ["label", "deploy/web", "\x1b[31m=x"]),
        policy=MIXED,
        web=LABELLED,
    )
    output.print_suite(results)
    output.print_summary(results)
    text = capsys.readouterr().out
    for words in (
        "  ok      <b> & 🙂 [red]\n",
        "  failed  scaling is free (line 13)\n",
        "expected: passed; object deploy/web; label a '1'\n",
        "happened: denied\n",
        "rule audits, mode audit: would-deny .spec.replicas\n",
        f"alice$ kubectl {SCALE}\n",
        '.spec.replicas (owner "operator", rule "denies")\n',
        "3 cases: 1 ok, 1 failed, 1 error\n",
    ):
        assert words in text
    assert "policy.yaml:warns,idle" in "".join(text.split())  # The folder's length decides where this line breaks.

    shown = json.loads(json.dumps(output.as_json(results)))
    assert (shown["ok"], shown["unexercised"][0]["rules"]) == (False, ["warns", "idle"])
    assert [(each["result"], each["outcome"]) for each in shown["cases"]] == [
        *(("ok", "reverted"), ("failed", "denied"), ("error", None))
    ]
    assert "Ways forward" in shown["cases"][1]["message"]

    junit = ElementTree.fromstring(output.as_junit(results))
    assert [junit.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert [[part.tag for part in each] for each in junit.iter("testcase")] == [[], ["failure"], ["error"]]
    assert junit.find(".//testcase").get("name") == "<b> & 🙂 [red]"
    assert "Ways forward" in junit.findtext(".//failure") and "warns, idle" in junit.findtext(".//system-out")
    assert "\x1b" not in text


def test_files_that_share_a_policy_exercise_it_together(run):
    scaling = run(case("a", outcome="denied"), policy=MIXED)
    fixing = run(case("b", HOT_FIX, "reverted"), policy=MIXED, name="other.test.yaml")
    assert list(output.unexercised(scaling + fixing).values()) == [["warns", "idle"]]

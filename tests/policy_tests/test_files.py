"""Reading test files, which needs no cluster."""

import json
import textwrap

import jsonschema
import pytest
import yaml

from tests.policy_tests.writing import case, write_suite
from tests.support.forking import run_cli
from tests.support.lab import ROOT
from webhook.cli.failures import Failure
from webhook.cli.test.arguments import Arguments
from webhook.cli.test.suites import Mistakes, find_files, read_suite

GOOD = """\
policy: policy.yaml
cases:
  - name: nobody scales by hand
    given:
      - {file: web.yaml, manager: operator, as: "system:serviceaccount:billing:operator"}
    when: {as: alice, groups: [devs], kubectl: [scale, deploy/web, --replicas=5]}
    expect: {outcome: denied, rule: ops, fields: [.spec.replicas]}
"""


@pytest.fixture
def file(tmp_path):
    return write_suite(tmp_path)


@pytest.mark.parametrize(
    ("right", "wrong", "line", "words"),
    [
        ("cases:", "case:", 2, "did you mean 'cases'?"),
        ("policy.yaml", "polcy.yaml", 1, "did you mean 'policy.yaml'?"),
        ("manager:", "manger:", 5, "did you mean 'manager'?"),
        ("web.yaml", "web.yml", 5, "did you mean 'web.yaml'?"),
        ("billing:operator", "operator", 5, "write system:serviceaccount:NAMESPACE:NAME"),
        ("groups:", "group:", 6, "did you mean 'groups'?"),
        ("[scale,", "[scal,", 6, "did you mean 'scale'?"),
        ("[scale,", "[edit,", 6, "use patch"),
        ("[scale,", "[scale", 6, "put a comma"),
        ("[scale,", "[apply, -f, wbe.yaml,", 6, "did you mean 'web.yaml'?"),
        ("[scale, deploy/web, --replicas=5]", '"scale \'web"', 6, "No closing quotation"),
        ("denied", "deny", 7, "did you mean 'denied'?"),
        ("rule: ops", "rule: opps", 7, "did you mean 'ops'?"),
        ("[.spec", "[spec", 7, "write '.spec.replicas'"),
        ("rule: ops", "labels: {a: b}", 7, "need `object: TYPE/NAME`"),
        ("rule: ops", "object: web", 7, "is not TYPE/NAME"),
        ("outcome: denied, ", "", 7, "this key is required"),
        ("    when", "\twhen", 6, "use spaces"),
        (GOOD, GOOD + GOOD.partition("cases:\n")[2], 8, "two cases are named"),
        (GOOD, f"{GOOD}---\n{GOOD}", 9, "a second document"),
        (GOOD, "policy: policy.yaml\ncases: []", 2, "there are no cases"),
        (GOOD, "", 1, "the file is empty"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_mistake_has_its_line_and_the_nearest_word(file, right, wrong, line, words):
    file.write_text(GOOD.replace(right, wrong))
    with pytest.raises(Mistakes) as raised:
        read_suite(file)
    assert [each for each in raised.value.lines if each.startswith(f"{file}: line {line}: ") and words in each]


@pytest.mark.parametrize(
    "saved",
    [
        GOOD.replace("\n", "\r\n").encode("utf-8-sig"),
        GOOD.encode("utf-16"),
        json.dumps(yaml.safe_load(GOOD), indent="\t").encode(),
        GOOD.replace("denied", "Denied").replace("[devs]", "devs").encode(),
        GOOD.replace("[scale, deploy/web, --replicas=5]", "scale 'deploy/web' --replicas=5").encode(),
    ],
    ids=["windows", "utf-16", "json", "loose", "one line"],
)
def test_it_reads_a_file_as_people_save_it(file, saved):
    file.write_text(GOOD)
    clean = read_suite(file).document
    file.write_bytes(saved)
    assert read_suite(file).document == clean


def test_every_files_mistakes_come_before_a_cluster_starts(tmp_path):
    first = write_suite(tmp_path / "a", case("x"), policy="mode: audit\nprotect: [{name: a, preset: fluks}]")
    second = write_suite(tmp_path / "b", case("x", outcome="pased"))
    done = run_cli("test", tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    policy, outcome = done.stderr.splitlines()
    assert policy.startswith(f"error: {first.with_name('policy.yaml')}: line 2: ") and "'flux'" in policy
    assert outcome.startswith(f"error: {second}: line ") and "'passed'" in outcome
    missing = run_cli("test", tmp_path / "none.yaml")
    assert missing.returncode == 2 and missing.stderr.endswith("none.yaml: No such file or directory\n")


def test_a_folder_gives_its_tests_once_and_nothing_else(tmp_path):
    by_content, by_name = write_suite(tmp_path / "a", name="checks.yml"), tmp_path / "misspelt.test.yaml"
    by_name.write_text("case: []")
    write_suite(tmp_path / ".git")
    assert find_files([tmp_path, by_name]) == [by_content, by_name]
    (tmp_path / "empty").mkdir()
    with pytest.raises(Failure, match="there is no test in"):
        find_files([tmp_path / "empty"])


@pytest.mark.parametrize(
    ("content", "is_suite"),
    [
        (json.dumps(yaml.safe_load(GOOD)).encode(), True),
        (json.dumps(yaml.safe_load(GOOD), indent="\t").encode("utf-8-sig"), True),
        (GOOD.replace("\n", "\r\n").encode("utf-16"), True),
        (GOOD.replace("cases", '"cases"').encode(), True),
        (textwrap.indent(GOOD, "  ").encode(), True),
        (GOOD.replace("nobody", "Zo\xeb").encode("latin-1"), True),
        (GOOD.replace("cases", "\tcases").encode(), True),
        (b"kind: ConfigMap\nname: cases\ndata: {cases: a}\nnote: 'b\ncases: c'", False),
        (b"- cases", False),
        (b"{{- if .Values.on }}", False),
    ],
)
def test_a_suite_is_found_by_what_it_holds_however_it_is_saved(tmp_path, content, is_suite):
    named, other = write_suite(tmp_path), tmp_path / "z.yaml"
    other.write_bytes(content)
    assert find_files([tmp_path]) == [named, other][: 1 + is_suite]


@pytest.mark.parametrize(
    "words",
    [
        *("--server=x", "--server x", "-s x", "-sx", "-As=x", "--kubeconfig=x", "--context x", "--cluster=x"),
        *("--user=x", "--token=x", "--kuberc=x", "--client_key=x", "--as=x", "--as_group x", "-k x", "--kustomize=x"),
        *("-f https://127.0.0.1", "-Rfhttp://127.0.0.1", "--filename=a.yaml,https://127.0.0.1"),
    ],
)
def test_arguments_that_lead_elsewhere_are_refused(words):
    for line in (f"apply {words}", f"{words} apply"):
        with pytest.raises(ValueError, match=r"not allowed|no URL"):
            Arguments(line.split())


@pytest.mark.parametrize("line", ["config use-context x", "proxy", "fieldguard status", "get pods", "-n", "-- scale"])
def test_only_commands_that_write_are_run(line):
    with pytest.raises(ValueError, match="not a kubectl command that writes"):
        Arguments(line.split())


def test_arguments_that_only_look_alike_are_taken():
    arguments = Arguments(["kubectl", "-n", "shop", "run", "x", "--annotations=a=https://b", "--", "app", "--server=c"])
    assert arguments.namespace == "shop"
    assert arguments.for_server("ours", {})[-4:] == ["--server=ours", "--", "app", "--server=c"]


def test_the_shipped_schema_is_current_and_judges_as_the_command_does():
    shipped = (ROOT / "webhook/cli/test/test.schema.json").read_text()
    assert run_cli("test", "--schema").stdout == shipped, "save the output of: fieldguard test --schema"
    validator = jsonschema.Draft202012Validator(json.loads(shipped))
    for text in (GOOD, *(path.read_text() for path in find_files([ROOT / "manifests/examples"]))):
        validator.validate(yaml.safe_load(text))
    for right, wrong in (("denied", "deny"), ("manager:", "manger:"), ("outcome: denied, ", "")):
        assert not validator.is_valid(yaml.safe_load(GOOD.replace(right, wrong)))


def test_each_example_policy_has_its_test():
    examples = ROOT / "manifests/examples"
    tested = {read_suite(path).policy_path for path in find_files([examples])}
    assert tested == {path for path in examples.glob("*.yaml") if path.suffixes == [".yaml"]}


def test_a_cases_name_is_prose(tmp_path):
    name = "Zo\xeb\xa0may not \U0001f468\u200d\U0001f52c"
    assert read_suite(write_suite(tmp_path, case(name))).document.cases[0].name == name

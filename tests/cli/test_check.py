import json

import jsonschema
import pytest
import yaml

from tests.support.forking import run_cli
from tests.support.lab import ROOT

GOOD = "protect:\n  - name: flux\n    preset: flux\n"
IN_CONFIG_MAP = """\
apiVersion: v1
kind: Namespace
metadata: {name: x}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: fieldguard
data:
  policy.yaml: |
    protect:
      - name: flux
        presets: flux
"""


def run(*arguments, stdin=b""):
    done = run_cli(*arguments, stdin=stdin, env={"HOME": "/none"})
    assert b"Traceback" not in done.stderr
    return done.returncode, done.stdout.decode(), done.stderr.decode()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_valid_policy_from_a_file_or_standard_input(tmp_path, encoding):
    (tmp_path / "p.yaml").write_bytes(GOOD.encode(encoding))
    expected = (0, "valid: 1 protect rule, 0 inherit rules, mode audit\n", "")
    assert run("check", tmp_path / "p.yaml") == run("check", "-", stdin=GOOD.encode(encoding)) == expected


def test_an_error_in_a_config_map_has_the_files_own_line():
    code, _, errors = run("check", "-", stdin=IN_CONFIG_MAP.encode())
    assert (code, errors) == (1, "error: line 13: protect[0].presets: unknown key; did you mean 'preset'?\n")


def test_a_config_map_as_kubectl_get_prints_it():
    listed = {
        "kind": "List",
        "items": [{"kind": "ConfigMap", "metadata": {"name": "x"}, "data": {"policy.yaml": GOOD}}],
    }
    code, output, _ = run("check", "-", "-o", "json", stdin=json.dumps(listed, indent="\t").encode())
    warning = {"line": 7, "key": "items[0].metadata.name", "message": "only the ConfigMap 'fieldguard' is read"}
    assert (code, json.loads(output)) == (0, {"valid": True, "errors": [], "warnings": [warning]})


def test_warnings_do_not_fail():
    code, _, warnings = run("check", "-", stdin=b"inherit: [{name: a, labels: [canary]}]")
    assert code == 0 and "is a marker" in warnings


def test_what_cannot_be_read(tmp_path):
    assert run("check", tmp_path / "none.yaml") == (1, "", f"error: {tmp_path}/none.yaml: No such file or directory\n")
    assert run("check", "-") == (1, "", "error: line 1: the policy is empty: for no rules, write `protect: []`\n")
    misspelt = IN_CONFIG_MAP.replace("ConfigMap", "Configmap").encode()
    assert "line 6: kind: the policy goes in an object of kind ConfigMap" in run("check", "-", stdin=misspelt)[2]
    assert "line 2: this is not UTF-8" in run("check", "-", stdin=b"mode: audit\n# caf\xe9\n")[2]


def test_the_shipped_schema_is_current_and_judges_as_check_does():
    shipped = (ROOT / "webhook/policy/policy.schema.json").read_text()
    assert run("check", "--schema")[1] == shipped, "run: fieldguard check --schema > webhook/policy/policy.schema.json"
    validator = jsonschema.Draft202012Validator(json.loads(shipped))
    for example in (path for path in (ROOT / "manifests/examples").glob("*.yaml") if path.suffixes == [".yaml"]):
        validator.validate(yaml.safe_load(next(yaml.safe_load_all(example.read_text()))["data"]["policy.yaml"]))
    validator.validate(yaml.safe_load("exempt:\ninherit:\nprotect: [{name: a, managers: one}]"))
    for bad in ("mode: loud", "protect: [{name: a, manager: b}]", "inherit: [{name: a}]"):
        assert not validator.is_valid(yaml.safe_load(bad))

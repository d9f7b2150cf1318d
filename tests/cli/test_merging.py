"""`report --suggest --merge` keeps a policy as its author wrote it."""

import pytest
import yaml

from webhook.cli.failures import Failure
from webhook.cli.report.merging import as_yaml, merged_text
from webhook.cli.report.suggestions import Suggestions
from webhook.cli.report.survey import Survey
from webhook.policy.load import load_policy
from webhook.state.findings import Row

BLOCK = """\
# Our policy, für alle.
---
mode: warn  # For now.

protect:
  # Seen on 3 objects.
  - name: operators
    preset: operators # The default.
    namespaces: [shop]
  # - name: children

  # Deploys.
  - {name: flux, preset: flux}

# What we watch.
observe:
  - name: 'all'
"""


def merged(text, field=".data.a", manager="operator", parents=("Widget.example.com",)):
    key = ("all", "audit", "undone", "system:serviceaccount:shop:operator", "configmaps", field, "kubectl", "shop")
    seen = {"manager": manager, "parents": parents, "makers": (manager,), "guards": ("changes",)}
    rows = [Row(*key, 1, 1, 1, "settings", "", False, {}, **seen)]
    resources = {"Widget.example.com": "widgets.example.com"}
    policy = load_policy(text)
    evidence = Survey(rows, policy).undone()
    return merged_text(text, Suggestions(rows, [rows], resources, policy.document.protect, evidence=evidence))


def test_every_line_stays_and_each_comment_stays_above_what_it_is_about():
    text = merged(merged(merged(BLOCK), ".metadata.labels.a"), manager="no", parents=())
    lines = iter(text.splitlines())
    assert all(line in lines for line in BLOCK.splitlines()), text
    assert "  # - name: children\n\n  # Deploys.\n  - {name: flux" in text and "\n\n# What we watch.\nobserve:" in text
    operators, _, learned = load_policy(text).document.protect
    assert [entry.edits[0].fields for entry in operators.entries] == [[".data"], [".metadata.labels"]]
    assert learned.managers == ["no"]
    assert merged(text) == text and "policy.yaml: |\n" in as_yaml({"data": {"policy.yaml": text}})


@pytest.mark.parametrize(
    "text",
    [
        "protect: []",
        "protect:\n  # None yet.\nobserve: {name: all}\n",
        "observe: {name: all}  # Only this.",
        "protect: {name: operators, preset: operators}",
        "protect:\n  - {name: operators, preset: operators}  # Ours.\n  # The end.\n",
        "\ufeffprotect:\r\n- name: operators\r\n  entries:\r\n  preset: operators # Ours.\r\n",
        "protect:\n- &a {name: a, preset: flux, mode: warn}\n- <<: *a\n  name: b\n  preset: operators\n",
        "protect:\n- name: a\n  preset: operators\n  message: >\n    Ask us.\n# The end.\n",
        '{\n\t"protect": [{"name": "operators", "preset": "operators"}]\n}',
    ],
)
def test_a_policy_as_people_save_it(text):
    result = merged(text)
    assert [rule.entries[0].edits[0].fields for rule in load_policy(result).document.protect if rule.entries] == [
        [".data"]
    ]
    assert all(line.partition("#")[2] in result for line in text.splitlines())
    assert yaml.safe_load(as_yaml({"data": {"policy.yaml": result}}))["data"]["policy.yaml"] == result


def test_it_refuses_to_change_a_rule_that_only_shares_an_alias():
    text = "protect:\n- &a {name: a, preset: operators}\n- <<: *a\n  name: b\n  namespaces: [other]\n"
    with pytest.raises(Failure, match="through an alias"):
        merged(text)

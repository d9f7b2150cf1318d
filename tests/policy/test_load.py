import json
import re
from contextlib import suppress

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.support.lab import policy_text, rule
from tests.support.strategies import damaged
from webhook.admission.verdict import Settings
from webhook.policy.globs import Globs
from webhook.policy.lint import lint
from webhook.policy.problems import PolicyError
from webhook.registration.webhooks import accept_policy, build_webhooks

PLAIN = """\
apiVersion: fieldguard.io/v1
kind: Policy
mode: enforce
protect:
  - name: ops
    managers: [operator]
    selector: {matchLabels: {a: "no", b: "1.10"}}
"""
EVERY_KEY = policy_text(
    {"name": "flux", "preset": "flux", "namespaceSelector": {"matchExpressions": [{"key": "a", "operator": "Exists"}]}},
    rule(
        action="revert",
        resources=["deployments.apps", "*.example.com"],
        selector={"matchLabels": {"tier": "core"}},
        fields=[".spec"],
        exceptFields=[".spec.x[*].y"],
        allow=[{"users": ["u"], "groups": ["g"], "managers": ["m"], "fields": [".spec.replicas"]}],
        namespaces=["a-*"],
        exceptNamespaces=["a-b"],
    ),
    failurePolicy="Fail",
    exempt={"namespaces": ["sandbox-*"], "users": ["u"], "groups": ["g"]},
    inherit=[
        {
            "name": "i",
            "labels": ["x/*"],
            "exceptLabels": ["x/y"],
            "parents": ["pods"],
            "children": ["pods"],
            "required": True,
        }
    ],
)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        f"# comment\n---\n{PLAIN}---\n...\n",
        json.dumps(yaml.safe_load(PLAIN), indent="\t"),
        PLAIN.replace("enforce", "Enforce\t# now"),
        PLAIN + "inherit:\nexempt: {}\n",
        PLAIN.replace("[operator]", "operator").replace('"', ""),
        PLAIN.replace("  - name: ops", "  - <<: {name: ops}"),
        PLAIN.partition("Policy\n")[2],
    ],
)
def test_files_as_people_save_them(text):
    assert accept_policy(text).document.model_dump() == accept_policy(PLAIN).document.model_dump()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("mode:", "Mode:", "line 3: Mode: unknown key; did you mean 'mode'?"),
        ("enforce", "enforcing", "line 3: mode: 'enforcing' is not allowed; did you mean 'enforce'?"),
        ("    managers", "    name: x\n    managers", "line 6: protect[0].name: duplicate key, first on line 5"),
        ("    managers", "    bogus:\n    managers", "line 6: protect[0].bogus: unknown key; use one of name, mode"),
        (
            "matchLabels",
            "matchLabel",
            "line 7: protect[0].selector.matchLabel: unknown key; did you mean 'matchLabels'?",
        ),
        ("    managers: [operator]\n", "", "line 5: protect[0]: a protect rule needs managers, parents or a preset"),
        ("[operator]", "[*-operator]", "line 6: not valid YAML"),
        ("[operator]", "[*.x]", "put quotes around"),
        ("    managers", "\tmanagers", "use spaces, not tabs"),
        (
            "[operator]",
            "[operator]\n    namespaces: a, b",
            "line 7: protect[0].namespaces[0]: 'a, b' is not a namespace",
        ),
        ("[operator]", "[operator]\n    allow: {fields: [.a]}", "line 7: protect[0].allow[0]: an allow entry needs"),
        ("[operator]", "[operator]\n    writers: {users: 'system:serviceaccount:a'}", "NAMESPACE:NAME"),
        ("protect:\n", "protect:\n  - {name: ops, preset: helm}\n", "line 6: protect[1].name: two rules are named"),
        ("protect:\n", "---\nprotect:\n", "line 5: a second document"),
        ("kind: ", "kind:\u00a0", "no-break space"),
        ("apiVersion", "```yaml\napiVersion", "remove the Markdown fence"),
        ("apiVersion", "// note\nx\napiVersion", "a comment starts with #"),
        (PLAIN, "# nothing yet\n", "the policy is empty"),
        ("/v1", "/v2", "did you mean 'fieldguard.io/v1'?"),
    ],
)
def test_an_error_gives_line_key_and_a_suggestion(old, new, message):
    with pytest.raises(PolicyError, match=re.escape(message)):
        accept_policy(PLAIN.replace(old, new))


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        *((name, "deployments.apps") for name in ("Deployment", "deploy", "deployments", "deployment.apps")),
        *((name, "deployments.apps") for name in ("deployments.v1.apps", "apps/v1/Deployment", "deploymnts.apps")),
        ("configmaps.core", "configmaps"),
        ("hpa", "horizontalpodautoscalers.autoscaling"),
        ("ingresses", "ingresses.networking.k8s.io"),
        ("widgets", "plural.group"),
    ],
)
def test_a_misspelt_resource_never_silently_matches_nothing(written, meant):
    with pytest.raises(PolicyError, match=f"write '?{re.escape(meant)}"):
        accept_policy(policy_text(rule(resources=[written])))


def test_a_character_that_json_escapes_as_two_halves_is_one():
    text = json.dumps({"protect": [{"name": "ops", "managers": ["tool-\U0001f600"]}]})
    assert "tool-\U0001f600" in accept_policy(text).protect[0].managers
    with pytest.raises(PolicyError, match="managers"):
        accept_policy(text.replace("\\ude00", ""))


def test_every_built_in_resource_is_known_by_its_name(lab):
    names = lab.plane.kubectl("api-resources", "-o", "name", "--verbs=patch").stdout.split()
    assert len(names) > 40 and accept_policy(policy_text(rule(resources=names)))


def test_what_would_exhaust_us_or_the_api_server_is_refused():
    laughs = "a0: &a0 [x, x, x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12))
    huge = policy_text(rule(writers={"users": [f"user-number-{index}" for index in range(7000)]}), failurePolicy="Fail")
    for text, cause in (
        (laughs, "aliases"),
        ("a: &a [*a]", "aliases"),
        ("[" * 40 + "]" * 40, "30 levels"),
        ("[" * 5000, "nested"),
        (huge, "100000 allowed"),
    ):
        with pytest.raises(PolicyError, match=cause):
            accept_policy(text)


def accepted_or_refused(text):
    with suppress(PolicyError):
        policy = accept_policy(text)
        lint(policy)
        assert json.dumps(build_webhooks(Settings(policy)), ensure_ascii=False).encode().isascii()


@given(st.just(json.dumps(yaml.safe_load(EVERY_KEY))).map(json.loads).flatmap(damaged))
def test_fuzzed_structure(document):
    accepted_or_refused(json.dumps(document))


@given(
    st.integers(0, len(EVERY_KEY)), st.integers(0, 9), st.text(alphabet="-:[]{}&*!|>'\"\\%@\t\n ?<x\x00é", max_size=5)
)
def test_fuzzed_text(position, length, inserted):
    accepted_or_refused(EVERY_KEY[:position] + inserted + EVERY_KEY[position + length :])


@given(st.text("ab*./", max_size=6), st.text("ab./", max_size=6))
def test_a_star_crosses_dots_and_slashes(pattern, name):
    assert (name in Globs([pattern])) == bool(re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), name))

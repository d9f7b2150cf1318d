"""An object whose managedFields nest deeper than Python's stack is skipped, with one line."""

import json

import pytest

from tests.support.lab import rule
from tests.support.objects import config_map, owned_by, widget
from webhook.kube import deep_json


def nested(depth, sibling=""):
    return '{"f:a":' * depth + "{}" + f"{sibling}}}" * depth


def make_deep(thing, depth, sibling=""):
    entry = '{"manager":"deep","operation":"Update","apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":%s}'
    patch = '[{"op":"add","path":"/metadata/managedFields/-","value":%s}]' % (entry % nested(depth, sibling))
    # The reply is too deep for the test's own client, which raises once the write is stored.
    try:
        thing.patch(patch.encode(), "json").ok()
    except RecursionError:
        assert depth > 900


def test_commands_skip_it_and_do_the_rest(lab):
    lab.policy()
    parent = lab.created(widget(labels={"team": "a"})).get()
    things = [lab.applied(owned_by(config_map(name), parent)) for name in ("deep", "deeper", "plain")]
    try:
        make_deep(things[0], 600, ',"f:b":{}')
        make_deep(things[1], 1100)
        lab.policy(rule(), inherit=[{"name": "teams", "labels": ["team"]}])
        here = ["-n", lab.namespace]
        skipped = [
            f"warning: skipped configmaps/{name} -n {lab.namespace}: it is nested more than 256 levels deep"
            for name in ("deep", "deeper")
        ]
        for command, code, words in (
            (["init"], 0, "1 object (configmaps)"),
            (["scan"], 1, "configmaps/plain"),
            (["owners", "cm"], 0, "name: plain"),
            (["backfill", "--apply"], 0, "Changed 1 object"),
            (["release", "--manager", "operator", "--apply"], 0, "Changed 1 object"),
        ):
            done = lab.cli(*command, *here)
            assert (done.returncode, done.stderr.splitlines()) == (code, skipped) and words in done.stdout, command
        assert lab.cli("owners", "cm/deeper", *here).stderr == skipped[1].replace("warning: skipped", "error:") + "\n"
        for flags in (["--reason", "to mend it"], ["--clear"]):
            assert lab.cli("override", "cm/deeper", *here, *flags).returncode == 0
    finally:
        lab.kubectl("delete", "cm", "deep", "deeper", user=None)


@pytest.mark.parametrize("sibling", ["", ',"f:b":{}', ',"}}\\"\\\\":[]'])
@pytest.mark.parametrize(("depth", "is_deep"), [(3, False), (200, False), (300, True), (9000, True)])
def test_only_the_deep_item_of_a_list_is_marked(depth, is_deep, sibling):
    plain = {"metadata": {"name": '{{["\\'}}
    items = deep_json.decode(f'{{"kind":"List","items":[{json.dumps(plain)},{nested(depth, sibling)}]}}'.encode())[
        "items"
    ]
    assert items[0] == plain and (deep_json.TOO_DEEP in items[1]) == is_deep

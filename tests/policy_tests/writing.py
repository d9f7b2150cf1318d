"""Writes test files for `fieldguard test`, with their policy and manifests."""

import json

import yaml

from tests.support.lab import OPERATOR, policy_text, rule
from tests.support.objects import config_map, deployment

SCALE = "scale deploy/web --replicas=5"
WEB = {"file": "web.yaml", "manager": "operator", "as": OPERATOR}
SETTINGS = WEB | {"file": "settings.yaml"}


def case(name, kubectl=SCALE, outcome="passed", given=(WEB,), when=None, **expect):
    when = {"as": "alice", "kubectl": kubectl} | (when or {})
    return {"name": name, "given": list(given), "when": when, "expect": {"outcome": outcome, **expect}}


def write_suite(folder, *cases, policy=None, name="policy.test.yaml", keys=None, **files):
    """Each of `files` is a manifest's name with its objects, or with its text."""
    folder.mkdir(exist_ok=True)
    (folder / "policy.yaml").write_text(policy or policy_text(rule()))
    for stem, content in ({"web": [deployment()], "settings": [config_map()]} | files).items():
        (folder / f"{stem}.yaml").write_text(content if isinstance(content, str) else yaml.safe_dump_all(content))
    document = json.loads(json.dumps({"policy": "policy.yaml", **(keys or {}), "cases": cases}))
    (folder / name).write_text(yaml.safe_dump(document, sort_keys=False))
    return folder / name


def within(namespace, obj):
    return obj | {"metadata": obj["metadata"] | {"namespace": namespace}}


def child_of(owner, obj):
    """With no UID."""
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"]}
    return obj | {"metadata": obj["metadata"] | {"ownerReferences": [reference]}}

"""`report --suggest --merge`: the installed ConfigMap with the suggestions added, and its comments kept."""

import io
import re
from difflib import SequenceMatcher
from typing import Any

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, SingleQuotedScalarString

from webhook.cli.failures import Failure
from webhook.cli.report.suggestions import Suggestions
from webhook.fields.paths import LAST_APPLIED
from webhook.kube.client import Object
from webhook.policy.load import POLICY_KEY, load_policy, policy_text
from webhook.policy.model import Document
from webhook.policy.problems import PolicyError
from webhook.policy.source import normalise
from webhook.registration.webhooks import accept_policy

_SHORT_LIST = 70
_NO_WRAPPING = 100_000
_BY_HAND = "Leave out --merge, and add the suggestions by hand"


def merged_config_map(config_map: Object, suggestions: Suggestions) -> Object:
    stored = config_map["metadata"]
    annotations = {key: value for key, value in stored.get("annotations", {}).items() if key != LAST_APPLIED[2][2:]}
    metadata = {key: stored.get(key) for key in ("name", "namespace", "labels")} | {"annotations": annotations}
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {key: value for key, value in metadata.items() if value},
        "data": config_map["data"] | {POLICY_KEY: merged_text(policy_text(config_map), suggestions)},
    } | {key: config_map[key] for key in ("binaryData",) if key in config_map}


def as_yaml(config_map: Object) -> str:
    """The policy becomes a block, unless it holds a character that only a quoted string can."""

    class Dumper(yaml.SafeDumper):
        pass

    def represent(dumper: Dumper, text: str) -> yaml.ScalarNode:
        return dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)

    Dumper.add_representer(str, represent)
    return yaml.dump(config_map, Dumper=Dumper, sort_keys=False, allow_unicode=True)


def merged_text(text: str, suggestions: Suggestions) -> str:
    if suggestions.as_json()["protect"] == [] and not suggestions.people:
        return text
    expected = load_policy(text).document.model_dump(by_alias=True, exclude_unset=True)
    _add(expected, suggestions)
    editor = YAML()
    editor.preserve_quotes, editor.width = True, _NO_WRAPPING
    text = normalise(text)
    if re.search(r"^(protect|observe|inherit):.*\n(\s*(#.*)?\n)* +- ", text, re.MULTILINE):
        editor.indent(mapping=2, sequence=4, offset=2)
    # The library drops the comments above a `---`.
    start = re.match(r"(\s*(#.*)?\n)*---(\s+#.*)?\n|", text)
    head, written = start[0] if start else "", io.StringIO()
    try:
        document = editor.load(text.removeprefix(head))
        _add(document, suggestions)
        editor.dump(document, written)
        merged = accept_policy(head + _with_comments_in_place(text.removeprefix(head), written.getvalue()))
    except (YAMLError, PolicyError) as error:
        raise Failure(f"the suggestions cannot be merged into the policy: {error}. {_BY_HAND}") from None
    if merged.document != Document.model_validate(expected):
        raise Failure(f"merging would change other rules too, which share a part through an alias. {_BY_HAND}")
    return merged.text


def _add(document: dict[str, Any], suggestions: Suggestions) -> None:
    rules = document.get("protect") or []
    for rule in rules if isinstance(rules, list) else [rules]:
        for amendment in suggestions.amendments.get(rule["name"], ()):
            if not amendment.doubt:
                _add_item(rule, amendment.key, amendment.value, amendment.goes_first)
    for new in suggestions.new_rules:
        if not new.doubt:
            _add_item(document, "protect", new.keys)
    for name in suggestions.people:
        _add_item(document, "people", name)


def _add_item(parent: dict[str, Any], key: str, item: Any, goes_first: bool = False) -> None:
    """One value may stand for a list. A list that an alias shares is copied first."""
    old = parent.get(key)
    items = old if isinstance(old, list) else [old] if old else []
    if not isinstance(parent, CommentedMap):
        parent[key] = [item, *items] if goes_first else [*items, item]
        return
    if not isinstance(items, CommentedSeq) or not items or items.fa.flow_style() or items.anchor.value:
        parent[key] = items = CommentedSeq(items)
    items.insert(0 if goes_first else len(items), _styled(item))


def _with_comments_in_place(before: str, after: str) -> str:
    """The library puts new lines below the comments that head the next rule. They belong above them."""
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    lines: list[str] = []
    for tag, _, _, start, end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        place = len(lines)
        while tag == "insert" and place and lines[place - 1].strip()[:1] in ("", "#"):
            place -= 1
        lines[place:place] = new[start:end]
    return "".join(lines)


def _styled(value: Any) -> Any:
    """Texts are quoted, as the library writes YAML 1.2, and to us a bare `on` or `no` is not a text."""
    if isinstance(value, dict):
        return CommentedMap((key, _styled(each)) for key, each in value.items())
    if isinstance(value, list):
        items = CommentedSeq(map(_styled, value))
        if all(isinstance(each, str) for each in value) and len(", ".join(value)) < _SHORT_LIST:
            items.fa.set_flow_style()
        return items
    if isinstance(value, str):
        is_plainer = '"' in value and value.isprintable()
        return SingleQuotedScalarString(value) if is_plainer else DoubleQuotedScalarString(value)
    return value

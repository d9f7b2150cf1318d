"""A file's YAML or JSON documents. The API server types YAML exactly as kubectl does, so here all scalars stay text."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import yaml

from webhook.policy.problems import PolicyError, Problem
from webhook.policy.size import require_modest_aliases
from webhook.policy.source import syntax_problem

_UNQUOTED = "!"
"""The tag that we give a scalar with no quotes and no tag of its own. It is written back with none."""
_NULLS = ("", "~", "null", "Null", "NULL")
_SPACE = re.compile(r"\s*")


class ManifestDocument(dict[str, Any]):
    """A whole document, which is sent as it was written. A part of it, or a changed copy, is a plain dict."""

    text: str


class _Scalar(str):
    tag: str


class _ManifestLoader(yaml.composer.Composer, yaml.CBaseLoader):
    """libyaml parses, as kubectl's parser is a port of it."""

    def __init__(self, text: str) -> None:
        yaml.CBaseLoader.__init__(self, text)
        yaml.composer.Composer.__init__(self)

    def compose_node(self, parent: Any, index: Any) -> Any:
        event: Any = self.peek_event()
        if not isinstance(event, yaml.AliasEvent):
            self.anchors.pop(event.anchor, None)  # kubectl lets a name be used again.
        if isinstance(event, yaml.ScalarEvent) and event.tag:
            event.implicit = (False, True)  # To kubectl, `! 1` is text.
        return super().compose_node(parent, index)


class _ManifestDumper(yaml.CSafeDumper):
    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012


_ManifestDumper.add_representer(_Scalar, lambda writer, scalar: writer.represent_scalar(scalar.tag, str(scalar)))
for _each in (_ManifestLoader, _ManifestDumper):
    _each.add_implicit_resolver(_UNQUOTED, re.compile(""), None)


def as_yaml(manifest: dict[str, Any]) -> bytes:
    text = (
        manifest.text
        if isinstance(manifest, ManifestDocument)
        else yaml.dump(manifest, Dumper=_ManifestDumper, sort_keys=False)
    )
    return text.encode()


def read_documents(text: str) -> list[tuple[Any, list[str]]]:
    """Each document, with what kubectl passes over in silence there, though it is seldom meant."""
    try:
        values, end = _leading_json(text)
        documents = [_read(json.dumps(value, ensure_ascii=False), 0) for value in values]
        line, rest = text.count("\n", 0, end), text[end:]
        # kubectl reads line by line, and ends the last one too.
        for part in re.split(r"^---", rest.removesuffix("\n") + "\n", flags=re.MULTILINE):
            documents += [_read(part, line)] if part.strip() else []
            line += part.count("\n")
    except RecursionError:
        raise PolicyError(Problem(None, "", "it is nested too deeply")) from None
    except UnicodeEncodeError:
        raise PolicyError(Problem(None, "", "an escape such as \\ud83d is only half a character")) from None
    return documents


def _leading_json(text: str) -> tuple[list[Any], int]:
    """The JSON values that the text starts with, and where they end. YAML may follow."""
    values, end = [], 0
    with suppress(ValueError):
        while (space := _SPACE.match(text, end)) and text.startswith(("{", "["), space.end()):
            value, end = json.JSONDecoder().raw_decode(text, space.end())
            values.append(value)
    return values, end


def _read(text: str, first_line: int) -> tuple[Any, list[str]]:
    doubts: list[str] = []

    def value_of(node: yaml.Node) -> Any:
        if isinstance(node, yaml.SequenceNode):
            return list(map(value_of, node.value))
        if isinstance(node, yaml.ScalarNode):
            scalar = _Scalar(node.value)
            scalar.tag = node.tag
            return None if node.tag == _UNQUOTED and scalar in _NULLS else scalar
        mapping: dict[str, Any] = {}
        written = set()
        for key_node, value_node in node.value:
            key, value, line = value_of(key_node), value_of(value_node), key_node.start_mark.line + 1
            bases = value if isinstance(value, list) else [value]
            if key == "<<" and key.tag == _UNQUOTED and all(isinstance(base, dict) for base in bases):
                for base in reversed(bases):
                    mapping |= base
            elif not isinstance(key, str):
                raise PolicyError(Problem(line, "", "a key must be text: put quotes around it"))
            else:
                if key in written:
                    doubts.append(f"line {first_line + line}: duplicate key {key!r}, of which the last one counts")
                written.add(key)
                mapping[key] = value
        return mapping

    reader = _ManifestLoader(text)
    try:
        if not reader.check_node() or (root := reader.get_node()) is None:
            return None, []
        require_modest_aliases(root)
        value = value_of(root)
    except (yaml.YAMLError, PolicyError) as error:
        problem = error.problems[0] if isinstance(error, PolicyError) else syntax_problem(error, text)
        raise PolicyError(replace(problem, line=first_line + min(problem.line or 1, text.count("\n")))) from None
    if re.search(r"^\.\.\.\s+[^#\s]|\r---", text, re.MULTILINE):
        doubts.append(f"line {first_line + 1}: what follows this document is ignored, for lack of a `---` line")
    if isinstance(value, dict):
        value = ManifestDocument(value)
        value.text = text
    return value, list(dict.fromkeys(doubts))

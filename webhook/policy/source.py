"""Reads YAML or JSON as people save it, and remembers the line of each key.

Every scalar stays text, so `no`, `1.10` and `007` mean what they say as names and label values.
"""

import re
from dataclasses import dataclass, field
from functools import cache
from json import detect_encoding
from typing import Any

import yaml

from webhook.policy.problems import Location, PolicyError, Problem, spell
from webhook.policy.size import MAX_DEPTH, AliasBudget


@dataclass
class Source:
    value: Any = None
    lines: dict[Location, int] = field(default_factory=dict)

    def problem(self, location: Location, message: str) -> Problem:
        nearest = location
        while nearest and nearest not in self.lines:
            # One value where a list is expected has no index in the file.
            without_index = tuple(part for part in nearest if part != 0)
            nearest = without_index if without_index in self.lines else nearest[:-1]
        return Problem(self.lines.get(nearest), spell(location), message)


def decode_text(data: bytes) -> str:
    try:
        return data.decode(detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise PolicyError(Problem(line, "", "this is not UTF-8 text: save the file as UTF-8")) from None


def normalise(text: str) -> str:
    text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if text.lstrip().startswith("{"):
        return text.replace("\t", " ")
    return re.sub(r"(?<![ \t]) *+\t[ \t]*+(?=#|$)", " ", text, flags=re.MULTILINE)


def read_sources(text: str) -> list[Source]:
    """One source for each document that is not empty."""
    text = normalise(text)
    try:
        budget = AliasBudget()
        sources = [_read(node, budget) for node in yaml.compose_all(text, Loader=yaml.SafeLoader)]
    except yaml.YAMLError as error:
        raise PolicyError(syntax_problem(error, text)) from None
    except (RecursionError, ValueError, OverflowError) as error:
        if isinstance(error, PolicyError):
            raise
        raise PolicyError(Problem(None, "", "not valid YAML: it is nested too deeply, or has a bad escape")) from None
    return [source for source in sources if source.value is not None]


def syntax_problem(error: yaml.YAMLError, text: str) -> Problem:
    if isinstance(error, yaml.reader.ReaderError):
        return Problem(text.count("\n", 0, error.position) + 1, "", "not valid YAML: remove the control character")
    mark = getattr(error, "problem_mark", None)
    lines = text.split("\n")[: mark.line + 1] if mark else [""]
    written = lines[-1]
    advice = ""
    if "\t" in written:
        advice = "; use spaces, not tabs"
    elif any("\u00a0" in line for line in lines[-2:]):
        advice = "; replace the no-break space on or above this line with a plain one"
    elif written.startswith("```"):
        advice = "; remove the Markdown fence"
    elif any(line.lstrip().startswith("//") for line in lines):
        advice = "; a comment starts with #, not //"
    elif "alias" in str(error) or re.search(r"\.\w+\[", written):
        advice = "; put quotes around a value that starts with * or holds [ ]"
    return Problem(mark and mark.line + 1, "", f"not valid YAML: {getattr(error, 'problem', error)}{advice}")


def _with_whole_characters(text: str) -> str:
    """JSON escapes an emoji as two halves, which PyYAML leaves apart."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _read(root: yaml.Node, budget: AliasBudget) -> Source:
    budget.spend(root)
    text_of = cache(_with_whole_characters)  # So that the aliases of a text share one copy.
    source = Source(lines={(): root.start_mark.line + 1})

    def refuse(node: yaml.Node, location: Location, message: str) -> PolicyError:
        return PolicyError(Problem(node.start_mark.line + 1, spell(location), message))

    def convert(node: yaml.Node, location: Location) -> Any:
        if len(location) > MAX_DEPTH:
            raise refuse(node, location[:3], f"it is nested more than {MAX_DEPTH} levels deep")
        if not node.tag.startswith("tag:yaml.org"):
            raise refuse(node, location, f"YAML reads {node.tag} as a tag: put quotes around the value")
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag.endswith(":null") else text_of(node.value)
        if isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                source.lines[(*location, index)] = item.start_mark.line + 1
            return [convert(item, (*location, index)) for index, item in enumerate(node.value)]
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise refuse(key, location, "a key must be plain text")
            here = (*location, key.value)
            if key.tag.endswith(":merge"):
                bases = convert(value, here)
                for base in reversed(bases) if isinstance(bases, list) else [bases]:
                    if not isinstance(base, dict):
                        raise refuse(key, here, "only mappings can be merged")
                    merged |= base
                continue
            if key.value in own:
                raise refuse(key, here, f"duplicate key, first on line {source.lines[here]}: merge the two")
            source.lines[here] = key.start_mark.line + 1
            own[key.value] = convert(value, here)
        return merged | own

    source.value = convert(root, ())
    return source

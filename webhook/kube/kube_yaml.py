"""Reads YAML and JSON to the values that kubectl gets from them.

kubectl's parser is a port of libyaml, so libyaml does the parsing here. PyYAML's loader is not used, as
kubectl reads scalars, anchors, repeated keys and `<<` differently.
"""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import yaml

from webhook.kube.kube_scalars import as_sent, key_text, refusal, scalar_value
from webhook.policy.problems import Problem
from webhook.policy.source import syntax_problem

MAX_ALIASED = 30_000_000
"""Roughly the bytes that aliases may add to one document: ten times what the API server takes."""

_SPACE = re.compile(r"\s*")


class Unreadable(Exception):
    def __init__(self, problem: Problem) -> None:
        super().__init__(str(problem))
        self.line = problem.line


@dataclass
class Document:
    value: Any = None
    doubts: list[str] = field(default_factory=list)
    """What kubectl passes over in silence, though it is seldom meant."""


def read_documents(data: bytes) -> list[Document]:
    text = data.decode(json.detect_encoding(data), "replace")
    try:
        documents, position = _leading_json(text)
        line = text.count("\n", 0, position)
        # kubectl reads line by line, and ends each one with a plain newline, the last one too.
        rest = text[position:].replace("\r\n", "\n").removesuffix("\n") + "\n"
        for part in re.split(r"^(?=---)", rest, flags=re.MULTILINE) if rest.strip() else ():
            if part:
                documents.append(_yaml_document(part, line))
                line += part.count("\n")
    except RecursionError:
        raise Unreadable(Problem(None, "", "it is nested too deeply")) from None
    if documents and "\ufffd" in text and "\ufffd".encode() not in data:
        line = text.count("\n", 0, text.index("\ufffd")) + 1
        documents[0].doubts.append(f"line {line}: this is not UTF-8, so some characters are lost")
    return documents


def _leading_json(text: str) -> tuple[list[Document], int]:
    """The JSON values that the text starts with, and where they end. YAML may follow."""
    decoder = json.JSONDecoder(parse_int=_json_number, parse_float=_json_number, parse_constant=_json_number)
    documents, end = [], 0
    with suppress(ValueError):
        while text.startswith(("{", "["), start := _after_space(text, end)):
            value, end = decoder.raw_decode(text, start)
            # Half a surrogate pair is no character, and could not be sent.
            mended = re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(value, ensure_ascii=False))
            documents.append(Document(json.loads(mended)))
    return documents, end


def _after_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _json_number(text: str) -> int | float:
    if not math.isfinite(float(text)):
        raise ValueError(text)
    return as_sent(int(text) if text.lstrip("-").isdigit() else float(text))


def _yaml_document(text: str, first_line: int) -> Document:
    events = yaml.parse(re.sub(r"\A---(?=#)", "--- ", text).encode(), yaml.CBaseLoader)
    builder = _Builder(events, first_line)
    try:
        first = _next_node(events)
        document = Document(first and builder.root(first), builder.doubts)
    except yaml.YAMLError as error:
        problem = syntax_problem(error, text)
        line = first_line + min(problem.line or 1, text.count("\n"))
        raise Unreadable(replace(problem, line=line)) from None
    # kubectl stops here, so a document after a `...`, or in a file whose lines end in CR alone, is never applied.
    with suppress(yaml.YAMLError):
        if _next_node(events) is None:
            return document
    document.doubts.append(f"line {first_line + 1}: what follows this document is ignored, for lack of a `---` line")
    return document


def _next_node(events: Iterator[Any]) -> Any:
    return next((event for event in events if isinstance(event, yaml.NodeEvent)), None)


class _Builder:
    def __init__(self, events: Iterator[Any], first_line: int) -> None:
        self.doubts: list[str] = []
        self._events = events
        self._first_line = first_line
        self._anchors: dict[str, list[Any]] = {}
        self._size = 0
        self._aliased = 0
        self._in_flow = False
        self._not_finite: Any = None

    def root(self, event: Any) -> Any:
        value = self._value(event)
        if self._not_finite:
            try:
                json.dumps(value, allow_nan=False)  # A later key may have replaced it.
            except ValueError:
                raise refusal(self._not_finite, "JSON has no such number: put quotes around it") from None
        return value

    def _value(self, event: Any) -> Any:
        value = self._node(event)
        if isinstance(value, bool) or not isinstance(value, int | float):
            return value
        if not math.isfinite(value):
            self._not_finite = event
        return as_sent(value)

    def _node(self, event: Any) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        # A name belongs to the anchor that began last, so its slot is taken before the content is read.
        slot: list[Any] = []
        if event.anchor:
            self._anchors[event.anchor] = slot
        before = self._size
        self._size += 16
        if isinstance(event, yaml.ScalarEvent):
            if self._in_flow and not event.style and "?" in event.value:
                raise refusal(event, "inside [ ] or { }, kubectl needs quotes around a value with a ?")
            self._size += len(event.value)
            value = scalar_value(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item) for item in self._children(event)]
        else:
            value = self._mapping(event)
        slot += value, self._size - before
        return value

    def _children(self, start: Any) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            self._in_flow = bool(start.flow_style)
            yield event

    def _alias(self, event: Any) -> Any:
        if not self._anchors.get(event.anchor):
            raise refusal(event, "found an alias with no finished anchor before it")
        value, size = self._anchors[event.anchor]
        self._size += size
        self._aliased += size
        if self._aliased > MAX_ALIASED:
            raise refusal(event, "it is too large once its anchors are expanded")
        return value

    def _mapping(self, start: Any) -> dict[str, Any]:
        """What comes last wins, whether it is a repeated key or a merge."""
        mapping: dict[str, Any] = {}
        written = set()
        children = self._children(start)
        for event in children:
            key = key_text(event, self._node(event))
            value = self._value(value_event := next(children))
            if key == "<<" and isinstance(event, yaml.ScalarEvent) and (event.implicit[0] or event.tag):
                for base in reversed(value) if isinstance(value_event, yaml.SequenceStartEvent) else [value]:
                    if not isinstance(base, dict):
                        raise refusal(event, "only mappings can be merged")
                    mapping |= base
                continue
            if key in written:
                line = self._first_line + event.start_mark.line + 1
                self.doubts.append(f"line {line}: duplicate key {key!r}, of which the last one counts")
            written.add(key)
            mapping[key] = value
        return mapping

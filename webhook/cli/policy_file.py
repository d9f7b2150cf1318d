"""A policy in a file: bare, or inside its ConfigMap, among other manifests or not."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from webhook.policy.lint import lint
from webhook.policy.load import EMPTY, POLICY_KEY, policy_text
from webhook.policy.problems import Location, PolicyError, Problem
from webhook.policy.rules import Policy
from webhook.policy.source import Source, decode_text, normalise, read_sources
from webhook.registration.webhooks import NAME, accept_policy


@dataclass(frozen=True)
class PolicyFile:
    policy: Policy
    warnings: list[Problem]


def read_input(name: str) -> str:
    return decode_text(sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes())


def read_policy_file(name: str) -> PolicyFile:
    """Lines in problems are the file's own."""
    text = read_input(name)
    sources = read_sources(text)
    if not sources:
        raise PolicyError(EMPTY)
    config_maps = [(source, *found) for source in sources for found in _config_maps(source.value, ())]
    if not config_maps:
        policy = accept_policy(text)
        return PolicyFile(policy, lint(policy))

    source, location, config_map = max(config_maps, key=lambda found: _name_of(found[2]) == NAME)
    if config_map.get("kind") != "ConfigMap":
        raise PolicyError(source.problem((*location, "kind"), "the policy goes in an object of kind ConfigMap"))
    try:
        embedded = policy_text(config_map)
    except PolicyError as error:
        raise PolicyError(source.problem((*location, "data"), error.problems[0].message)) from None
    try:
        policy = accept_policy(embedded)
    except PolicyError as error:
        raise PolicyError(*_in_file(list(error.problems), text, source, location)) from None
    warnings = _in_file(lint(policy), text, source, location)
    if _name_of(config_map) != NAME:
        warnings.insert(0, source.problem((*location, "metadata", "name"), f"only the ConfigMap {NAME!r} is read"))
    return PolicyFile(policy, warnings)


def _config_maps(value: Any, location: Location) -> Iterator[tuple[Location, dict[str, Any]]]:
    if not isinstance(value, dict):
        return
    if value.get("kind") == "ConfigMap" or (isinstance(value.get("data"), dict) and POLICY_KEY in value["data"]):
        yield location, value
    elif isinstance(value.get("items"), list):
        for index, item in enumerate(value["items"]):
            yield from _config_maps(item, (*location, "items", index))


def _name_of(config_map: dict[str, Any]) -> Any:
    metadata = config_map.get("metadata")
    return metadata.get("name") if isinstance(metadata, dict) else None


def _in_file(problems: list[Problem], text: str, source: Source, location: Location) -> list[Problem]:
    start = source.problem((*location, "data", POLICY_KEY), "").line or 1
    # Only a block keeps its lines; a quoted string is all on one.
    is_block = re.search(r":\s+\|", normalise(text).split("\n")[start - 1]) is not None
    return [replace(problem, line=start + ((problem.line or 0) if is_block else 0)) for problem in problems]

"""Finds test files and reads them. Every mistake in them is reported before a cluster starts."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from webhook.cli import terminal
from webhook.cli.failures import Failure
from webhook.cli.policy_file import PolicyFile, read_input, read_policy_file
from webhook.cli.test.arguments import Arguments
from webhook.cli.test.model import SuiteDocument
from webhook.policy.load import suggest, validate
from webhook.policy.problems import Location, PolicyError, Problem
from webhook.policy.source import Source, normalise, read_sources

_SUFFIXES = (".yaml", ".yml", ".json")


class Mistakes(Exception):
    def __init__(self, path: Path, problems: Sequence[Problem]) -> None:
        self.lines = [f"{path}: {problem}" for problem in problems]
        super().__init__("; ".join(self.lines))


@dataclass(frozen=True)
class Suite:
    """One test file."""

    path: Path
    document: SuiteDocument
    source: Source
    policy_path: Path
    policy_file: PolicyFile

    @property
    def policy_text(self) -> str:
        policy, mode = self.policy_file.policy, self.document.mode
        return json.dumps(policy.source.value | {"mode": mode}, ensure_ascii=False) if mode else policy.text

    @property
    def rules(self) -> list[str]:
        sections = (section for _, section in self.policy_file.policy.document if isinstance(section, list))
        return list(dict.fromkeys(rule.name for section in sections for rule in section))

    @property
    def manifests(self) -> list[Path]:
        names = {given.file for case in self.document.cases for given in case.given}
        names |= {name for case in self.document.cases for name in Arguments(case.when.kubectl).files}
        return [path for name in sorted(names) if (path := self.path.parent / name).is_file()]

    def line_of(self, index: int) -> int | None:
        return self.source.problem(("cases", index), "").line


def find_files(paths: Sequence[Path]) -> list[Path]:
    found: dict[Path, Path] = {}
    for path in paths:
        files = sorted(_in_folder(path)) if path.is_dir() else [path]
        if not files:
            raise Failure(f"there is no test in {path}: name one NAME.test.yaml")
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def _in_folder(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (Path(parent, name) for name in names if not name.startswith(".")):
            is_manifest = path.suffix.lower() in _SUFFIXES
            if is_manifest and (path.stem.endswith(".test") or _has_cases(path)):
                yield path


def _has_cases(path: Path) -> bool:
    """A file that breaks off after the key `policy` counts too, so that its mistake is reported."""
    keys: set[str] = set()
    try:
        data = path.read_bytes()
        for key in _top_level_keys(normalise(data.decode(json.detect_encoding(data), "replace"))):
            keys.add(key)
    except (yaml.YAMLError, OSError):
        if keys & {"policy", "cases"}:
            return True
        terminal.warn(f"skipped {path}: it cannot be read as YAML or JSON; if it is a test, name it to see why")
    return "cases" in keys


def _top_level_keys(text: str) -> Iterator[str]:
    """Of each document. It builds no values, so large manifests and aliases cost little."""
    depth, is_map, is_key = 0, False, True
    for event in yaml.parse(text, Loader=yaml.CSafeLoader):
        if depth == 0:
            is_map, is_key = isinstance(event, yaml.MappingStartEvent), True
        elif depth == 1 and is_map and isinstance(event, yaml.NodeEvent):
            if is_key and isinstance(event, yaml.ScalarEvent):
                yield event.value
            is_key = not is_key
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)


def read_suite(path: Path) -> Suite:
    try:
        source = _only_document(read_sources(read_input(str(path))))
        document = validate(source, SuiteDocument)
        if problem := _missing(path.parent, document.policy):
            raise PolicyError(source.problem(("policy",), problem))
    except PolicyError as error:
        raise Mistakes(path, error.problems) from None
    policy_path = path.parent / document.policy
    try:
        suite = Suite(path, document, source, policy_path, read_policy_file(str(policy_path.absolute())))
    except PolicyError as error:
        raise Mistakes(policy_path, error.problems) from None
    if problems := [source.problem(location, message) for location, message in _mistakes_in(suite)]:
        raise Mistakes(path, problems)
    return suite


def _only_document(sources: list[Source]) -> Source:
    if not sources:
        raise PolicyError(Problem(1, "", "the file is empty: a test needs `policy` and `cases`"))
    if len(sources) > 1:
        raise PolicyError(sources[1].problem((), "a second document starts here: put all cases in one"))
    return sources[0]


def _mistakes_in(suite: Suite) -> Iterator[tuple[Location, str]]:
    folder, names, rules = suite.path.parent, set(), suite.rules
    if not suite.document.cases:
        yield ("cases",), "there are no cases"
    for index, case in enumerate(suite.document.cases):
        here = ("cases", index)
        if case.name in names:
            yield (*here, "name"), f"two cases are named {case.name!r}"
        names.add(case.name)
        for position, given in enumerate(case.given):
            if problem := _missing(folder, given.file):
                yield (*here, "given", position, "file"), problem
        try:
            for name in Arguments(case.when.kubectl).files:
                if not (folder / name).is_dir() and (problem := _missing(folder, name)):
                    yield (*here, "when", "kubectl"), problem
        except ValueError as error:
            yield (*here, "when", "kubectl"), str(error)
        if (rule := case.expect.rule) and rule not in rules:
            yield (*here, "expect", "rule"), f"the policy has no rule {rule!r}{suggest(rule, rules) if rules else ''}"


def _missing(folder: Path, name: str) -> str | None:
    path = folder / name
    if path.is_file():
        return None
    beside = [
        str(Path(name).with_name(each.name)) for each in sorted(path.parent.glob("*")) if each.suffix in _SUFFIXES
    ]
    advice = suggest(name, beside) if beside and not path.is_dir() else ""
    return f"there is no file {name!r}" + (advice if "did you mean" in advice else "; paths count from the test file")

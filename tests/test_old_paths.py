"""The first release's import paths still work. `old_paths.txt` lists them, and `webhook/_moved.py` forwards them."""

import importlib
import inspect
import operator
from pathlib import Path

import pytest


def released():
    modules = {}
    for line in Path(__file__).with_name("old_paths.txt").read_text().splitlines()[1:]:
        if line.startswith(" "):
            modules[next(reversed(modules))].append(line.strip())
        else:
            modules[line] = []
    return modules


def parameters_of(text):
    scope = {}
    exec(f"def released({text}: pass", scope)
    return inspect.signature(scope["released"]).parameters


def broken_calls(old, new):
    """How a call that the old parameters took would fail, or mean something else, with the new ones."""
    for position, (name, was) in enumerate(old.items()):
        now = new.get(name)
        if now is None or now.kind not in (was.kind, was.POSITIONAL_OR_KEYWORD):
            yield f"{name} is gone"
        elif was.kind <= was.POSITIONAL_OR_KEYWORD and list(new).index(name) != position:
            yield f"{name} has moved"
        elif was.default is not was.empty and now.default is now.empty:
            yield f"{name} has lost its default"
    for name, now in new.items():
        if name not in old and now.default is now.empty and now.kind not in (now.VAR_POSITIONAL, now.VAR_KEYWORD):
            yield f"{name} is new and has no default"


@pytest.mark.parametrize(("path", "uses"), released().items(), ids=list(released()))
def test_a_released_module_imports_and_keeps_what_was_used(path, uses):
    module = importlib.import_module(path)
    for use in uses:
        name, _, parameters = use.partition("(")
        found = operator.attrgetter(name)(module)
        if parameters:
            assert list(broken_calls(parameters_of(parameters), inspect.signature(found).parameters)) == [], use


@pytest.mark.parametrize(
    ("new", "broken"),
    [
        ("a, b=1, c=2)", []),
        ("a)", ["b is gone"]),
        ("a, *, b=1)", ["b is gone"]),
        ("a, c=2, b=1)", ["b has moved"]),
        ("a, b)", ["b has lost its default"]),
        ("a, b=1, *, c)", ["c is new and has no default"]),
    ],
)
def test_which_changes_to_a_signature_break_a_caller(new, broken):
    assert list(broken_calls(parameters_of("a, b=...)"), parameters_of(new))) == broken

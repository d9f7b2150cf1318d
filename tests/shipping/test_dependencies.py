"""pyproject.toml declares what the package imports."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from tests.support.lab import ROOT


def declared():
    """The floor of each library, those of the demo included."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    requirements = project["dependencies"] + project["optional-dependencies"]["demo"]
    return dict(re.match(r"([\w-]+)>=([\d.]+)", requirement).groups() for requirement in requirements)


def imported():
    for file in (ROOT / "webhook").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module


def test_every_library_that_is_imported_is_declared_with_a_floor():
    modules = {name.partition(".")[0] for name in imported()} - sys.stdlib_module_names - {"webhook"}
    providers = packages_distributions()
    libraries = {re.sub(r"[_.]", "-", providers[module][0].lower()) for module in modules}
    assert "kubernetes" in libraries and libraries - declared().keys() == set()

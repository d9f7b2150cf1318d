"""Runs a slice of the tests on the image's Python, with each dependency at the floor that pyproject.toml declares.

make test-all WORKERS=0 ARGS=tests/shipping/floors_check.py
"""

import re

from tests.shipping import base_image
from tests.shipping.rendering import run
from tests.shipping.test_dependencies import declared
from tests.support.lab import ROOT

SLICE = (
    "tests/client",
    "tests/pki",
    "tests/policy",
    "tests/cli/test_habits.py",
    "tests/cluster/test_override.py",
    "tests/cluster/test_records.py",
    "tests/cluster/faults/test_bad_input.py",
)
"""Between them they use every library, and TLS in both directions."""

TOOLS = ("pytest", "pytest-xdist", "hypothesis", "jsonschema")


def test_the_floors_work_on_the_images_python(tmp_path):
    run(base_image.python_prefix() / "bin/python3", "-m", "venv", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    floors = [f"{name}=={floor}" for name, floor in declared().items()]
    locked = (ROOT / "requirements-dev.txt").read_text()
    tools = [re.search(rf"^{name}==\S+", locked, re.MULTILINE)[0] for name in TOOLS]
    run(python, "-m", "pip", "install", "--quiet", "--only-binary", ":all:", "--editable", ROOT, *floors, *tools)
    workers = ("--numprocesses=2", "--dist=loadgroup", f"--basetemp={tmp_path}/tests")
    print(run(python, "-m", "pytest", "-q", "--tb=short", "-m", "not slow", *workers, *SLICE, cwd=ROOT))

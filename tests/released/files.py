"""The files that `capture.py` saved: one folder for each release, named after its commit."""

import json
from pathlib import Path

HERE = Path(__file__).parent
RELEASES = sorted(path.parent.name for path in HERE.glob("*/fieldguard.json"))


def captured(release, name):
    """None if that release stored no such thing."""
    path = HERE / release / f"{name}.json"
    return json.loads(path.read_text()) if path.exists() else None

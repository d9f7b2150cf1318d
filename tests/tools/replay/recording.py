"""Reviews from a run beside the real tools, each with the objects around it and the answers that would be right."""

import hashlib
import json
import lzma
import re
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

TWINS = Path(__file__).with_name("twins.jsonl.xz")
FLOWS = Path(__file__).with_name("flows.jsonl.xz")
OPERATORS = Path(__file__).with_name("operators.jsonl.xz")
LEARNING = Path(__file__).with_name("learning.jsonl.xz")

_PEM = re.compile(r"LS0tLS1CRUdJTi[\w+/=]+")
"""A key or a certificate, as a Secret holds it."""

PASS = ["silent", "warned"]


@dataclass
class Record:
    group: str
    """The set-up or the flow."""
    what: str
    right: list[str]
    policy: str
    request: dict
    objects: list[dict]
    time: float = field(default_factory=time.time)


@dataclass
class LearningRecord:
    """All that `--suggest` had to go by, and the edits by which the result is judged."""

    group: str
    time: float
    policy: str
    findings: dict
    objects: list[dict]
    """The parents, and their children's metadata."""
    lessons: list[dict]
    """The `kind` and the `fate` of each edit that was watched."""
    cases: list[dict] = field(default_factory=list)
    """The same of each other edit, with `what` it is, its `request`, and the `objects` around it."""


def save(path, records):
    # Records are much alike, and xz looks far enough back to store each as little more than its difference.
    lines = "".join(json.dumps(asdict(record), sort_keys=True) + "\n" for record in records)
    lines = _PEM.sub(lambda pem: hashlib.sha256(pem[0].encode()).hexdigest(), lines)
    path.write_bytes(lzma.compress(lines.encode(), preset=6 | lzma.PRESET_EXTREME))


def load(path):
    record = LearningRecord if path.name == LEARNING.name else Record
    return [record(**json.loads(line)) for line in lzma.decompress(path.read_bytes()).splitlines()]


def update(path, records):
    """Keeps the set-ups and flows that were not run again."""
    fresh = {record.group for record in records}
    kept = [record for record in load(path) if record.group not in fresh] if path.exists() else []
    save(path, sorted([*kept, *records], key=lambda record: record.group))

"""The commands that pause an operator and resume it, in a way that the deploy tool of its parent leaves alone."""

import json
import shlex
from typing import Any

from webhook.fields.paths import ANNOTATIONS, LABELS, Path
from webhook.fields.patterns import parse_pattern
from webhook.policy.operators import PauseMark
from webhook.protect.lineage import Owner
from webhook.protect.tool import Keeping, Tools

_VERBS = {ANNOTATIONS: "annotate", LABELS: "label"}


def pause_steps(mark: PauseMark, parent: Owner, tools: Tools) -> str:
    path = parse_pattern(mark.field).field_prefix
    keeping = keeping_on(parent, path, tools)
    pausing = _command(parent, path, True if mark.equals is None else mark.equals)
    if keeping.manager:
        pausing += f" --field-manager={keeping.manager}"
    before = ", then ".join(f"`{each}`" for each in (keeping.before, pausing) if each)
    after = ", then ".join(f"`{each}`" for each in (_command(parent, path, None), keeping.after) if each)
    return f"{before}; to resume it: {after}{keeping.remark}"


def keeping_on(parent: Owner, path: Path, tools: Tools) -> Keeping:
    entries = [entry for entry in parent.metadata.managed_fields or () if not entry.subresource]
    found = [tool.keeping(parent.metadata, entry, path) for entry in entries for tool in tools.values()]
    return max(filter(None, found), key=lambda each: bool(each.before), default=Keeping())


def _command(parent: Owner, path: Path, value: Any) -> str:
    """None removes the mark."""
    if (verb := _VERBS.get(path[:2])) and len(path) == 3:
        key, text = path[2][2:], value if isinstance(value, str) else json.dumps(value)
        words = [f"{key}-"] if value is None else ["--overwrite", f"{key}={text}"]
        return f"kubectl {verb} {parent.as_arguments} {shlex.join(words)}"
    value = {"true": True, "false": False}.get(value, value)  # A policy's `true` has been read as text.
    for step in reversed(path):
        value = {step[2:]: value}
    return f"kubectl patch {parent.as_arguments} --type=merge -p {shlex.quote(json.dumps(value))}"

"""The condition for the README's policy, laid out for reading. `make golden` writes it beside this file."""

import hashlib
import json
import re
from pathlib import Path
from unittest.mock import patch

from msgspec.structs import replace

from tests.support.lab import ROOT, policy_text, rule
from webhook.admission.verdict import Settings
from webhook.policy.load import load_policy
from webhook.policy.presets import PRESETS, Companion
from webhook.registration.revision import REVISION
from webhook.registration.webhooks import build_webhooks

FILE = Path(__file__).with_name(f"revision-{REVISION}.cel")
WIDTH = 120

_TOKEN = re.compile(r"'(?:[^'\\]|\\.)*'| && | \|\| | \? | : |.")
_SELECTOR = {"matchLabels": {"a": "b"}}
_OTHER_BRANCHES = policy_text(
    *({"name": name, "preset": name, "guards": ["changes", "additions"]} for name in ("flux", "argocd", "helm", "hpa")),
    rule(name="by-name", writers=None, fields=[".status", ".data.a"], selector=_SELECTOR),
    rule(
        guards=["deletes"], namespaceSelector=_SELECTOR, allow=[{"groups": ["a*"], "managers": ["b"], "names": ["c"]}]
    ),
    inherit=[{"name": "all", "labels": ["a*"], "required": True}],
    failurePolicy="Fail",
)


def webhooks(text):
    return build_webhooks(Settings(load_policy(text)))


def golden_text():
    """Presets get stand-in names, so that a change to presets.yaml needs no change here."""
    companions = (Companion(("COMPANION",), (".spec.replicas",), ""),)
    stand_ins = {
        name: replace(
            preset,
            managers=(f"{name.upper()}-MANAGER",),
            writers=preset.writers and (f"{name.upper()}-WRITER",),
            routine=(".spec.suspend",),
            companions=companions,
        )
        for name, preset in PRESETS.items()
    }
    [readme_policy] = re.findall(r"```yaml\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    with patch.dict(PRESETS, stand_ins):
        hooks, others = webhooks(readme_policy), webhooks(_OTHER_BRANCHES)
    lines = [f"// A digest of the branches that this policy lacks: {_digest([hooks, others])}"]
    for hook in hooks:
        lines += ["", f"// {hook['name']}", *_laid_out(_parsed(iter(_TOKEN.findall(_expression(hook)))), "")]
    return "\n".join(lines) + "\n"


def _expression(hook):
    return hook["matchConditions"][0]["expression"]


def _digest(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]


def _parsed(tokens):
    """Tokens, with a list for what stands in each pair of round brackets."""
    items = []
    for token in tokens:
        if token == ")":
            break
        items.append(_parsed(tokens) if token == "(" else token)
    return items


def _flat(items):
    return "".join(f"({_flat(item)})" if isinstance(item, list) else item for item in items)


def _laid_out(items, indent):
    """What does not fit gets a line for each operand, or else its longest brackets opened."""
    if len(indent + _flat(items)) <= WIDTH:
        return [indent + _flat(items)]
    starts = [index for index, item in enumerate(items) if index and item in (" && ", " || ", " ? ", " : ")]
    if starts:
        parts = [items[start:end] for start, end in zip([0, *starts], [*starts, None], strict=True)]
        return [line for part in parts for line in _laid_out([_unpadded(part[0]), *part[1:]], indent)]
    brackets = [index for index, item in enumerate(items) if isinstance(item, list)]
    if not brackets:
        return [indent + _flat(items)]
    longest = max(brackets, key=lambda index: len(_flat(items[index])))
    inner = items[longest]
    # A loop's variable stays beside the loop.
    variable = re.match(r"(\w+, )?", _flat(inner))[0]
    opening = f"{indent}{_flat(items[:longest])}({variable.strip()}"
    return [opening, *_laid_out(inner[len(variable) :], indent + "  "), f"{indent}){_flat(items[longest + 1 :])}"]


def _unpadded(item):
    return item.lstrip() if isinstance(item, str) else item


if __name__ == "__main__":
    FILE.write_text(golden_text())

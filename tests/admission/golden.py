"""The condition for the README's policy, laid out for reading. `make golden` writes it beside this file."""

import hashlib
import re
from pathlib import Path
from unittest.mock import patch

import msgspec
from msgspec.structs import replace

from tests.admission.cel_layout import laid_out
from tests.support.lab import ROOT, policy_text, rule
from webhook.admission.verdict import Settings
from webhook.policy.load import load_policy
from webhook.policy.presets import PRESETS, Companion
from webhook.registration.revision import REVISION
from webhook.registration.webhooks import build_webhooks

FILE = Path(__file__).with_name(f"revision-{REVISION}.cel")
_SELECTOR = {"matchLabels": {"a": "b"}}
_OTHER_BRANCHES = policy_text(
    *({"name": name, "preset": name, "guards": ["changes", "additions"]} for name in ("flux", "argocd", "helm", "hpa")),
    {"name": "by-parent", "parents": ["as.example.com"], "guards": ["changes", "additions", "deletes"]},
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
        lines += ["", f"// {hook['name']}", *laid_out(hook["matchConditions"][0]["expression"])]
    return "\n".join(lines) + "\n"


def _digest(value):
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:12]


if __name__ == "__main__":
    FILE.write_text(golden_text())

"""Keeps the module paths of earlier releases importable. Nothing in the package uses them."""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "admission.case": "protect.objection",
    "admission.decide": "decision.decide",
    "admission.filter": "registration.condition",
    "admission.flux": "tools.flux.tool",
    "admission.hazards": "protect.revert.hazards",
    "admission.hpa": "tools.hpa",
    "admission.inherit": "inherit.copying",
    "admission.modes": "decision.answer",
    "admission.override": "protect.override",
    "admission.preserve": "tools.flux.sweep",
    "admission.protect": "protect.theft",
    "admission.revert": "protect.revert.entries",
    "admission.rollback": "protect.revert.values",
    "admission.scale": "protect.scale",
    "admission.simulate": "decision.simulate",
    "admission.stamp": "registration.stamp",
    "admission.theft": "protect.ownership",
    "admission.webhooks": "registration.webhooks",
    "cli.annotated": "cli.owners.annotated",
    "cli.commands.backfill": "cli.backfill.command",
    "cli.commands.check": "cli.check.command",
    "cli.commands.demo": "cli.demo.command",
    "cli.commands.init": "cli.init.command",
    "cli.commands.override": "cli.override.command",
    "cli.commands.owners": "cli.owners.command",
    "cli.commands.preview": "cli.preview.command",
    "cli.commands.release": "cli.release.command",
    "cli.commands.report": "cli.report.command",
    "cli.commands.serve": "cli.serve.command",
    "cli.commands.status": "cli.status.command",
    "cli.dry_run": "cli.preview.dry_run",
    "cli.health": "cli.status.health",
    "cli.label_selector": "policy.selector_text",
    "cli.manifests": "cli.preview.manifests",
    "cli.starter": "cli.init.starter",
    "cli.suggestions": "cli.report.suggestions",
    "cli.tour": "cli.demo.tour",
    "cluster.access": "lookups.access",
    "cluster.authority_store": "state.authority_store",
    "cluster.client": "kube.client",
    "cluster.credentials": "kube.credentials",
    "cluster.discovery": "kube.discovery",
    "cluster.events": "state.events",
    "cluster.facts": "lookups.facts",
    "cluster.findings": "state.findings",
    "cluster.installed": "lookups.installed",
    "cluster.policy_store": "state.policy_store",
    "cluster.registration": "state.registration",
    "cluster.replicas": "state.replicas",
    "cluster.shared_reads": "kube.shared_reads",
    "cluster.state": "state.objects",
    "cluster.urls": "kube.urls",
    "cluster.watch": "kube.watch",
    "server.keeper": "server.reconciler",
    "server.records": "server.telemetry",
    "server.reporting": "server.heartbeat",
}
_EMPTIED = ("cluster", "cli.commands")
"""Packages of which every module has moved."""


class _Forwarder:
    """An import hook. The old name becomes the new module itself, not a copy of it."""

    def find_spec(self, name: str, _path: Sequence[str] | None, _target: ModuleType | None = None) -> ModuleSpec | None:
        package, _, rest = name.partition(".")
        if package != "webhook" or rest not in (*MOVED, *_EMPTIED):
            return None
        return ModuleSpec(name, self, is_package=rest in _EMPTIED)  # type: ignore[arg-type]

    def create_module(self, _spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if new_name := MOVED.get(module.__name__.partition(".")[2]):
            sys.modules[module.__name__] = importlib.import_module(f"webhook.{new_name}")


def forward_old_paths() -> None:
    sys.meta_path.append(_Forwarder())

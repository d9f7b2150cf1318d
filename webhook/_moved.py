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
    "admission.flux": "tools.flux",
    "admission.hazards": "protect.revert.hazards",
    "admission.hpa": "tools.hpa",
    "admission.inherit": "inherit.copying",
    "admission.modes": "decision.answer",
    "admission.override": "protect.override",
    "admission.preserve": "tools.flux_sweep",
    "admission.protect": "protect.theft",
    "admission.revert": "protect.revert.entries",
    "admission.rollback": "protect.revert.values",
    "admission.scale": "protect.scale",
    "admission.simulate": "decision.simulate",
    "admission.stamp": "registration.stamp",
    "admission.theft": "protect.ownership",
    "admission.webhooks": "registration.webhooks",
    "server.keeper": "server.reconciler",
    "server.records": "server.telemetry",
    "server.reporting": "server.heartbeat",
}


class _Forwarder:
    """An import hook. The old name becomes the new module itself, not a copy of it."""

    def find_spec(self, name: str, _path: Sequence[str] | None, _target: ModuleType | None = None) -> ModuleSpec | None:
        package, _, rest = name.partition(".")
        return ModuleSpec(name, self) if package == "webhook" and rest in MOVED else None  # type: ignore[arg-type]

    def create_module(self, _spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(f"webhook.{MOVED[module.__name__.partition('.')[2]]}")


def forward_old_paths() -> None:
    sys.meta_path.append(_Forwarder())

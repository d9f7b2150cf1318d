"""An object as lines of YAML, each with the managers of the field on it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from webhook.fields import sets
from webhook.fields.entries import Entry, by_identity, entries_of
from webhook.fields.paths import Path, is_item
from webhook.fields.sets import FieldSet
from webhook.fields.values import Locator
from webhook.registration.paths import hide_secrets

MASK = "***"

Claim = tuple[Entry, Path]
_Cursor = tuple[Entry, Path, FieldSet]
"""An entry, a path as that entry spells it, and its set beneath there."""


@dataclass(frozen=True)
class Line:
    text: str
    path: Path
    claims: list[Claim]


def masked(obj: dict[str, Any]) -> dict[str, Any]:
    """Without managedFields, and for a Secret without its values. Some tools copy those into an annotation.

    A webhook configuration is shown without the secrets in fieldguard's paths.
    """
    if obj["kind"] == "MutatingWebhookConfiguration":
        obj = json.loads(hide_secrets(json.dumps(obj)))
    metadata = {key: value for key, value in obj["metadata"].items() if key != "managedFields"}
    shown = obj | {"metadata": metadata}
    if (obj["apiVersion"], obj["kind"]) == ("v1", "Secret"):
        if "data" in obj:
            shown["data"] = dict.fromkeys(obj["data"], MASK)
        if annotations := metadata.get("annotations"):
            metadata["annotations"] = {
                key: value if re.fullmatch(r"[^{\n]{0,64}", value) else MASK for key, value in annotations.items()
            }
    return shown


def lines_of(obj: dict[str, Any]) -> list[Line]:
    cursors: list[_Cursor] = [(entry, (), entry.fields) for entry in by_identity(entries_of(obj)).values()]
    shown = masked(obj)
    first = {key: shown[key] for key in ("apiVersion", "kind", "metadata")}
    return list(_mapping(first | shown, (), cursors, "", obj["kind"] == "Secret"))


def _scalar(value: Any) -> str:
    is_plain = isinstance(value, str) and re.fullmatch(r"[A-Za-z/][\w./:@-]*(?<!:)", value, re.ASCII)
    if is_plain and yaml.safe_load(value) == value and value not in "yYnN":
        return str(value)
    return json.dumps(value, ensure_ascii=not (isinstance(value, str) and value.isprintable()))


def _beneath(cursors: list[_Cursor], *steps: str) -> list[_Cursor]:
    return [(entry, (*path, step), node[step]) for entry, path, node in cursors for step in steps if step in node]


def _leaf_claims(cursors: list[_Cursor]) -> list[Claim]:
    return [(entry, path) for entry, path, node in cursors if not sets.has_children(node)]


def _mapping(node: dict[str, Any], path: Path, cursors: list[_Cursor], indent: str, is_secret: bool) -> Iterator[Line]:
    for key, value in node.items():
        step = f"f:{key}"
        here = _beneath(cursors, step, *(["f:stringData"] if is_secret and key == "data" else []))
        label = f"{indent}{_scalar(key)}:"
        if not value or not isinstance(value, dict | list):
            yield Line(f"{label} {_scalar(value)}", (*path, step), _leaf_claims(here))
            continue
        yield Line(label, (*path, step), _leaf_claims(here))
        if isinstance(value, dict):
            yield from _mapping(value, (*path, step), here, indent + "  ", False)
        else:
            yield from _sequence(value, (*path, step), here, indent)


def _sequence(items: list[Any], path: Path, cursors: list[_Cursor], indent: str) -> Iterator[Line]:
    locator = Locator()
    steps: dict[int, list[str]] = {}
    for step in dict.fromkeys(step for _, _, node in cursors for step in node if is_item(step)):
        for position in locator.positions(items, step):
            steps.setdefault(position, []).append(step)
    for position, item in enumerate(items):
        here = _beneath(cursors, *steps.get(position, ()))
        item_path = (*path, steps.get(position, [f"i:{position}"])[0])
        if not item or not isinstance(item, dict):
            yield Line(f"{indent}- {_scalar(item)}", item_path, _leaf_claims(here))
            continue
        first, *rest = _mapping(item, item_path, here, indent + "  ", False)
        yield Line(f"{indent}- {first.text.lstrip()}", first.path, first.claims or _leaf_claims(here))
        yield from rest

"""Reads manifests as generators write them: YAML or JSON, streams, arrays and Lists."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from webhook.cli import terminal
from webhook.cli.failures import Failure
from webhook.cli.policy_file import read_input
from webhook.cli.preview.documents import read_documents
from webhook.kube.client import Object
from webhook.policy.problems import PolicyError
from webhook.policy.scope import Selector

_SUFFIXES = (".yaml", ".yml", ".json")
_LOCAL_CONFIG = "config.kubernetes.io/local-config"


def read_manifests(names: list[str], recursive: bool, selector: Selector | None = None) -> list[Object]:
    found = [obj for name in names for file in _files(name, recursive) for obj in _in_file(file)]
    if selector is not None:
        found = [obj for obj in found if selector.matches(obj["metadata"].get("labels") or {})]
    if not found:
        raise Failure(f"there are no objects{' with those labels' if selector else ''} in {', '.join(names)}")
    return found


def _files(name: str, recursive: bool) -> list[str]:
    if name == "-" or not Path(name).is_dir():
        return [name]
    paths = Path(name).rglob("*") if recursive else Path(name).iterdir()
    manifests = (path for path in paths if path.suffix.lower() in _SUFFIXES and path.stem != "kustomization")
    return sorted(str(path) for path in manifests if path.is_file())


def _in_file(name: str) -> list[Object]:
    shown = "standard input" if name == "-" else name
    try:
        documents = read_documents(read_input(name))
    except PolicyError as error:
        raise Failure(f"{shown}: {error}") from None
    found: list[Object] = []
    for number, (document, doubts) in enumerate(documents, 1):
        try:
            found += _objects(document, f"{shown}, document {number}")
        except Failure as failure:
            raise Failure("; ".join([str(failure), *doubts[:1]])) from None
        for doubt in doubts:
            terminal.warn(f"{shown}: {doubt}")
    return found


def _objects(document: Any, where: str) -> Iterator[Object]:
    if document is None:
        return
    if isinstance(document, list):
        parts = document
    elif not isinstance(document, dict):
        advice = "; YAML needs a plain space after each colon, and # for a comment" if ":" in str(document) else ""
        raise Failure(f"{where}: this is not a Kubernetes object{advice}")
    elif "items" in document and (isinstance(document["items"], list) or str(document.get("kind")).endswith("List")):
        parts = _items(document)
    elif not {"apiVersion", "kind", "metadata"} & document.keys():
        parts = list(document.values())  # jsonnet gives a tree of objects.
    else:
        metadata = document.get("metadata")
        metadata = metadata if isinstance(metadata, dict) else {}
        for key, value in (("apiVersion", document.get("apiVersion")), ("kind", document.get("kind"))):
            if not isinstance(value, str) or not value:
                raise Failure(f"{where}: an object has no {key}")
        for key in ("labels", "annotations"):
            if not isinstance(metadata.get(key) or {}, dict):
                raise Failure(f"{where}: metadata.{key} is not a map")
        if (metadata.get("annotations") or {}).get(_LOCAL_CONFIG) != "true":
            yield document if document.get("metadata") is metadata else document | {"metadata": metadata}
        return
    for part in parts:
        yield from _objects(part, where)


def _items(listing: Object) -> list[Any]:
    """The API server leaves the type out of the items of a ConfigMapList."""
    implied = {"apiVersion": listing.get("apiVersion"), "kind": str(listing.get("kind") or "").removesuffix("List")}
    items = listing["items"] if isinstance(listing["items"], list) else [listing["items"]]
    return [implied | item if isinstance(item, dict) and not item.keys() & implied else item for item in items]

"""JSON Schemas, for editors. `policy.schema.json` is a copy of the policy's, which a test keeps current."""

import json
from typing import Any

from webhook.policy.model import Document
from webhook.policy.sections import Section


def json_schema(root: type[Section] = Document) -> str:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **_lenient(root.model_json_schema())}
    return json.dumps(schema, indent=2) + "\n"


def _lenient(node: Any) -> Any:
    """As the loader is: one value may stand for a list, and a section may be empty."""
    if isinstance(node, list):
        return [_lenient(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: _lenient(value) for key, value in node.items()}
    if node.get("type") == "array":
        items = node.pop("items")
        del node["type"]
        node["anyOf"] = [{"type": "array", "items": items}, items, {"type": "null"}]
    elif node.get("type") == "object":
        node["type"] = ["object", "null"]
    return node

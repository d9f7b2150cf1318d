"""Parses an object part by part. Its `managedFields` stay bytes: they are often most of it, and are read as entries."""

from typing import Any

import msgspec

Parts = dict[str, msgspec.Raw]
"""An object's top-level keys, each with its value still unparsed."""

split = msgspec.json.Decoder(Parts).decode
parse = msgspec.json.Decoder().decode
_split_metadata = msgspec.json.Decoder(Parts | None).decode


def parsed(parts: Parts) -> dict[str, Any]:
    obj = {}
    for name, text in parts.items():
        if name == "metadata" and (metadata := _split_metadata(text)):
            obj[name] = {key: value if key == "managedFields" else parse(value) for key, value in metadata.items()}
        else:
            obj[name] = parse(text)
    return obj

"""Decodes the API server's JSON. An object that is nested too deeply is cut and marked, and the others stay usable."""

from typing import Any

import msgspec

from webhook.fields import nesting, parts

TOO_DEEP = "fieldguard.io/too-deep"
"""A top-level key of each object that lost its deepest parts. Such an object must never be written back."""

_LIMIT = nesting.MAX_DEPTH + 2
"""An object lies two levels down in a list."""
_decode = msgspec.json.Decoder(dict[str, Any]).decode


def decode(text: bytes, keep_entries_raw: bool = False) -> dict[str, Any]:
    cut = nesting.flattened(text, _LIMIT)
    decoded = parts.parsed(parts.split(cut)) if keep_entries_raw else _decode(cut)
    if cut is not text:
        for obj in decoded["items"] if str(decoded.get("kind")).endswith("List") and "items" in decoded else [decoded]:
            if nesting.MARKER.encode() in msgspec.json.encode(obj):
                obj[TOO_DEEP] = True
    return decoded

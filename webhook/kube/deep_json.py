"""Reads the API server's JSON, which may be nested deeper than Python's stack allows."""

from typing import Any

import msgspec

from webhook.fields import nesting, parts

TOO_DEEP = "fieldguard.io/too-deep"
"""A top-level key of each object that lost its deepest parts. Such an object must never be written back."""

_LIMIT = nesting.MAX_DEPTH + 2
"""An object lies two levels down in a list."""
_ALL_BRACES = bytes.maketrans(b"[]", b"{}")
_OTHER_BYTES = bytes(byte for byte in range(256) if byte not in b'"[]{}')
_QUICK_LEVELS = 64


def decode(text: bytes, keep_entries_raw: bool = False) -> dict[str, Any]:
    flat = text if _is_shallow(text) else nesting.flattened(text, _LIMIT)
    if keep_entries_raw and flat is text:
        return parts.parsed(parts.split(text))
    decoded = msgspec.json.decode(flat, type=dict[str, Any])
    if flat is not text:
        items = decoded.get("items") if str(decoded.get("kind")).endswith("List") else [decoded]
        for item in items or ():
            if nesting.MARKER.encode() in msgspec.json.encode(item):
                item[TOO_DEEP] = True
    return decoded


def _is_shallow(text: bytes) -> bool:
    """Holds for any shape, and is far quicker than flattening: it strips the text to its brackets and peels them."""
    if text.count(b"{") + text.count(b"[") <= _LIMIT:
        return True
    outline = text.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_ALL_BRACES, _OTHER_BYTES)
    brackets = b"".join(outline.replace(b'""', b"").split(b'"')[::2])
    for _ in range(_QUICK_LEVELS):
        brackets = brackets.replace(b"{}", b"")
        if not brackets:
            return True
    return False

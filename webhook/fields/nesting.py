"""JSON that is nested deeper than Python's stack allows. Kubernetes stores up to 10,000 levels."""

import hashlib
import re
from array import array
from itertools import accumulate

MAX_DEPTH = 256
"""Our code takes two frames a level, and Python allows 1,000."""
CLOSING_RUN = "}" * 24
"""No ordinary object ends this many maps at once."""
MARKER = "f:fieldguard.io/too-deep/"

_TOKEN = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|[][{}]', re.DOTALL)
_AS_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_ALL_BUT_SYNTAX = bytes(set(range(256)) - set(b'"[]{}'))
_TEXT = re.compile(rb'"[^"]*+"?')


def _depth_of(text: bytes) -> int:
    """Every review pays for this, so each pass over the text runs in C."""
    if b"\\" in text:
        text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    # Most texts hold no bracket, and are then just two quotes in a row.
    steps = _TEXT.sub(b"", text.translate(_AS_STEPS, _ALL_BUT_SYNTAX).replace(b'""', b""))
    return max(accumulate(array("b", steps)), default=0)


def flattened(text: bytes, limit: int = MAX_DEPTH) -> bytes:
    """With all past the limit replaced by a digest, so that it can still be compared. `text` itself if nothing is."""
    if _depth_of(text) <= limit:
        return text
    pieces, depth, copied = [], 0, 0
    for token in _TOKEN.finditer(text):
        first = text[token.start()]
        if first in b"[{":
            depth += 1
            if depth == limit + 1:
                pieces.append(text[copied : token.start()])
                copied = token.start()
        elif first in b"]}":
            if depth == limit + 1:
                digest = hashlib.sha256(text[copied : token.end()]).hexdigest()[:16]
                pieces.append(f'{{"{MARKER}{digest}":{{}}}}'.encode())
                copied = token.end()
            depth -= 1
    # Text that never closes is no JSON. Cut short, it fails to parse without exhausting the stack.
    return b"".join([*pieces, text[copied:] if depth <= limit else b""]) if pieces else text

"""JSON that is nested deeper than Python's stack allows. Kubernetes stores up to 10,000 levels."""

import hashlib
import re

MAX_DEPTH = 256
"""Our code takes two frames a level, and Python allows 1,000."""
CLOSING_RUN = "}" * 24
"""No ordinary object ends this many maps at once."""
MARKER = "f:fieldguard.io/too-deep/"

_TOKEN = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|[][{}]', re.DOTALL)
_RUN = CLOSING_RUN.encode()


def looks_deep(text: bytes) -> bool:
    """A quick test, which catches the usual shape. Any other shape shows itself by a RecursionError."""
    return _RUN in text


def flattened(text: bytes, limit: int = MAX_DEPTH) -> bytes:
    """With all past the limit replaced by a digest, so that it can still be compared. `text` itself if nothing is."""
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

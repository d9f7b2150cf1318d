"""Fitting paths and names into a message. A message never holds a field's value."""

import re
from collections.abc import Sequence

MAX_PATH = 130

# On an error with these words, Flux with `force` deletes the object and creates it again.
_IMMUTABLE = re.compile(r"(?<=is)\s(?=immutable)|(?<=immutable)\s(?=field)")
# Python calls these unprintable, but prose needs them: no-break and other spaces, and the joiners in emoji.
_IN_PROSE = re.compile("[\xa0\u2000-\u200a\u202f\u3000\u200c\u200d]")


def plain(text: str, limit: int) -> str:
    """Text from an object, made safe for one line of a terminal or an HTTP header."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() or _IN_PROSE.match(c) else ascii(c)[1:-1] for c in text[: limit + 1])
    if text.isascii():
        return text if len(text) <= limit else text[: limit - 3] + "..."
    encoded = text.encode()
    return text if len(encoded) <= limit else encoded[: limit - 3].decode(errors="ignore") + "..."


def short_path(path: str, limit: int = MAX_PATH) -> str:
    """The end of a path says the most, so a long one loses its middle."""
    return path if len(path) <= limit else f"{path[: limit // 3]}...{path[limit // 3 + 3 - limit :]}"


def listed(paths: Sequence[str], limit: int) -> str:
    shown = [short_path(paths[0], limit)]
    for path in paths[1:]:
        if sum(map(len, shown)) + 2 * len(shown) + len(path) > limit:
            break
        shown.append(path)
    return ", ".join(shown) + (f" and {len(paths) - len(shown)} more" if len(shown) < len(paths) else "")


def harmless(message: str) -> str:
    return _IMMUTABLE.sub("_", message) if "immutable" in message else message

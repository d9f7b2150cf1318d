"""The annotation with which a manager gives up some of an object's fields. Only the manager itself can set it."""

from collections.abc import Iterable
from contextlib import suppress

from webhook.admission.review import Metadata
from webhook.fields.entries import Entry
from webhook.fields.paths import ANNOTATIONS, Path
from webhook.fields.patterns import BadPattern, Pattern, parse_pattern

ANNOTATION = "fieldguard.io/except-fields"
PATH: Path = (*ANNOTATIONS, f"f:{ANNOTATION}")
MAX_LINES = 100


def excepted(stored: Metadata, owners: Iterable[Entry]) -> tuple[list[Pattern], list[int]]:
    """The paths that count, given that one of `owners` must own the annotation, and the lines that cannot be read."""
    text = (stored.annotations or {}).get(ANNOTATION)
    patterns, bad_lines = [], []
    if text and any(entry.reaches(PATH) and not entry.subresource for entry in owners):
        for number, line in enumerate(map(str.strip, text.split("\n", MAX_LINES)[:MAX_LINES]), 1):
            if line and not line.startswith("#"):
                bad_lines.append(number)
                with suppress(BadPattern):
                    patterns.append(parse_pattern(line[:512]))
                    bad_lines.pop()
    return patterns, bad_lines

"""What the requester reads: which field, whose it is, which rule, and what to do instead. Never a value."""

import re

from webhook.admission.review import Review
from webhook.protect.objection import Case

MAX_DENIED_FIELDS = 20
MAX_WARNED_FIELDS = 5
MAX_PATH = 130

REVERTED = "reverted "
"""How a revert's warnings begin; `fieldguard preview` looks for it."""

# On an error with these words, Flux with `force` deletes the object and creates it again.
_IMMUTABLE = re.compile(r"(?<=is)\s(?=immutable)|(?<=immutable)\s(?=field)")


def plain(text: str, limit: int) -> str:
    """Text from an object, made safe for one line of a terminal or an HTTP header."""
    if not text.isprintable():
        text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text[: limit + 1])
    if text.isascii():
        return text if len(text) <= limit else text[: limit - 3] + "..."
    encoded = text.encode()
    return text if len(encoded) <= limit else encoded[: limit - 3].decode(errors="ignore") + "..."


def short_path(path: str, limit: int = MAX_PATH) -> str:
    """The end of a path says the most, so a long one loses its middle."""
    return path if len(path) <= limit else f"{path[: limit // 3]}...{path[limit // 3 + 3 - limit :]}"


def listed(paths: list[str], limit: int) -> str:
    shown = [short_path(paths[0], limit)]
    for path in paths[1:]:
        if sum(map(len, shown)) + 2 * len(shown) + len(path) > limit:
            break
        shown.append(path)
    return ", ".join(shown) + (f" and {len(paths) - len(shown)} more" if len(shown) < len(paths) else "")


def harmless(message: str) -> str:
    return _IMMUTABLE.sub("_", message) if "immutable" in message else message


def denial(review: Review, denied: list[tuple[Case, list[str]]]) -> str:
    lines = ["this write would take fields from the manager that owns them:"]
    ways: list[str] = []
    notes: list[str] = []
    total = 0
    for case, fields in denied:
        whose = _whose(case)
        lines += [f"  {short_path(path)} {whose}" for path in fields[: max(0, MAX_DENIED_FIELDS - total)]]
        total += len(fields)
        ways += (_advice(case), *case.ways)
        notes += case.notes
    if total > MAX_DENIED_FIELDS:
        lines.append(f"  and {total - MAX_DENIED_FIELDS} more")
    lines += [f"Note: {plain(note, 400)}" for note in list(dict.fromkeys(notes))[:3]]
    lines.append("Ways forward:")
    lines += [f"  - {plain(way, 200)}" for way in list(dict.fromkeys(ways))[:3]]
    target = plain(f"{review.resource}/{review.name}" + (f" -n {review.namespace}" if review.namespace else ""), 400)
    lines.append(f"  - in an emergency: fieldguard override {target} --reason WHY --for 1h")
    return "\n".join(lines)


def warnings(case: Case, fields: list[str]) -> list[str]:
    if case.action == "override":
        return [f"override in use: this write takes {listed(fields, 100)} {_whose(case)}"]
    verb = REVERTED if case.mode == "enforce" else f"enforcing would {case.action} this change to "
    lines = [f"{verb}{short_path(path, 110)} {_whose(case)}" for path in fields[:MAX_WARNED_FIELDS]]
    if len(fields) > MAX_WARNED_FIELDS:
        lines.append(f"and {len(fields) - MAX_WARNED_FIELDS} more fields {_whose(case)}")
    return [*lines, *case.notes, f"instead, {_advice(case)}"]


def _whose(case: Case) -> str:
    return f'(owner "{plain(case.owner, 64)}", rule "{case.rule.name}")'


def _advice(case: Case) -> str:
    return case.rule.advice or f'make the change through "{plain(case.owner, 64)}", or leave these fields as they are'

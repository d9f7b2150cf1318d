"""Writing CEL. Text from a policy enters an expression only through `literal`.

Short matters: before Kubernetes 1.34 the API server plans the whole of an expression again for every write, and
compiles each of its regular expressions again.
"""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain

from webhook.policy.globs import Globs

Terms = tuple[str, ...]
"""Tests that must all hold. They are kept apart so that rules can share the ones that they have in common."""

TRUE, FALSE = "true", "false"
_WORTH_A_LOOP = 150
"""The characters that a name must save."""
_FEW_ALIKE = 3
_FEW_PREFIXES = 3
_SHORT = 3000
_NEEDS_NO_ESCAPE = re.compile(r"[ -&(-\[\]-~]*")
_TEXT = r"'(?:[^'\\]++|\\.)*+'"
# A list of texts, or a text. Brackets straight after a name are an index, not a list.
_LITERAL = re.compile(rf"((?<![\w\])])\[{_TEXT}(?:,{_TEXT})*\]|{_TEXT})")


def literal(text: str) -> str:
    if _NEEDS_NO_ESCAPE.fullmatch(text):
        return f"'{text}'"

    def escaped(char: str) -> str:
        if char in "\\'":
            return "\\" + char
        return char if " " <= char <= "~" else f"\\U{ord(char):08x}"

    return "'" + "".join(map(escaped, text)) + "'"


def literals(texts: Iterable[str]) -> str:
    return "[" + ",".join(map(literal, texts)) + "]"


def _joined(operator: str, parts: Iterable[str], neutral: str, decisive: str) -> str:
    terms = [part for part in dict.fromkeys(parts) if part != neutral]
    if decisive in terms:
        return decisive
    return neutral if not terms else terms[0] if len(terms) == 1 else "(" + operator.join(terms) + ")"


def all_of(*parts: str) -> str:
    return _joined(" && ", parts, TRUE, FALSE)


def any_of(*parts: str) -> str:
    return _joined(" || ", parts, FALSE, TRUE)


def any_of_many(rows: Iterable[Terms]) -> str:
    """True if all the terms of any row are, for one row a rule.

    Rows that differ only in their literals become one loop over a table. The time that the API server takes to compile
    an expression grows with the square of its operators, but only linearly with its literals.
    """
    by_shape: dict[tuple[str, ...], dict[Terms, list[str]]] = {}
    for row in rows:
        pieces = _LITERAL.split(all_of(*row))
        shape = (*pieces[::2], *(text[0] for text in pieces[1::2]))
        by_shape.setdefault(shape, {})[row] = pieces
    tables = [_table(list(alike.values())) for alike in by_shape.values() if len(alike) >= _FEW_ALIKE]
    others = [row for alike in by_shape.values() if len(alike) < _FEW_ALIKE for row in alike if FALSE not in row]
    return any_of(_factored([[term for term in dict.fromkeys(row) if term != TRUE] for row in others]), *tables)


def _factored(rows: list[list[str]]) -> str:
    """True if all the terms of any row are. A term that several rows have is written once, before the rest of them."""
    groups = []
    while rows:
        saved = {term: (count - 1) * len(term) for term, count in Counter(chain(*rows)).items() if count > 1}
        if not saved:
            break
        shared = max(saved, key=saved.__getitem__)
        rests = [[term for term in row if term != shared] for row in rows if shared in row]
        groups.append(all_of(shared, _factored(rests)))
        rows = [row for row in rows if shared not in row]
    return any_of(*(all_of(*row) for row in rows), *groups)


def _table(rows: list[list[str]]) -> str:
    """Every cell is a list, as the API server refuses a literal of mixed types."""
    body, varying = list(rows[0]), [index for index in range(len(rows[0])) if len({row[index] for row in rows}) > 1]
    if not varying:
        return "".join(body)
    for column, index in enumerate(varying):
        body[index] = f"row[{column}]" + ("" if body[index][0] == "[" else "[0]")
    cells = ((row[index] if row[index][0] == "[" else f"[{row[index]}]" for index in varying) for row in rows)
    return exists("[" + ",".join("[" + ",".join(row) + "]" for row in cells) + "]", "row", "".join(body))


def if_short(part: str) -> str:
    """For a test that only saves time, or calls that fail open. A long one is left out, so that large policies fit."""
    return part if len(part) <= _SHORT else TRUE


def negate(part: str) -> str:
    return {TRUE: FALSE, FALSE: TRUE}.get(part, f"!({part})")


def exists(items: str, name: str, condition: str) -> str:
    return FALSE if condition == FALSE else f"{items}.exists({name}, {condition})"


def bind(body: str, /, **values: str) -> str:
    """Names for values, each of which may use those before it.

    The API server's CEL has no `cel.bind`. A loop over a list of one does the same, but costs more than reading a field
    again, so a value that is cheap and little used is written in place.
    """
    for name, value in reversed(values.items()):
        # Each use becomes a None. A literal is matched whole, so that a name inside one is left alone.
        pieces: list[str | None] = re.split(rf"{_LITERAL.pattern}|(?<![\w.?]){name}\b", body)
        is_costly = re.search(r" in |\.(exists|all|filter|matches)\(", value)
        is_bound = (pieces.count(None) - 1) * len(value) > (0 if is_costly else _WORTH_A_LOOP)
        # A variable is spelled apart, so that a `bind` of the same name around this one leaves it alone.
        written = f"{name}_" if is_bound else f"({value})"
        body = "".join([written if piece is None else piece for piece in pieces])
        body = exists(f"[{value}]", written, body) if is_bound else body
    return body


def matches(subject: str, globs: Globs) -> str:
    if globs.matches_all:
        return TRUE
    exact = sorted(globs.exact)
    is_named = f"{subject} in {literals(exact)}" if exact else FALSE
    if len(globs.wildcards) <= _FEW_PREFIXES and all(parts[1:] == [""] for parts in globs.wildcards):
        return any_of(is_named, *(f"{subject}.startsWith({literal(prefix)})" for prefix, _ in globs.wildcards))
    wildcards = "|".join(".*".join(map(_regex_text, parts)) for parts in globs.wildcards)
    return any_of(is_named, f"{subject}.matches({literal(f'(?s)^(?:{wildcards})$')})")


def may_match(subject: str, globs: Globs) -> str:
    """True wherever `matches` is. One search stands for all the wildcards, if they have a word in common."""
    words = [set(re.findall(r"[a-z]{4,}", "*".join(parts))) for parts in globs.wildcards]
    if len(words) < 2 or not (common := set.intersection(*words)):
        return matches(subject, globs)
    return any_of(matches(subject, Globs(globs.exact)), f"{subject}.contains({literal(min(common))})")


def _regex_text(text: str) -> str:
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)

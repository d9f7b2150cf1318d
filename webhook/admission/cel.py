"""Writing CEL. Text from a policy enters an expression only through `literal`."""

import re
from collections.abc import Iterable

from webhook.policy.globs import Globs

TRUE, FALSE = "true", "false"
_FEW_USES = 8
_FEW_ALIKE = 3
_SHORT = 3000
_TEXT = r"'(?:[^'\\]|\\.)*'"
# A list of texts, or a text. Brackets straight after a name are an index, not a list.
_LITERAL = re.compile(rf"((?<![\w\])])\[{_TEXT}(?:,{_TEXT})*\]|{_TEXT})")


def literal(text: str) -> str:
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


def any_of_many(parts: Iterable[str]) -> str:
    """As `any_of`, for one part a rule. Parts that differ only in their literals become one loop over a table.

    The time that the API server takes to compile an expression grows with the square of its operators, but only
    linearly with its literals.
    """
    rows_by_shape: dict[tuple[str, ...], list[list[str]]] = {}
    for part in dict.fromkeys(parts):
        pieces = _LITERAL.split(part)
        shape = (*pieces[::2], *(text[0] for text in pieces[1::2]))
        rows_by_shape.setdefault(shape, []).append(pieces)
    return any_of(
        *(
            text
            for rows in rows_by_shape.values()
            for text in (map("".join, rows) if len(rows) < _FEW_ALIKE else [_table(rows)])
        )
    )


def _table(rows: list[list[str]]) -> str:
    """Every cell is a list, as the API server refuses a literal of mixed types."""
    body, varying = list(rows[0]), [index for index in range(len(rows[0])) if len({row[index] for row in rows}) > 1]
    for column, index in enumerate(varying):
        body[index] = f"row[{column}]" + ("" if body[index][0] == "[" else "[0]")
    cells = ((row[index] if row[index][0] == "[" else f"[{row[index]}]" for index in varying) for row in rows)
    return exists("[" + ",".join("[" + ",".join(row) + "]" for row in cells) + "]", "row", "".join(body))


def if_short(part: str) -> str:
    """For a test that only spares a fail-open check some calls. A long one is left out, so that large policies fit."""
    return part if len(part) <= _SHORT else TRUE


def negate(part: str) -> str:
    return {TRUE: FALSE, FALSE: TRUE}.get(part, f"!({part})")


def exists(items: str, name: str, condition: str) -> str:
    return FALSE if condition == FALSE else f"{items}.exists({name}, {condition})"


def bind(body: str, **values: str) -> str:
    """Names for values, each of which may use those before it.

    The API server's CEL has no `cel.bind`. A loop over a list of one does the same, but costs more than reading a field
    again, so a value that is cheap and little used is written in place.
    """
    for name, value in reversed(values.items()):
        # A string literal is matched whole, so that a name inside one is left alone.
        tokens = re.compile(rf"{_TEXT}|(?<![\w.?])({name})\b")
        uses = sum(bool(found[1]) for found in tokens.finditer(body))
        if uses > (1 if re.search(r" in |\.(exists|all|filter|matches)\(", value) else _FEW_USES):
            body = exists(f"[{value}]", name, body)
        else:
            body = _replaced(tokens, body, f"({value})")
    return body


def _replaced(tokens: re.Pattern[str], body: str, value: str) -> str:
    return tokens.sub(lambda found: value if found[1] else found[0], body)


def matches(subject: str, globs: Globs) -> str:
    if globs.matches_all:
        return TRUE
    exact = sorted(globs.exact)
    wildcards = "|".join(".*".join(map(_regex_text, parts)) for parts in globs.wildcards)
    return any_of(
        f"{subject} in {literals(exact)}" if exact else FALSE,
        f"{subject}.matches({literal(f'(?s)^(?:{wildcards})$')})" if wildcards else FALSE,
    )


def _regex_text(text: str) -> str:
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)

"""Lays CEL out over several lines, without the brackets that change nothing."""

import re
import textwrap
from typing import NamedTuple

WIDTH = 120

_TOKEN = re.compile(r"'(?:[^'\\]|\\.)*'| && | \|\| | \? | : |.")
_OPERATORS = (" && ", " || ", " ? ", " : ")


class Bracketed(NamedTuple):
    opening: str
    items: list
    closing: str


def laid_out(expression):
    return _lines(_parsed(iter(_TOKEN.findall(expression))), "")


def _parsed(tokens):
    items = []
    for token in tokens:
        if token in ")]":
            break
        items.append(Bracketed(token, _parsed(tokens), ")" if token == "(" else "]") if token in "([" else token)
    return [each for index in range(len(items)) for each in _unwrapped(items, index)]


def _unwrapped(items, index):
    item, before, after = items[index], items[:index], items[index + 1 :]
    if not isinstance(item, Bracketed) or item.opening != "(" or (before and re.fullmatch(r"\w", _flat(before[-1:]))):
        return [item]
    is_simple = not any(isinstance(each, str) and each in (" ", *_OPERATORS) for each in item.items)
    is_operand = all(side[at] in _OPERATORS for side, at in ((before, -1), (after, 0)) if side)
    inner, outer = ({each for each in side if each in _OPERATORS} for side in (item.items, items))
    is_alike = is_operand and (not inner or not outer or (inner == outer and len(inner) == 1))
    is_whole_body = re.fullmatch(r"\w+, ", _flat(before)) and not after
    return item.items if is_simple or is_alike or is_whole_body else [item]


def _flat(items):
    return "".join(each if isinstance(each, str) else each.opening + _flat(each.items) + each.closing for each in items)


def _lines(items, indent):
    """What does not fit gets a line for each operand, or else its last long brackets opened."""
    text = _flat(items).lstrip()
    if len(indent + text) <= WIDTH:
        return [indent + text]
    if starts := [index for index, item in enumerate(items) if index and item in _OPERATORS]:
        parts = [items[start:end] for start, end in zip([0, *starts], [*starts, None], strict=True)]
        return [line for part in parts for line in _lines(part, indent)]
    brackets = [index for index, item in enumerate(items) if isinstance(item, Bracketed)]
    if not brackets:
        return [indent + line for line in textwrap.wrap(text.replace("','", "', '"), WIDTH, break_on_hyphens=False)]
    longest = max(brackets, key=lambda index: len(_flat(items[index].items)))
    opening, inner, closing = items[longest]
    # A loop's variable stays beside the loop.
    variable = re.match(r"(\w+, )?", _flat(inner))[0]
    *head, last = _lines(items[:longest], indent)
    body = _lines(inner[len(variable) :], indent + "  ")
    return [*head, last + opening + variable.strip(), *body, indent + closing + _flat(items[longest + 1 :])]

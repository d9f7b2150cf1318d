"""A label selector as kubectl spells it, such as `team=a,tier in (web,db)`."""

import re

from webhook.policy.scope import Selector

_WORD = r"[A-Za-z0-9_./-]"
_REQUIREMENT = re.compile(
    rf"!\s*(?P<absent>{_WORD}+)|(?P<key>{_WORD}+)"
    rf"(?:\s*(?P<sign>==?|!=)\s*(?P<value>{_WORD}*)|\s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\))?"
)
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn"}


def parse_selector(text: str) -> Selector:
    requirements: list[tuple[str, str, tuple[str, ...]]] = []
    for part in re.split(r",(?![^(]*\))", text):
        found = _REQUIREMENT.fullmatch(part.strip())
        if found is None:
            raise ValueError(f"{part.strip()!r} is not a label selector, such as team=a, team!=a or 'team in (a,b)'")
        if operator := found["sign"] or found["word"]:
            values = (found["value"] or found["values"] or "").split(",")
            requirements.append((found["key"], _OPERATORS[operator], tuple(map(str.strip, values))))
        else:
            requirements.append((found["key"] or found["absent"], "Exists" if found["key"] else "DoesNotExist", ()))
    return Selector(tuple(requirements))

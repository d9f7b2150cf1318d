"""The narrowest `allow` entries and the `writers` that would let the programs in a report go on working."""

import json
from collections.abc import Iterator

from webhook.admission.findings import Outcome
from webhook.fields.patterns import BadPattern, Pattern, parse_pattern
from webhook.state.findings import Row

STOPPED = (Outcome.DENIED, Outcome.WOULD_DENY, Outcome.REVERTED, Outcome.WOULD_REVERT)
_ANY_NAME = "*"
_WHOLE = parse_pattern(".")

Allow = dict[str, list[str]]


def suggest_writers(rows: list[Row]) -> dict[str, list[str]]:
    """By rule: who was stopped while writing under a protected manager's name. A cloud identity counts too."""
    users: dict[str, set[str]] = {}
    for row in rows:
        # In a policy, a name with a star would let other users in.
        if row.borrowed_name and row.outcome in STOPPED and "*" not in row.user:
            users.setdefault(row.rule, set()).add(row.user)
    return {rule: sorted(users[rule]) for rule in sorted(users)}


def suggest_allowances(rows: list[Row]) -> dict[str, list[Allow]]:
    """By rule. People are left out: they have the override."""
    seen: dict[tuple[str, str, str, str], dict[str, set[Pattern]]] = {}
    for row in sorted(rows, key=lambda row: row.key):
        # No entry lets an object be nested too deeply, which is the other finding about a whole object.
        is_allowable = row.outcome in STOPPED and not row.inheritance and (row.deletes or row.field != ".")
        if is_allowable and row.user.startswith("system:serviceaccount:"):
            by_name = seen.setdefault((row.rule, row.user, row.resource, row.namespace), {})
            for name in [each.name for each in row.objects] if row.names_every_object else [_ANY_NAME]:
                by_name.setdefault(name, set()).add(_covering(row.field))

    # An entry allows every combination of its lists, so only those that agree in all else are merged.
    namespaces: dict[tuple[str, str, str, tuple[str, ...], tuple[str, ...]], list[str]] = {}
    for (rule, user, resource, namespace), by_name in seen.items():
        for fields, names in _names_by_fields(by_name).items():
            namespaces.setdefault((rule, user, resource, tuple(names), fields), []).extend(filter(None, [namespace]))
    suggested: dict[str, list[Allow]] = {}
    for (rule, user, resource, objects, fields), where in namespaces.items():
        entry = {"users": [user], "namespaces": sorted(where), "resources": [resource]}
        entry["names"] = [name for name in objects if name != _ANY_NAME]
        entry["fields"] = [path for path in fields if path != _WHOLE.text]
        suggested.setdefault(rule, []).append({key: values for key, values in entry.items() if values})
    return suggested


def as_json(allowances: dict[str, list[Allow]], writers: dict[str, list[str]]) -> list[dict[str, object]]:
    return [
        {"name": rule, "allow": allowances.get(rule, [])}
        | ({"writers": {"users": writers[rule]}} if rule in writers else {})
        for rule in sorted({*allowances, *writers})
    ]


def as_yaml(allowances: dict[str, list[Allow]], writers: dict[str, list[str]]) -> Iterator[str]:
    yield "# Add each list to the rule of that name, if these accounts should make"
    yield "# these writes."
    yield "protect:"
    for rule in sorted({*allowances, *writers}):
        yield f"  - name: {json.dumps(rule)}"
        if rule in writers:
            yield "    # They wrote under a protected manager's name, which anyone can claim. Add"
            yield "    # only those who really are that tool. They need no allow entry then."
            yield from ("    writers:", "      users:", *(f"        - {_quoted(user)}" for user in writers[rule]))
        if rule in allowances:
            yield "    allow:"
        for entry in allowances.get(rule, ()):
            if "names" not in entry:
                yield "      # More objects than the report can name: add names, perhaps as a glob."
            if "fields" not in entry:
                yield "      # Only an entry with no fields allows a delete. It allows any change too."
            for key, values in entry.items():
                lead = "      - " if key == "users" else " " * 8
                quoted = [_quoted(value) for value in values]
                line = f"{lead}{key}: [{', '.join(quoted)}]"
                yield from [line] if len(line) <= 80 else [f"{lead}{key}:", *(f"          - {each}" for each in quoted)]


def _quoted(text: str) -> str:
    return "'{}'".format(text.replace("'", "''")) if '"' in text and text.isprintable() else json.dumps(text)


def _names_by_fields(by_name: dict[str, set[Pattern]]) -> dict[tuple[str, ...], list[str]]:
    names: dict[tuple[str, ...], list[str]] = {}
    for name, patterns in sorted(by_name.items()):
        if left := patterns if name == _ANY_NAME else patterns - by_name.get(_ANY_NAME, set()):
            names.setdefault(tuple(_outermost(left)), []).append(name)
    return names


def _covering(path: str) -> Pattern:
    """The path, or its nearest parent that a policy can spell: a long one is recorded without its middle."""
    while path:
        try:
            if "..." not in path and path.isprintable():
                return parse_pattern(path)
        except BadPattern:
            pass
        path = path[: max(path.rfind("."), path.rfind("["), 0)]
    return _WHOLE


def _outermost(patterns: set[Pattern]) -> list[str]:
    steps = {pattern.steps for pattern in patterns}
    return sorted(p.text for p in patterns if not any(p.steps[:depth] in steps for depth in range(len(p.steps))))

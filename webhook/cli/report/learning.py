"""Protect rules that would have stopped the hand edits that were undone, and no others."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from webhook.admission.findings import Outcome
from webhook.cli.report.rule_text import WHOLE, SuggestedRule, covering, is_literal, outermost, rule_name
from webhook.cli.terminal import counted
from webhook.policy.globs import Globs
from webhook.policy.presets import PRESETS
from webhook.state.findings import Row

_NAMED_ITEM = re.compile(r'\[name="([^"\\]*)"\]')


class _Undoer(NamedTuple):
    """How a rule names whoever undid an edit."""

    key: str
    name: str


def rules_from_undone(rows: list[Row], resources: Mapping[str, str]) -> list[SuggestedRule]:
    """One for each undoer and resource. `resources` has the resource of each parent's `Kind.group`."""
    groups: dict[tuple[_Undoer, str], list[Row]] = {}
    for row in rows:
        if row.outcome == Outcome.UNDONE and covering(row.field) is not WHOLE:
            for undoer in _undoers(row, resources):
                groups.setdefault((undoer, row.resource), []).append(row)
    rules: dict[str, SuggestedRule] = {}
    for (undoer, resource), seen in sorted(groups.items()):
        name = stem = rule_name(undoer.name.partition(".")[0], resource.partition(".")[0], "learned")
        if name in rules:
            name = f"{stem[:55]}-{len(rules)}"
        rules[name] = _rule(name, undoer, resource, seen)
    return list(rules.values())


def _undoers(row: Row, resources: Mapping[str, str]) -> list[_Undoer]:
    for name, preset in PRESETS.items():
        # The autoscaler shares its manager name with every built-in controller.
        is_other_part = preset.only_through and (row.user not in (preset.writers or ()) or row.manager in row.makers)
        if row.manager and row.manager in Globs(preset.managers) and not is_other_part:
            return [_Undoer("preset", name)]
    if row.parents:
        return [_Undoer("parents", resources[kind]) for kind in row.parents if kind in resources]
    return [_Undoer("managers", row.manager)] if is_literal(row.manager) else []


def _rule(name: str, undoer: _Undoer, resource: str, rows: list[Row]) -> SuggestedRule:
    preset = PRESETS[undoer.name] if undoer.key == "preset" else None
    keys: dict[str, Any] = {"name": name, undoer.key: undoer.name if preset else [undoer.name]}
    users = sorted({row.user for row in rows if is_literal(row.user)})
    count = counted(sum(row.count for row in rows), "hand-edited field")
    rule = SuggestedRule(keys, f"{count} of these objects did not last. Undone by {', '.join(users)}.")
    if preset:
        users = [] if preset.writers is None else [user for user in users if user not in preset.writers]
    elif undoer.key == "parents":
        names, makers = {row.manager for row in rows} - {""}, {name for row in rows for name in row.makers}
        if not names <= makers:
            keys["managers"] = sorted(filter(is_literal, names | makers))
            rule.remarks["managers"] = "Not all of these names hold the owner reference."
        if names.isdisjoint(makers):
            # A list of writers that lacked the operator would deny the operator.
            rule.comment += " If that is the operator's account, `writers` can name it, to keep other programs out too."
            users = []
    if users:
        keys["writers"] = {"users": users}
        rule.remarks["writers"] = "The accounts that were seen. Add any other under which the same program writes."
    keys["resources"] = [resource]
    if not (preset and preset.only_through):
        keys["guards"] = ["changes", "additions"]
        keys["fields"] = outermost({covering(_for_any_object(row)) for row in rows})
    return rule


def _for_any_object(row: Row) -> str:
    """An operator often names a container after the object, and the rule must hold for its other objects too."""
    names = tuple(each.name for each in row.objects)
    return _NAMED_ITEM.sub(lambda item: "[*]" if item[1].startswith(names) else item[0], row.field)

"""Protect rules that would have stopped the hand edits that were undone, and no others."""

import re
from collections.abc import Mapping, Sequence, Set
from typing import Any, NamedTuple

from webhook.admission.findings import Outcome
from webhook.cli.manager_names import is_service_account
from webhook.cli.report.rule_text import WHOLE, SuggestedRule, covering, is_literal, outermost, rule_name
from webhook.cli.terminal import counted
from webhook.policy.globs import Globs
from webhook.policy.presets import PRESETS, Protects
from webhook.policy.protect import Protect
from webhook.state.findings import Row

_NAMED_ITEM = re.compile(r'\[name="([^"\\]*)"\]')


class _Undoer(NamedTuple):
    """How a rule names whoever undid an edit."""

    key: str
    name: str


def rules_from_undone(
    rows: list[Row], resources: Mapping[str, str], installed: Sequence[Protect], taken: Set[str]
) -> list[SuggestedRule]:
    """One for each undoer and resource.

    `resources` has the resource of each parent's `Kind.group`, and `taken` the names of rules that left findings.
    """
    groups: dict[tuple[_Undoer, str], list[Row]] = {}
    for row in rows:
        if row.outcome == Outcome.UNDONE and covering(row.field) is not WHOLE:
            for undoer in _undoers(row, resources):
                groups.setdefault((undoer, row.resource), []).append(row)
    rules, names = [], {*taken, *(rule.name for rule in installed)}
    for (undoer, resource), seen in sorted(groups.items()):
        name = stem = rule_name(undoer.name.partition(".")[0], resource.partition(".")[0], "learned")
        rule = _rule(name, undoer, resource, seen, installed)
        if any(_is_pasted(rule, each) for each in installed if each.name.startswith(stem[:55])):
            continue
        while name in names:
            name = f"{stem[:55]}-{len(names)}" if name == stem else f"{name}0"
        names.add(name)
        rule.keys["name"] = name
        rules.append(rule)
    return rules


def _is_pasted(rule: SuggestedRule, installed: Protect) -> bool:
    keys = ("parents", "managers", "resources", "fields")
    return all(set(rule.keys.get(key, ())) <= set(getattr(installed, key) or ()) for key in keys)


def _undoers(row: Row, resources: Mapping[str, str]) -> list[_Undoer]:
    for name, preset in PRESETS.items():
        # The autoscaler shares its manager name with every built-in controller.
        is_other_part = preset.protects is Protects.REPLICAS and (
            row.user not in (preset.writers or ()) or row.manager in row.makers
        )
        if row.manager and row.manager in Globs(preset.managers) and not is_other_part:
            return [_Undoer("preset", name)]
    if row.parents:
        return [_Undoer("parents", resources[kind]) for kind in row.parents if kind in resources]
    return [_Undoer("managers", row.manager)] if is_literal(row.manager) else []


def _rule(name: str, undoer: _Undoer, resource: str, rows: list[Row], installed: Sequence[Protect]) -> SuggestedRule:
    """No account becomes a writer by having been seen.

    It may have borrowed the program's name, and a list of accounts would deny the program under its other ones.
    """
    preset = PRESETS[undoer.name] if undoer.key == "preset" else None
    keys: dict[str, Any] = {"name": name, undoer.key: undoer.name if preset else [undoer.name]}
    users = sorted({row.user for row in rows if is_literal(row.user)})
    count = counted(sum(row.count for row in rows), "hand-edited field")
    rule = SuggestedRule(keys, f"{count} of these objects did not last. Undone by {', '.join(users)}.")
    if preset:
        _keep_exceptions(rule, [each for each in installed if each.preset == undoer.name])
        if preset.writers is not None:
            rule.doubt = _doubt_about_accounts(users, [*preset.writers, *keys.get("writers", {}).get("users", ())])
    elif undoer.key == "parents":
        names, makers = {row.manager for row in rows} - {""}, {name for row in rows for name in row.makers}
        if not names <= makers:
            keys["managers"] = sorted(filter(is_literal, names | makers))
            rule.remarks["managers"] = "Not all of these names hold the owner reference."
    if "managers" in keys and len(users) == 1 and is_service_account(users[0]):
        keys["allow"] = [{"users": users}]
        rule.remarks["allow"] = "So that this rule does not stop the same program under another manager name."
    keys["resources"] = [resource]
    if not (preset and preset.protects is Protects.REPLICAS):
        keys["guards"] = ["changes", "additions"]
        keys["fields"] = outermost({covering(_for_any_object(row)) for row in rows})
    return rule


def _keep_exceptions(rule: SuggestedRule, same_preset: list[Protect]) -> None:
    """A second rule for a tool must not stop those whom the policy already lets write."""
    writers = [each.writers for each in same_preset if each.writers]
    subjects = {key: sorted({name for each in writers for name in getattr(each, key)}) for key in ("users", "groups")}
    # A rule with no writers of its own trusts a name such as `helm`, and the new rule must do so too.
    if any(subjects.values()) and all(each.writers or PRESETS[rule.keys["preset"]].writers for each in same_preset):
        rule.keys["writers"] = {key: names for key, names in subjects.items() if names}
        rule.remarks["writers"] = "As in the installed policy."
    if allow := [entry.model_dump(exclude_unset=True) for each in same_preset for entry in each.allow]:
        rule.keys["allow"] = allow
        rule.remarks["allow"] = "As in the installed policy."


def _doubt_about_accounts(users: list[str], writers: list[str]) -> str:
    known = Globs(writers)
    strangers = [user for user in users if user not in known]
    # Beside the tool's own account, a user who is no service account is taken to have borrowed the name.
    if len(strangers) < len(users) and not any(map(is_service_account, strangers)):
        return ""
    return (
        "Not all of them are known as that tool's accounts, and this rule may deny those that are not. "
        "Add the ones that really are the tool's to writers first."
    )


def _for_any_object(row: Row) -> str:
    """An operator often names a container after the object, and the rule must hold for its other objects too."""
    names = tuple(each.name for each in row.objects)
    return _NAMED_ITEM.sub(lambda item: "[*]" if item[1].startswith(names) else item[0], row.field)

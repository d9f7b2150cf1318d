"""The `allow` entries and `writers` that would let a stopped program go on working, and which of them are doubtful."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from webhook.admission.findings import Outcome
from webhook.admission.manager_names import account_name, is_service_account
from webhook.cli.report.rule_text import WHOLE, Amendment, covering, is_literal, outermost
from webhook.fields.patterns import Pattern
from webhook.policy.globs import Globs
from webhook.policy.markers import marker_reason
from webhook.policy.presets import PRESETS, Protects
from webhook.policy.protect import Protect
from webhook.state.findings import MAX_USER, Row
from webhook.tools.hpa import OWNER as AUTOSCALER

STOPPED = (Outcome.DENIED, Outcome.WOULD_DENY, Outcome.REVERTED, Outcome.WOULD_REVERT)

_ANY_NAME = "*"
_SCALING_PRESETS = {name: preset for name, preset in PRESETS.items() if preset.protects is Protects.REPLICAS}
_AUTOSCALERS = Globs([AUTOSCALER, *(name for preset in _SCALING_PRESETS.values() for name in preset.managers)])
_DEPLOY_ACCOUNTS = {
    account_name(user)
    for name, preset in PRESETS.items()
    if name not in _SCALING_PRESETS
    for user in preset.writers or ()
}
"""By bare name, in any namespace. That is no evidence for trust, but it is enough for doubt."""

_BORROWED = (
    "They wrote under a protected manager's name, which anyone can claim. A writer may change all that the rule "
    "guards, so add only those that you know to be that tool."
)
_MORE_OBJECTS = "It wrote to more objects than the report can name. This entry covers all: add names, perhaps a glob."


class _AllowEntry(NamedTuple):
    """What the rows of one `allow` entry have in common."""

    rule: str
    doubt: str
    user: str
    resource: str


def is_allowable(row: Row) -> bool:
    """People are left out, as they have the override. No entry lets a whole object be nested too deeply."""
    is_about_fields = not row.inheritance and (row.deletes or row.field != ".")
    return row.outcome in STOPPED and is_about_fields and is_service_account(row.user) and _is_whole(row.user)


def suggest_writers(rows: list[Row]) -> Iterator[Amendment]:
    """Always doubtful: nothing in a finding tells a tool's own account or cloud identity from an impostor."""
    users: dict[str, set[str]] = {}
    for row in rows:
        if row.borrowed_name and row.outcome in STOPPED and _is_whole(row.user):
            users.setdefault(row.rule, set()).add(row.user)
    for rule, names in users.items():
        yield Amendment(rule, "writers", {"users": sorted(names)}, _BORROWED)


def suggest_allowances(rows: list[Row], installed: Sequence[Protect] = ()) -> Iterator[Amendment]:
    """The narrowest entries that would let the service accounts go on working."""
    scaling_rules = {rule.name for rule in installed if rule.preset in _SCALING_PRESETS}
    borrowers = {(row.rule, row.user) for row in rows if row.borrowed_name}
    seen: dict[tuple[_AllowEntry, str], dict[str, set[Pattern]]] = {}
    for row in sorted(filter(is_allowable, rows), key=lambda row: row.key):
        doubt = _doubt_about(row, row.rule in scaling_rules, (row.rule, row.user) in borrowers)
        names = {each.name: doubt for each in row.objects if is_literal(each.name)}
        if not row.names_every_object or len(names) < len(row.objects):
            names[_ANY_NAME] = doubt or _MORE_OBJECTS
        for name, why in names.items():
            by_name = seen.setdefault((_AllowEntry(row.rule, why, row.user, row.resource), row.namespace), {})
            by_name.setdefault(name, set()).add(covering(row.field))

    # An entry allows every combination of its lists, so only those that agree in all else are merged.
    namespaces: dict[tuple[_AllowEntry, tuple[str, ...], tuple[str, ...]], list[str]] = {}
    for (entry, namespace), by_name in seen.items():
        for fields, objects in _names_by_fields(by_name).items():
            namespaces.setdefault((entry, tuple(objects), fields), []).extend(filter(None, [namespace]))
    for (entry, object_names, fields), where in namespaces.items():
        keys = {"users": [entry.user], "namespaces": sorted(where), "resources": [entry.resource]}
        keys["names"] = [] if _ANY_NAME in object_names else list(object_names)
        keys["fields"] = [path for path in fields if path != WHOLE.text]
        yield Amendment(entry.rule, "allow", {key: values for key, values in keys.items() if values}, entry.doubt)


def _doubt_about(row: Row, is_scaling_rule: bool, has_borrowed_a_name: bool) -> str:
    """Why an entry for this row is not safe to paste. Empty if it is."""
    pattern = covering(row.field)
    # The owner tells of an autoscaler even where the user may not read the policy.
    if is_scaling_rule or (row.owner in _AUTOSCALERS and row.field == ".spec.replicas"):
        return "It would overwrite the autoscaler, which this rule is there to stop. Take replicas out of its manifest."
    if has_borrowed_a_name:
        return "It wrote under a protected manager's name. If it is that tool, it belongs in writers instead."
    if account_name(row.user) in _DEPLOY_ACCOUNTS:
        return "A deploy tool would take the field again at each run. Take it out of one side's manifest instead."
    if account_name(row.user) == "default":
        return "Every Pod of that namespace that names no account runs as this one. Give the program its own."
    if row.deletes:
        return "Only an entry with no fields allows a delete, and it allows every change too."
    if pattern.text != row.field:
        return "A policy cannot spell the field that it wrote, so this entry covers more."
    if _steers_protection(pattern):
        return "This field helps to decide whether the object is protected at all."
    return ""


def _steers_protection(pattern: Pattern) -> bool:
    match [step[2:] for step in pattern.field_prefix]:
        case ["metadata"] | ["metadata", "labels" | "annotations"]:
            return True
        case ["metadata", "ownerReferences" | "managedFields", *_]:
            return True
        case ["metadata", "labels" | "annotations" as name, key]:
            return key.startswith("fieldguard.io/") or bool(marker_reason(key, name))
    return False


def _is_whole(user: str) -> bool:
    """A user's name that the store has cut short may be another user's."""
    return is_literal(user) and len(user) < MAX_USER


def _names_by_fields(by_name: dict[str, set[Pattern]]) -> dict[tuple[str, ...], list[str]]:
    names: dict[tuple[str, ...], list[str]] = {}
    for name, patterns in sorted(by_name.items()):
        if left := patterns if name == _ANY_NAME else patterns - by_name.get(_ANY_NAME, set()):
            names.setdefault(tuple(outermost(left)), []).append(name)
    return names

"""What to add to a policy, so that it stops the hand edits that would be undone, and no others."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any, NamedTuple

from webhook.admission.findings import Outcome
from webhook.admission.manager_names import is_service_account
from webhook.cli.report.descriptions import learned_entries, parents_for
from webhook.cli.report.edit_kinds import exactly, looks_like_a_pause, path_of
from webhook.cli.report.evidence import Evidence
from webhook.cli.report.rule_text import WHOLE, Amendment, SuggestedRule, covering, is_literal, outermost, rule_name
from webhook.cli.terminal import counted
from webhook.fields.patterns import parse_pattern
from webhook.policy.globs import Globs
from webhook.policy.operators import SHIPPED, Fate
from webhook.policy.presets import PRESETS, Protects
from webhook.policy.protect import Protect, ProtectRule
from webhook.state.findings import Row

_OPERATORS = next(name for name, preset in PRESETS.items() if preset.protects is Protects.OPERATORS)
_NAMED_ITEM = re.compile(r'\[name="([^"\\]*)"\]')
_KUBE_SYSTEM = "kube-system"


class _Undoer(NamedTuple):
    """How a rule names whoever undid an edit."""

    key: str
    name: str


class Learning:
    """Operators get entries that describe them. A deploy tool or another program gets a rule for each resource."""

    def __init__(
        self, rows: list[Row], resources: Mapping[str, str], installed: Sequence[Protect], taken: Set[str]
    ) -> None:
        """`resources` has the resource of each parent's `Kind.group`. `taken` names the rules that left findings."""
        self._rows = [row for row in rows if row.outcome == Outcome.UNDONE and covering(row.field) is not WHOLE]
        self._resources = resources
        self._installed = installed
        self._rules = [ProtectRule(rule, "audit") for rule in installed]
        self._names = {*taken, *(rule.name for rule in installed)}

    def tool_rules(self) -> Iterator[SuggestedRule]:
        groups: dict[tuple[_Undoer, str], list[Row]] = {}
        for row in self._rows:
            if (undoer := _undoer(row)) and not self._is_pause(row):
                groups.setdefault((undoer, row.resource), []).append(row)
        for (undoer, resource), seen in sorted(groups.items()):
            stem = rule_name(undoer.name.partition(".")[0], resource.partition(".")[0], "learned")
            rule = _rule(stem, undoer, resource, seen, self._installed)
            if not any(_is_pasted(rule, each) for each in self._installed if each.name.startswith(stem[:55])):
                rule.keys["name"] = self._free_name(stem)
                yield rule

    def descriptions(
        self, surveyed: Sequence[Evidence], all_rows: list[Row], is_filtered: bool
    ) -> tuple[list[Amendment], list[SuggestedRule]]:
        """For each installed rule that reaches such a child, and a new rule for the children that none reaches."""
        everything = _shown_by(all_rows, surveyed)
        evidence = [each for each in _shown_by(self._rows, surveyed) if each.row or not is_filtered]
        evidence = [each for each in evidence if each.is_proven and each.parent in self._resources]
        rules = [rule for rule in self._rules if rule.protects is Protects.OPERATORS]
        amendments = [
            Amendment(rule.name, "entries", entry.keys, goes_first=entry.goes_first)
            for rule in rules
            for entry in learned_entries(
                [each for each in evidence if self._reaches(rule, each)], everything, self._resources, rule.operators
            )
        ]
        left = [each for each in evidence if not any(self._reaches(rule, each) for rule in rules)]
        parents = {each.parent for each in left if each.fate is Fate.UNDONE and not self._is_pausing(each)}
        left = [each for each in left if each.parent in parents]
        return amendments, [self._operators_rule(left, everything, bool(rules))] if left else []

    def _operators_rule(self, evidence: list[Evidence], everything: list[Evidence], has_others: bool) -> SuggestedRule:
        parents = sorted({name for each in evidence for name in parents_for(each.parent, self._resources)})
        keys: dict[str, Any] = {"name": self._free_name("operators-learned"), "preset": _OPERATORS, "parents": parents}
        namespaces = {each.namespace for each in evidence}
        # Beside another such rule, it must not speak where that one does, nor where that one was left out on purpose.
        keys |= {"namespaces": sorted(namespaces)} if has_others and all(namespaces) else _namespaces(namespaces)
        rule = SuggestedRule(keys, "Hand edits of these parents' children did not last.")
        _keep_exceptions(rule, [each for each in self._installed if each.preset == _OPERATORS])
        if entries := learned_entries(evidence, everything, self._resources, SHIPPED):
            keys["entries"] = [entry.keys for entry in entries]
        return rule

    def _reaches(self, rule: ProtectRule, evidence: Evidence) -> bool:
        is_parent = rule.parents is not None and rule.parents.any_of(parents_for(evidence.parent, self._resources))
        return is_parent and rule.reaches(evidence.resource, evidence.namespace)

    def _is_pausing(self, evidence: Evidence) -> bool:
        return self._is_pause_mark(evidence.resource, exactly(evidence.guard, evidence.path).field)

    def _is_pause(self, row: Row) -> bool:
        """A deploy tool undoes a pause that is not in Git. To deny it would close the way out that denials print."""
        return self._is_pause_mark(row.resource, covering(row.field).text)

    def _is_pause_mark(self, resource: str, field: str) -> bool:
        marks = [mark for rule in self._rules for mark in (*rule.paused_when, *rule.operators.pause_marks(resource))]
        path = path_of(field) or ()
        return looks_like_a_pause(field) or any(
            parse_pattern(mark.field).overlaps(path) for mark in (*marks, *SHIPPED.pause_marks(resource))
        )

    def _free_name(self, stem: str) -> str:
        name = stem
        while name in self._names:
            name = f"{stem[:55]}-{len(self._names)}" if name == stem else f"{name}0"
        self._names.add(name)
        return name


def _shown_by(rows: list[Row], surveyed: Sequence[Evidence]) -> list[Evidence]:
    """With all that needs no finding, and without what a deploy tool undid."""
    keys = {row.key for row in rows if not _undoer(row)}
    return [each for each in surveyed if each.row is None or each.row in keys]


def _namespaces(seen: Set[str]) -> dict[str, list[str]]:
    """A rule reaches kube-system only if it names it."""
    if _KUBE_SYSTEM not in seen:
        return {}
    return {"namespaces": ["*", _KUBE_SYSTEM] if len(seen) > 1 else [_KUBE_SYSTEM]}


def _is_pasted(rule: SuggestedRule, installed: Protect) -> bool:
    keys = ("managers", "namespaces", "resources", "fields")
    return all(set(rule.keys.get(key, ())) <= set(getattr(installed, key) or ()) for key in keys)


def _undoer(row: Row) -> _Undoer | None:
    """None for an operator, and for a program that left no name."""
    for name, preset in PRESETS.items():
        # The autoscaler shares its manager name with every built-in controller.
        is_other_part = preset.protects is Protects.REPLICAS and (
            row.user not in (preset.writers or ()) or row.manager in row.makers
        )
        if row.manager and row.manager in Globs(preset.managers) and not is_other_part:
            return _Undoer("preset", name)
    return _Undoer("managers", row.manager) if is_literal(row.manager) and not row.parents else None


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
    if "managers" in keys and len(users) == 1 and is_service_account(users[0]):
        keys["allow"] = [{"users": users}]
        rule.remarks["allow"] = "So that this rule does not stop the same program under another manager name."
    keys |= _namespaces({row.namespace for row in rows}) | {"resources": [resource]}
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

"""A starter policy, from a survey of who manages what."""

import json
import re
import textwrap
from collections import Counter
from functools import lru_cache

from webhook.cli.init.accounts import Namesakes
from webhook.cli.init.add_ons import RECONCILED, AddOns
from webhook.cli.init.operators import OperatorSurvey
from webhook.cli.init.other_managers import Candidate, OtherManagers
from webhook.cli.terminal import counted
from webhook.inherit.proposal import RULE_NAMES, Proposal
from webhook.kube.client import Object
from webhook.policy.exemptions import KUBE_SYSTEM, NEVER_CHILDREN, SYSTEM_NAMESPACES
from webhook.policy.globs import Globs
from webhook.policy.parents import as_parent
from webhook.policy.people import BUILT_IN_PEOPLE
from webhook.policy.presets import PRESETS, Protects
from webhook.policy.resources import spelling_problem

WIDTH = 76
"""Inside its ConfigMap, the policy is indented by four."""
MAX_NAMED = 50

_BY_OWNER = next(name for name, preset in PRESETS.items() if not preset.managers)
"""The preset that knows an operator by its children's owner references."""
_UNPROVEN = (
    "These accounts only have the right name, which anyone can give to an account. Take the # from those that really "
    "are the program's, or the rule will stop it."
)
_THROUGH = {Protects.REPLICAS: "scale"}
"""The subresource of the entries that show a preset to be in use."""
_IN_KUBE_SYSTEM = [f"{name}-{KUBE_SYSTEM}" for name in (*PRESETS, "add-ons", "add-on-manager", "observed")]


def _flow(names: list[str]) -> str:
    return "[" + ", ".join(map(json.dumps, names)) + "]"


def _key(key: str, values: list[str], indent: int = 4) -> list[str]:
    lead = " " * indent
    line = f"{lead}{key}: {_flow(values)}"
    return [line] if len(line) <= WIDTH else [f"{lead}{key}:", *(f"{lead}  - {json.dumps(each)}" for each in values)]


def _comment(text: str, indent: int = 2) -> list[str]:
    lead = " " * indent + "# "
    return textwrap.wrap(text, WIDTH, initial_indent=lead, subsequent_indent=lead, break_on_hyphens=False)


def _commented(lines: list[str]) -> list[str]:
    return [f"    # {line.removeprefix('    ')}" for line in lines]


def _fitted(line: str) -> list[str]:
    return _comment(line.removeprefix("  # ")) if line.startswith("  # ") and len(line) > WIDTH else [line]


def _guards(has_writers: bool) -> list[str]:
    if has_writers:
        return ["    # guards: [changes, additions, deletes]"]
    return ["    # guards: [changes, additions]  # deletes too, once writers is set"]


def _resources(candidate: Candidate) -> list[str]:
    return _key("resources", sorted(resource for resource in candidate.seen if not spelling_problem(resource)))


def _managers_and_resources(candidate: Candidate) -> list[str]:
    return [*_key("managers", sorted(candidate.names)), *_resources(candidate)]


@lru_cache(maxsize=1024)
def _presets_of(manager: str, subresource: str) -> list[str]:
    known = (name for name, preset in PRESETS.items() if manager in Globs(preset.managers))
    return [name for name in known if _THROUGH.get(PRESETS[name].protects, "") == subresource]


def _presets_shown_by(resource: str) -> list[str]:
    """An autoscaler holds no field until it first scales, so its own object counts too."""
    is_autoscaler = resource == "horizontalpodautoscalers.autoscaling"
    return [name for name, preset in PRESETS.items() if preset.protects is Protects.REPLICAS] if is_autoscaler else []


def _is_helm_record(resource: str, metadata: Object) -> bool:
    is_marked = (metadata.get("labels") or {}).get("owner") == "helm" or metadata["name"].startswith("sh.helm.release.")
    return is_marked and resource in ("secrets", "configmaps")


class Survey:
    def __init__(self, own_namespace: str, only_namespace: str | None, operators: OperatorSurvey) -> None:
        self._skipped = (own_namespace, *SYSTEM_NAMESPACES)
        self._scope = [f"    namespaces: {_flow([only_namespace])}"] if only_namespace else []
        self._presets: Counter[str] = Counter()
        self._others = OtherManagers()
        self._add_ons = AddOns()
        self._is_only_kube_system = only_namespace == KUBE_SYSTEM
        self._operators = operators
        self.namesakes = Namesakes()
        self.inheritance = Proposal(own_namespace)

    def add(self, resource: str, metadata: Object) -> None:
        if resource == "serviceaccounts":
            self.namesakes.add(metadata)
        namespace = metadata.get("namespace")
        if (namespace in self._skipped and namespace != KUBE_SYSTEM) or resource in NEVER_CHILDREN:
            return
        presets: set[str] = set(_presets_shown_by(resource))
        others = []
        for entry in metadata.get("managedFields") or ():
            known = _presets_of(entry.get("manager", ""), entry.get("subresource", ""))
            presets.update(known)
            others += [] if known else [entry]
        is_record = _is_helm_record(resource, metadata)
        if namespace == KUBE_SYSTEM:
            if not is_record:
                self._add_ons.add(resource, metadata, presets, others)
            return
        self._operators.add(resource, metadata)
        self._others.add(resource, others, is_record)
        if not is_record:
            self._presets.update(presets)
            self.inheritance.add(resource, metadata)

    def policy(self) -> str:
        protect = [line for name in PRESETS if self._presets[name] for line in self._preset_rule(name)]
        taken = {*PRESETS, "observed", *RULE_NAMES, *_IN_KUBE_SYSTEM}
        protect += self._operators_rule()
        parents = {parent.name for parent, _ in self._operators.families}
        candidates, left_out = self._others.proposal(self._operators.managers, parents)
        for candidate in candidates:
            protect += self._manager_rule(candidate, taken)
        in_kube_system = self._kube_system_rules()
        protect += in_kube_system
        is_apart = in_kube_system and not self._is_only_kube_system
        lines = [
            "apiVersion: fieldguard.io/v1",
            "kind: Policy",
            *_comment(
                "audit changes nothing and records what enforce would do; read that with `fieldguard report`.", 0
            ),
            "mode: audit",
            "",
            "protect:",
            *(
                protect
                or ["  # No deploy tool or operator was found. For example:", "  # - {name: flux, preset: flux}"]
            ),
            *self._left_out(left_out),
            "",
            "observe:",
            *_comment(
                "Records hand edits that were undone, and fights. `fieldguard report --suggest` makes rules of them."
            ),
            "  - name: observed",
            *self._scope,
            *([f"  - name: observed-{KUBE_SYSTEM}", *_key("namespaces", [KUBE_SYSTEM])] if is_apart else []),
            "",
            "inherit:",
            *(each for line in self.inheritance.lines(self._scope) for each in _fitted(line)),
        ]
        return "\n".join(lines) + "\n"

    def _left_out(self, by_reason: dict[str, list[str]]) -> list[str]:
        in_use = Globs(manager for name in self._presets for manager in PRESETS[name].managers)
        lines = []
        for why, names in by_reason.items():
            shown = [json.dumps(name) for name in names if name not in in_use]
            more = f" and {len(shown) - MAX_NAMED} more" if len(shown) > MAX_NAMED else ""
            lines += _comment(f"Left out ({why}): {', '.join(shown[:MAX_NAMED])}{more}") if shown else []
        return ["", *lines] if lines else []

    def _preset_rule(self, name: str) -> list[str]:
        lines = [f"  # Seen on {counted(self._presets[name], 'object')}.", f"  - name: {name}", f"    preset: {name}"]
        lines += self._writers(name) + self._companions(name)
        return (
            lines
            + self._scope
            + ([] if PRESETS[name].protects is Protects.REPLICAS else _guards(bool(PRESETS[name].writers)))
        )

    def _kube_system_rules(self) -> list[str]:
        def rule(name: str, *keys: str) -> list[str]:
            return [f"  - name: {name}-{KUBE_SYSTEM}", "    mode: warn", *_key("namespaces", [KUBE_SYSTEM]), *keys]

        add_ons, lines = self._add_ons, []
        for name in filter(add_ons.presets.__contains__, PRESETS):
            lines += rule(name, f"    preset: {name}", *self._writers(name))
        if add_ons.deployed.names:
            lines += rule("add-ons", *_managers_and_resources(add_ons.deployed))
        if add_ons.reconciled.names:
            lines += rule(
                "add-on-manager",
                *_managers_and_resources(add_ons.reconciled),
                "    selector:",
                f"      matchLabels: {json.dumps(RECONCILED)}",
                "    writers:",
                *_key("users", ["aksService", "system:addon-manager"], 6),
                "    message: The platform's add-on manager applies this object again.",
            )
        why = f"In {KUBE_SYSTEM} a rule looks only at writes by hand. These warn a person whose edit may be undone."
        return lines and [*_comment(why), *lines]

    def _writers(self, name: str) -> list[str]:
        users = self.namesakes.of(PRESETS[name].writers or ())
        trusted = [user for user in users if user in self.namesakes.administrators]
        heading = ["    writers:", "      users:"]
        lines = _comment("Installed outside its usual namespace. These accounts may already do anything.", 4)
        lines = [*lines, *heading, *(f"        - {json.dumps(user)}" for user in trusted)] if trusted else []
        if others := [f"        - {json.dumps(user)}" for user in users if user not in trusted][:MAX_NAMED]:
            lines += [*_comment(_UNPROVEN, 4), *_commented(others if trusted else heading + others)]
        return lines

    def _companions(self, name: str) -> list[str]:
        writers = self.namesakes.of(PRESETS[name].writers or ())
        trusted: list[str] = []
        others: list[str] = []
        for companion in PRESETS[name].companions:
            keys = {"resources": companion.resources, "names": companion.names, "fields": companion.fields}
            reach = [line for key, values in keys.items() if values for line in _key(key, list(values), 8)]
            for user in [user for user in self.namesakes.of(companion.users) if user not in writers][:MAX_NAMED]:
                first, *rest = _key("users", [user], 8)
                entries = trusted if user in self.namesakes.administrators else others
                entries += [f"      - {first.lstrip()}", *rest, *reach]
        lines = ["    allow:", *trusted] if trusted else []
        if others:
            lines += [*_comment(_UNPROVEN, 4), *_commented(others if trusted else ["    allow:", *others])]
        return lines

    def _operators_rule(self) -> list[str]:
        families = self._operators.families
        if not families:
            return []
        lines = _comment("It denies what a known operator undoes, and warns of other edits. Seen, by parent:")
        for parent, family in families[:MAX_NAMED]:
            children = f"{counted(family.children.total(), 'object')} ({', '.join(sorted(family.children))})"
            programs = sorted(name for name in family.managers if name not in BUILT_IN_PEOPLE.tools)
            managers = ", ".join(map(json.dumps, programs))
            lines += _comment(f"- {parent.name}: {children}" + (f", written by {managers}" if managers else ""))
        lines += _comment(f"- and {len(families) - MAX_NAMED} more") if len(families) > MAX_NAMED else []
        example = as_parent(families[0][0].name, families[0][0].kind)
        return [
            *lines,
            f"  - name: {_BY_OWNER}",
            f"    preset: {_BY_OWNER}",
            *self._scope,
            "  # To deny every hand edit of one kind's children:",
            "  # - name: children",
            f"  #   parents: {_flow([example])}",
        ]

    def _manager_rule(self, candidate: Candidate, taken: set[str]) -> list[str]:
        manager, seen = re.sub(r"(?<=[^a-z])v\*$", "", min(candidate.names)), candidate.seen
        name = stem = re.sub(r"[^a-z0-9]+", "-", manager.lower()).strip("-")[:55] or "manager"
        while name in taken:
            name = f"{stem}-{len(taken)}" if name == stem else f"{name}0"
        taken.add(name)
        return [
            *_comment(
                f"Seen on {counted(seen.total(), 'object')}. Anyone can use this name, until writers says who it is."
            ),
            f"  - name: {json.dumps(name)}",
            *_key("managers", sorted(candidate.names)),
            '    # writers: {users: ["system:serviceaccount:NAMESPACE:NAME"]}',
            *_resources(candidate),
            *self._scope,
            *_guards(has_writers=False),
        ]

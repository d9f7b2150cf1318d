"""A starter policy, from a survey of who manages what."""

import json
import re
from collections import Counter, defaultdict

from webhook.cli.terminal import counted
from webhook.cluster.client import Object
from webhook.policy.exemptions import NEVER_CHILDREN, SYSTEM_NAMESPACES
from webhook.policy.globs import Globs
from webhook.policy.markers import MARKERS
from webhook.policy.presets import PRESETS
from webhook.policy.resources import spelling_problem

MAX_OTHER_MANAGERS = 20

# People's tools, nameless client libraries, and the control plane itself.
_NOT_OWNERS = Globs(
    [
        *("kubectl*", "k9s", "lens", "node-fetch", "Mozilla", "curl", "flux", "flux-client-side-apply", "fieldguard*"),
        *("Go-http-client", "OpenAPI-Generator", "Python-urllib", "python-requests", "unknown", ""),
        *("kube-*", "kubeadm", "kubelet", "k3s", "api-priority-and-fairness-*", "clusterrole-aggregation-controller"),
        *("before-first-apply", "ancient-changes", "gotk-*"),
    ]
)
_ATTRIBUTION = re.compile(
    r"(.*/)?(team|owner|squad|tenant|project|product|department|business-?unit|cost-?cent(er|re)|env|environment|part-of)",
    re.IGNORECASE,
)


def _flow(names: list[str]) -> str:
    return "[" + ", ".join(map(json.dumps, names)) + "]"


class Survey:
    def __init__(self, own_namespace: str, only_namespace: str | None) -> None:
        self._skipped = (own_namespace, *SYSTEM_NAMESPACES)
        self._scope = [f"    namespaces: {_flow([only_namespace])}"] if only_namespace else []
        self._presets: Counter[str] = Counter()
        self._managers: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._accounts: list[str] = []
        self._labels: Counter[str] = Counter()

    def add(self, resource: str, metadata: Object) -> None:
        if resource == "serviceaccounts":
            self._accounts.append(f"system:serviceaccount:{metadata['namespace']}:{metadata['name']}")
        if metadata.get("namespace") in self._skipped or resource in NEVER_CHILDREN:
            return
        presets: set[str] = {"hpa"} if resource == "horizontalpodautoscalers.autoscaling" else set()
        managers = set()
        for entry in metadata.get("managedFields") or ():
            manager, subresource = entry.get("manager", ""), entry.get("subresource", "")
            known = {name for name, preset in PRESETS.items() if manager in Globs(preset.managers)}
            presets |= {name for name in known if (PRESETS[name].only_through or "") == subresource}
            if not known and not subresource and manager not in _NOT_OWNERS and _sets_more_than_marks(entry):
                managers.add(manager)
        self._presets.update(presets)
        for manager in managers:
            self._managers[manager][resource] += 1
        if not metadata.get("ownerReferences") and metadata.get("namespace"):
            self._labels.update(
                k for k in metadata.get("labels") or () if _ATTRIBUTION.fullmatch(k) and k not in MARKERS
            )

    def policy(self) -> str:
        protect = [line for name in PRESETS if self._presets[name] for line in self._preset_rule(name)]
        taken: set[str] = set(PRESETS)
        ranked = sorted(self._managers, key=lambda name: (-self._managers[name].total(), name))
        usable = [name for name in ranked if "*" not in name and name.isprintable() and name.strip()]
        for manager in usable[:MAX_OTHER_MANAGERS]:
            protect += self._manager_rule(manager, taken)
        if len(usable) > MAX_OTHER_MANAGERS:
            protect.append(f"  # Left out: {counted(len(usable) - MAX_OTHER_MANAGERS, 'manager')} with fewer objects.")
        lines = [
            "apiVersion: fieldguard.io/v1",
            "kind: Policy",
            "# audit changes nothing and records what enforce would do; read that with `fieldguard report`.",
            "mode: audit",
            "",
            "protect:",
            *(
                protect
                or ["  # No deploy tool or operator was found. For example:", "  # - {name: flux, preset: flux}"]
            ),
            "",
            "inherit:",
            *self._inherit_rule(),
        ]
        return "\n".join(lines) + "\n"

    def _preset_rule(self, name: str) -> list[str]:
        lines = [f"  # Seen on {counted(self._presets[name], 'object')}.", f"  - name: {name}", f"    preset: {name}"]
        if elsewhere := self._accounts_like(PRESETS[name].writers or ()):
            lines += [
                "    # Installed outside its usual namespace. Check that these accounts really are the tool's.",
                "    writers:",
                f"      users: {_flow(elsewhere)}",
            ]
        allow = []
        for companion in PRESETS[name].companions:
            if users := [user for user in self._accounts_like(companion.users) if user not in elsewhere]:
                keys = {"resources": companion.resources, "names": companion.names, "fields": companion.fields}
                allow.append(f"      - users: {_flow(users)}")
                allow += [f"        {key}: {_flow(list(values))}" for key, values in keys.items() if values]
        lines += ["    allow:", *allow] if allow else []
        return lines + self._scope

    def _accounts_like(self, usual: tuple[str, ...]) -> list[str]:
        names = {user.rpartition(":")[2] for user in usual}
        return sorted(user for user in self._accounts if user not in usual and user.rpartition(":")[2] in names)

    def _manager_rule(self, manager: str, taken: set[str]) -> list[str]:
        name = stem = re.sub(r"[^a-z0-9]+", "-", manager.lower()).strip("-")[:55] or "manager"
        while name in taken:
            name = f"{stem}-{len(taken)}" if name == stem else f"{name}0"
        taken.add(name)
        seen = self._managers[manager]
        return [
            f"  # Seen on {counted(seen.total(), 'object')}. Anyone can use this name, until writers says who it is.",
            f"  - name: {json.dumps(name)}",
            f"    managers: {_flow([manager])}",
            '    # writers: {users: ["system:serviceaccount:NAMESPACE:NAME"]}',
            f"    resources: {_flow(sorted(resource for resource in seen if not spelling_problem(resource)))}",
            *self._scope,
        ]

    def _inherit_rule(self) -> list[str]:
        if not self._labels:
            return [
                "  # To give children their parents' labels:",
                "  # - {name: attribution, labels: [team, cost-center]}",
            ]
        keys = sorted(key for key, _ in self._labels.most_common(10))
        comment = "  # Labels that look like attribution, seen on objects that have no owner."
        return [comment, "  - name: attribution", f"    labels: {_flow(keys)}", *self._scope]


def _sets_more_than_marks(entry: Object) -> bool:
    """A controller that only adds its finalizer or an annotation does not manage the object."""
    return bool(entry.get("fieldsV1", {}).keys() - {"f:metadata", "f:status"})

"""One installation of Argo CD: where it may be, what `argocd-cm` says, and whom its projects write as."""

from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

import yaml

from webhook.admission.lookups import Answer, Failed, Found, ListObjects, Lookups, ReadObject, together
from webhook.policy.protect import ProtectRule
from webhook.policy.scope import Selector
from webhook.policy.sections import LabelSelector

GROUP = "argoproj.io"

_IGNORING = "resource.customizations.ignoreDifferences."


@lru_cache(maxsize=8)
def homes(rule: ProtectRule) -> list[str]:
    """The namespaces of the controller's accounts, those from the policy first."""
    users = [user.split(":") for user in rule.writers.users.patterns if user.endswith("application-controller")]
    found = list(dict.fromkeys(parts[2] for parts in users if len(parts) == 4 and "*" not in parts[2]))
    usual = [home for home in found if rule.preset and any(f":{home}:" in user for user in rule.preset.writers or ())]
    return [*(home for home in found if home not in usual), *usual]


def argo_object(plural: str, namespace: str, name: str) -> ReadObject:
    return ReadObject(GROUP, plural, namespace, name, "v1alpha1", whole=True)


@lru_cache(maxsize=64)
def _parsed(text: str) -> Any:
    """A setting that is no YAML counts as absent."""
    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, RecursionError):
        return None


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


@dataclass(frozen=True)
class ArgoInstallation:
    namespace: str
    settings: dict[str, str] | None
    """None if there is no `argocd-cm` to be read."""
    failure: Failed | None = None

    def has_id(self, installation_id: str) -> bool:
        return self.settings is None or self.settings.get("installationID", "") == installation_id

    def ignore_rules(self) -> Iterator[dict[str, Any]]:
        """In the form of an Application's `ignoreDifferences`."""
        settings = self.settings or {}
        by_kind = _mapping(_parsed(settings.get("resource.customizations", "")))
        texts = {str(key): _mapping(value).get("ignoreDifferences") for key, value in by_kind.items()}
        for key, text in settings.items():
            if key.startswith(_IGNORING):
                texts["*/*" if key == f"{_IGNORING}all" else key.removeprefix(_IGNORING).replace("_", "/")] = text
        for key, written in texts.items():
            group, _, kind = key.rpartition("/")
            lists = _mapping(_parsed(written)) if isinstance(written, str) else {}
            paths = {name: list(map(str, items)) for name, items in lists.items() if isinstance(items, list)}
            yield paths | {"group": group, "kind": kind}

    def projects_of(self, name: str) -> Lookups[list[Answer]]:
        """A project, and after it its global projects, whose accounts and sync windows count as its own."""
        project = yield argo_object("appprojects", self.namespace, name)
        if not isinstance(project, Found):
            return [project]
        listed = _parsed((self.settings or {}).get("globalProjects", ""))
        shared = [
            argo_object("appprojects", self.namespace, str(each.get("projectName")))
            for each in map(_mapping, listed if isinstance(listed, list) else ())
            if _selects(_mapping(each.get("labelSelector")), project.value["metadata"].get("labels") or {})
        ]
        return [project, *(yield from together(*shared))]

    def accounts_of(self, name: str) -> Lookups[list[dict[str, str]]]:
        """The `destinationServiceAccounts`."""
        projects = yield from self.projects_of(name)
        return [account for each in projects if isinstance(each, Found) for account in _accounts_in(each.value)]


def _accounts_in(project: dict[str, Any]) -> list[dict[str, str]]:
    return list((project.get("spec") or {}).get("destinationServiceAccounts") or ())


def _selects(written: dict[str, Any], labels: dict[str, str]) -> bool:
    try:
        selector = Selector.compile(LabelSelector.model_validate(written))
    except ValueError:
        return False
    return selector is None or selector.matches(labels)


def is_projects_account(user: str, accounts: list[dict[str, str]], destination: str, fallback: str = "") -> bool:
    """An account with no namespace of its own is in the destination, or else in `fallback`."""
    for each in accounts:
        account = each.get("defaultServiceAccount", "")
        account = account if ":" in account else f"{destination or fallback}:{account}"
        if fnmatchcase(destination, each.get("namespace") or "") and user == f"system:serviceaccount:{account}":
            return True
    return False


def is_any_projects_account(user: str, rule: ProtectRule) -> Lookups[bool]:
    """For an object that names no Application, so that its destination is not known either."""
    for home in homes(rule):
        projects = yield ListObjects(GROUP, "appprojects", home)
        for project in projects.value.get("items") or () if isinstance(projects, Found) else ():
            accounts = _accounts_in(project)
            is_named = any(user == f"system:serviceaccount:{each.get('defaultServiceAccount')}" for each in accounts)
            if is_named or is_projects_account(user, accounts, user.split(":")[2]):
                return True
    return False


def settings_in(home: str) -> ReadObject:
    return ReadObject("", "configmaps", home, "argocd-cm", "v1", whole=True)


def installation_of(home: str, answer: Answer) -> ArgoInstallation:
    if isinstance(answer, Found):
        return ArgoInstallation(home, answer.value.get("data") or {})
    return ArgoInstallation(home, None, answer)

"""The Application that deploys an object: where it is, whether it is paused, what it ignores, and whom it writes as."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from webhook.admission.findings import Take
from webhook.admission.questions import Asking, Failed, Found, ReadObject
from webhook.admission.review import Metadata
from webhook.admission.target import Target
from webhook.fields import sets
from webhook.policy.protect import ProtectRule
from webhook.tools.ignoring import can_run, ignorer

GROUP = "argoproj.io"
TRACKING_ID = "argocd.argoproj.io/tracking-id"
TRACKING_LABELS = ("argocd.argoproj.io/instance", "app.kubernetes.io/instance")
SKIP_RECONCILE = "argocd.argoproj.io/skip-reconcile"


def tracked_by(metadata: Metadata) -> str:
    """`NAME`, or `NAMESPACE_NAME` for an Application outside Argo CD's own namespace."""
    labelled = ((metadata.labels or {}).get(key, "") for key in TRACKING_LABELS)
    return (metadata.annotations or {}).get(TRACKING_ID, "").partition(":")[0] or next(filter(None, labelled), "")


@lru_cache(maxsize=8)
def _homes(rule: ProtectRule) -> list[str]:
    """Where Argo CD may be installed: the namespaces of the controller's accounts, those from the policy first."""
    users = [user.split(":") for user in rule.writers.users.patterns if user.endswith("application-controller")]
    homes = list(dict.fromkeys(parts[2] for parts in users if len(parts) == 4 and "*" not in parts[2]))
    usual = [home for home in homes if rule.preset and any(f":{home}:" in user for user in rule.preset.writers or ())]
    return [*(home for home in homes if home not in usual), *usual]


def _reads(plural: str, namespaces: list[str], name: str) -> Iterator[ReadObject]:
    return (ReadObject(GROUP, plural, namespace, name, "v1alpha1", whole=True) for namespace in namespaces)


def application_reads(metadata: Metadata, rule: ProtectRule) -> Iterator[ReadObject]:
    """The places where the object's Application may be, the likeliest first."""
    namespace, _, name = tracked_by(metadata).rpartition("_")
    return _reads("applications", [namespace] if namespace else _homes(rule), name) if name else iter(())


def _read_first(reads: Iterator[ReadObject]) -> Asking[dict[str, Any] | Failed | None]:
    for read in reads:
        answer = yield read
        if answer is not None:
            return answer.value if isinstance(answer, Found) else answer
    return None


@dataclass(frozen=True)
class Application:
    metadata: dict[str, Any]
    spec: dict[str, Any]

    @property
    def title(self) -> str:
        return f"Application {self.metadata['namespace']}/{self.metadata['name']}"

    @property
    def is_paused(self) -> bool:
        """On purpose. An Application that is only ever synced by hand is not paused."""
        skips = (self.metadata.get("annotations") or {}).get(SKIP_RECONCILE, "").lower() in ("true", "t", "1")
        return skips or (self._sync_policy.get("automated") or {}).get("enabled") is False

    @property
    def keeps_ignored_fields(self) -> bool:
        return "RespectIgnoreDifferences=true" in (self._sync_policy.get("syncOptions") or ())

    @property
    def _sync_policy(self) -> dict[str, Any]:
        return self.spec.get("syncPolicy") or {}

    def ignoring(self, target: Target) -> tuple[Callable[[Take], bool], bool]:
        """A test for what `ignoreDifferences` covers, and whether all its jq paths could be run."""
        review = target.review
        rules = [
            rule
            for rule in self.spec.get("ignoreDifferences") or ()
            if fnmatchcase(review.group, rule.get("group") or "")
            and fnmatchcase(target.kind, rule.get("kind") or "")
            and rule.get("name") in (None, "", review.name)
            and rule.get("namespace") in (None, "", review.namespace)
        ]
        pointers, expressions, managers = (
            [item for rule in rules for item in rule.get(key) or ()]
            for key in ("jsonPointers", "jqPathExpressions", "managedFieldsManagers")
        )
        by_path = ignorer(target, pointers, expressions)
        theirs = [entry for entry in review.new_entries.values() if entry.manager in managers]

        def is_ignored(take: Take) -> bool:
            return by_path(target.path_of(take)) or any(sets.contains(entry.fields, take.path) for entry in theirs)

        return is_ignored, all(map(can_run, expressions))

    def writes_as(self, user: str, rule: ProtectRule) -> Asking[bool]:
        """Whether the user is one of its project's `destinationServiceAccounts`."""
        project = yield from _read_first(_reads("appprojects", _homes(rule), self.spec.get("project") or "default"))
        accounts = (project.get("spec") or {}).get("destinationServiceAccounts") if isinstance(project, dict) else None
        destination = (self.spec.get("destination") or {}).get("namespace") or ""
        for each in accounts or ():
            account = each.get("defaultServiceAccount", "")
            account = account if ":" in account else f"{destination or self.metadata['namespace']}:{account}"
            if fnmatchcase(destination, each.get("namespace") or "") and user == f"system:serviceaccount:{account}":
                return True
        return False


def read_application(metadata: Metadata, rule: ProtectRule) -> Asking[Application | Failed | None]:
    found = yield from _read_first(application_reads(metadata, rule))
    return Application(found["metadata"], found.get("spec") or {}) if isinstance(found, dict) else found

"""The Application that deploys an object: where it is, whether it is paused, what it ignores, and whom it writes as."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Any

from cachetools import LRUCache

from webhook.admission.findings import Conflict
from webhook.admission.lookups import Failed, Found, Lookups, together
from webhook.admission.review import Metadata
from webhook.admission.target import Target
from webhook.fields import sets
from webhook.policy.protect import ProtectRule
from webhook.tools.argocd import windows
from webhook.tools.argocd.installation import (
    ArgoInstallation,
    argo_object,
    homes,
    installation_of,
    is_projects_account,
    settings_in,
)
from webhook.tools.ignoring import can_run, ignorer

TRACKING_ID = "argocd.argoproj.io/tracking-id"
TRACKING_LABELS = ("argocd.argoproj.io/instance", "app.kubernetes.io/instance")
INSTALLATION_ID = "argocd.argoproj.io/installation-id"
SKIP_RECONCILE = "argocd.argoproj.io/skip-reconcile"

_last_projects: LRUCache[tuple[str, str], str] = LRUCache(4096)
"""Each Application's project when it was last read. It is only a guess at what to read in the same round."""


def tracked_by(metadata: Metadata) -> str:
    """`NAME`, or `NAMESPACE_NAME` for an Application outside Argo CD's own namespace."""
    labelled = ((metadata.labels or {}).get(key, "") for key in TRACKING_LABELS)
    return (metadata.annotations or {}).get(TRACKING_ID, "").partition(":")[0] or next(filter(None, labelled), "")


@dataclass(frozen=True)
class Application:
    whole: dict[str, Any]
    installation: ArgoInstallation

    @property
    def metadata(self) -> dict[str, Any]:
        return self.whole.get("metadata") or {}

    @property
    def spec(self) -> dict[str, Any]:
        return self.whole.get("spec") or {}

    @property
    def title(self) -> str:
        return f"Application {self.metadata['namespace']}/{self.metadata['name']}"

    @property
    def project(self) -> str:
        return str(self.spec.get("project") or "default")

    def window_pause(self) -> Lookups[str | Failed | None]:
        """What in its project's sync windows keeps Argo CD from an automatic sync."""
        projects = yield from self.installation.projects_of(self.project)
        if failure := next((each for each in projects if isinstance(each, Failed)), None):
            return failure
        specs = (each.value.get("spec") or {} for each in projects if isinstance(each, Found))
        listed = [window for spec in specs for window in spec.get("syncWindows") or ()]
        own = windows.matching(listed, self.metadata["name"], self.spec.get("destination") or {})
        if sum(len(window.get("schedule") or "") for window in own) > windows.MAX_SCHEDULE_TEXT:
            return Failed(f"their schedules have more than {windows.MAX_SCHEDULE_TEXT} characters")
        return windows.why_no_sync(own, datetime.now(UTC))

    @property
    def is_paused(self) -> bool:
        """On purpose. An Application that is only ever synced by hand is not paused."""
        skips = (self.metadata.get("annotations") or {}).get(SKIP_RECONCILE, "").lower() in ("true", "t", "1")
        return skips or (self._sync_policy.get("automated") or {}).get("enabled") is False

    @property
    def how_to_pause(self) -> str:
        for owner in self.metadata.get("ownerReferences") or ():
            if owner["kind"] == "ApplicationSet":  # It would overwrite a change to the Application.
                return (
                    f"pause ApplicationSet {self.metadata['namespace']}/{owner['name']} first, and with it all its "
                    "Applications: set spec.template.spec.syncPolicy.automated.enabled to false"
                )
        return f"pause {self.title} first: set spec.syncPolicy.automated.enabled to false"

    def has_let_go(self, target: Target) -> bool:
        """Git no longer has the object, and no sync has pruned it. A sync that is under way may be bringing it back."""
        return not self.whole.get("operation") and any(each.get("requiresPruning") for each in self._listing(target))

    def claims(self, target: Target) -> bool:
        """Its first sync may still be under way, and then only its destination tells."""
        if (self.whole.get("status") or {}).get("resources") is None:
            return (self.spec.get("destination") or {}).get("namespace") == target.review.namespace
        return bool(self._listing(target))

    def _listing(self, target: Target) -> list[dict[str, Any]]:
        review = target.review
        wanted = {"group": review.group, "kind": target.kind, "namespace": review.namespace}
        resources = (self.whole.get("status") or {}).get("resources") or ()
        named = (each for each in resources if each.get("name") == review.name)
        return [each for each in named if all(each.get(key, "") == value for key, value in wanted.items())]

    @property
    def keeps_ignored_fields(self) -> bool:
        return "RespectIgnoreDifferences=true" in (self._sync_policy.get("syncOptions") or ())

    @property
    def _sync_policy(self) -> dict[str, Any]:
        return self.spec.get("syncPolicy") or {}

    def ignoring(self, target: Target) -> tuple[Callable[[Conflict], bool], Callable[[Conflict], bool], bool]:
        """Tests for what `ignoreDifferences` covers by path and by manager, and whether all its jq paths were run."""
        review = target.review
        rules = [
            rule
            for rule in (*(self.spec.get("ignoreDifferences") or ()), *self.installation.ignore_rules())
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

        return (
            lambda conflict: by_path(target.path_of(conflict)),
            lambda conflict: any(sets.contains(entry.fields, conflict.path) for entry in theirs),
            all(map(can_run, expressions)),
        )

    def writes_as(self, user: str) -> Lookups[bool]:
        """Whether the user is one of its project's `destinationServiceAccounts`."""
        accounts = yield from self.installation.accounts_of(self.project)
        destination = (self.spec.get("destination") or {}).get("namespace") or ""
        return is_projects_account(user, accounts, destination, self.metadata["namespace"])


def read_application(metadata: Metadata, rule: ProtectRule) -> Lookups[Application | Failed | None]:
    """Two installations may each have an Application of one name. The object's installation ID tells them apart."""
    namespace, _, name = tracked_by(metadata).rpartition("_")
    annotations, unconfirmed = metadata.annotations or {}, None
    for home in homes(rule) if name else ():
        key = (namespace or home, name)
        project = argo_object("appprojects", home, _last_projects.get(key, "default"))
        answer, settings, _ = yield from together(argo_object("applications", *key), settings_in(home), project)
        if isinstance(answer, Failed):
            return answer
        if answer is None:
            continue
        installation = installation_of(home, settings)
        application = Application(answer.value, installation)
        _last_projects[key] = application.project[:253]
        if TRACKING_ID in annotations and not installation.has_id(annotations.get(INSTALLATION_ID, "")):
            continue
        # An Application in a namespace of its own could be any installation's, so look for one that exists.
        if installation.settings is not None or not namespace:
            return application
        unconfirmed = unconfirmed or application
    return unconfirmed

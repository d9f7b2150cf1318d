"""The argocd preset: a field is Argo CD's while its next sync would put it back."""

import shlex

from webhook.admission.findings import Action, Conflict
from webhook.admission.lookups import Failed, Lookups
from webhook.admission.messages import plain
from webhook.admission.review import Metadata, Review
from webhook.admission.target import Target
from webhook.fields import sets
from webhook.fields.entries import Entry
from webhook.fields.paths import Path
from webhook.policy.presets import PRESETS
from webhook.policy.protect import ProtectRule
from webhook.policy.resources import CRDS
from webhook.protect.marks import vouched
from webhook.protect.tool import DeploySource, Keeping, Tool
from webhook.protect.violation import Violation
from webhook.tools.accounts import read_own_account
from webhook.tools.argocd.application import (
    INSTALLATION_ID,
    SKIP_RECONCILE,
    TRACKING_ID,
    TRACKING_LABELS,
    Application,
    read_application,
    tracked_by,
)
from webhook.tools.argocd.declared import ANNOTATION, REPLACING_MANAGER, Declared, Sync, sync_of
from webhook.tools.argocd.installation import argo_object, is_any_projects_account
from webhook.tools.claims import may_be_told

_HOOKS = ("argocd.argoproj.io/hook", "helm.sh/hook")
_NEVER_TRACKED = (CRDS, "namespaces")
"""Argo CD puts no tracking ID on a CRD, nor on a namespace that `CreateNamespace=true` makes."""


class ArgoCD(Tool):
    marks = (TRACKING_ID, *TRACKING_LABELS, INSTALLATION_ID, ANNOTATION)

    def manages(self, review: Review, stored: Metadata, rule: ProtectRule, owner: str) -> bool:
        if owner != REPLACING_MANAGER or not stored.managed_fields:  # The scaled object may have been unreadable.
            return True
        # Argo CD also writes its own bookkeeping under this name, such as an Application's status. That is no deploy.
        sync, _ = sync_of(stored, rule) or (None, None)
        is_own_object = review.resource in ("applications.argoproj.io", "appprojects.argoproj.io")
        return sync is Sync.CLIENT_SIDE or (sync is Sync.REPLACE and (not is_own_object or bool(tracked_by(stored))))

    def screen(self, target: Target, violation: Violation) -> Lookups[list[Violation]]:
        review, rule = target.review, violation.rule
        if not review.is_by_service_account:
            return [violation]
        application = yield from read_application(vouched(rule, target.stored), rule)
        if isinstance(application, Application) and (yield from application.writes_as(review.user)):
            return []
        is_untracked = review.resource in _NEVER_TRACKED and not isinstance(application, Application)
        if is_untracked and (yield from is_any_projects_account(review.user, rule)):
            return violation.freed(False, "the object names no Application, and this is the account of a project")
        # An object that moves to another Application is written by that one's account.
        heir = yield from read_application(target.stored if violation.guard == "deletes" else target.incoming, rule)
        if isinstance(heir, Application) and (yield from heir.writes_as(review.user)):
            return violation.freed(False, f"the object moves to {heir.title}, whose account this is")
        return [violation]

    def judge(self, target: Target, violation: Violation) -> Lookups[list[Violation]]:
        review, rule = target.review, violation.rule
        if violation.guard == "deletes" and review.resource == "namespaces" and not tracked_by(target.stored):
            return violation.freed(False, "Argo CD made this namespace and never deletes it; what is in it goes too")
        violation = _on_what_it_syncs(target, violation)
        application = (yield from _own_application(target, rule)) if violation.conflicts else None
        if isinstance(application, Failed):
            why = f"protection stays, as the look-up of its Application failed: {application.reason}"
            return [violation.noting(why)]
        if application is None:
            way = f"if Argo CD has let this object go, run `{violation.release_command(review)}`"
            return [violation.suggesting(way)]
        if violation.action is Action.REPAIR:
            return [violation]
        *ignored, violation = (
            [violation] if violation.guard == "deletes" else _by_ignore_rules(target, violation, application)
        )
        if why_not := (yield from _why_it_stands_down(target, application)):
            return [*ignored, violation.passing(Action.WAIVE, why_not)]
        window = yield from application.window_pause()
        if isinstance(window, str):
            return [*ignored, violation.passing(Action.WAIVE, f"{application.title} is paused by {window}")]
        if window:
            violation = violation.noting(f"its project's sync windows were not heeded, as {window.reason}")
        if failure := application.installation.failure:
            violation = violation.noting(f"the settings in argocd-cm were not heeded, as {failure.reason}")
        advice = f"{rule.advice} ({application.title})"
        return [*ignored, violation.but(advice=advice).suggesting(application.how_to_pause)]

    def source_of(self, metadata: Metadata, manager: str) -> DeploySource | None:
        name = tracked_by(metadata).replace("_", "/")
        return DeploySource("Argo CD", "Application", name, "Git") if name else None

    def keeping(self, metadata: Metadata, entry: Entry, path: Path) -> Keeping | None:
        """A sync leaves alone what Git does not set, unless it replaces the whole object."""
        namespace, _, name = tracked_by(metadata).rpartition("_")
        is_undone = entry.manager == REPLACING_MANAGER or sets.contains(entry.fields, path)
        if not (name and is_undone and entry.manager in PRESETS["argocd"].managers):
            return None
        words = (f"applications.argoproj.io/{name}", "-n", namespace or "argocd")
        annotate = f"kubectl annotate {shlex.join(plain(word, 400) for word in words)}"
        elsewhere = "" if namespace else ". The Application is in Argo CD's namespace, so change -n if yours differs"
        return Keeping(
            before=f"{annotate} --overwrite {SKIP_RECONCILE}=true",
            after=f"{annotate} {SKIP_RECONCILE}-",
            remark=f"{elsewhere}. An ApplicationSet would remove the annotation: under one, pause in Git",
        )


def _own_application(target: Target, rule: ProtectRule) -> Lookups[Application | Failed | None]:
    """None also for one of which the requester must learn nothing."""
    application = yield from read_application(target.stored, rule)
    if not isinstance(application, Application):
        return application
    named = argo_object("applications", application.metadata["namespace"], application.metadata["name"])
    return application if (yield from may_be_told(target.review, named, application.claims(target))) else None


def _by_ignore_rules(target: Target, violation: Violation, application: Application) -> list[Violation]:
    """The last is for the fields that are not ignored."""
    by_path, by_manager, is_sure = application.ignoring(target)
    for_paths, violation = violation.split(by_path)
    for_names, violation = violation.split(by_manager)
    if not is_sure:
        violation = violation.noting(f"fieldguard cannot run a jq path of {application.title}: use exceptFields")
    if not application.keeps_ignored_fields:
        why = f"{application.title} ignores it, but syncs without RespectIgnoreDifferences=true"
        return [for_paths.passing(Action.WARN, why), for_names.passing(Action.WARN, why), violation]
    is_vouched = tracked_by(target.stored) == tracked_by(vouched(violation.rule, target.stored))
    return [
        *for_paths.freed(is_vouched, f"a mark that Argo CD did not write names {application.title}, which ignores it"),
        *for_names.freed(False, f"{application.title} ignores this manager's name, which anyone can use"),
        violation,
    ]


def _why_it_stands_down(target: Target, application: Application) -> Lookups[str | None]:
    if application.is_paused:
        return f"{application.title} is paused"
    if application.metadata.get("deletionTimestamp"):
        return f"{application.title} is being deleted"
    if application.has_let_go(target):
        return f"{application.title} has let this object go"
    account = yield from read_own_account(
        target.review, (application.spec.get("destination") or {}).get("namespace", "")
    )
    is_hook = account is not None and not (account.annotations or {}).keys().isdisjoint(_HOOKS)
    if account and is_hook and tracked_by(account) == tracked_by(target.stored):
        return f"the requester is the account of a hook of {application.title}"
    return None


def _on_what_it_syncs(target: Target, violation: Violation) -> Violation:
    sync, _ = sync_of(target.stored, violation.rule) or (None, None)
    if sync is not Sync.CLIENT_SIDE or violation.guard != "changes" or not violation.stops:
        return violation
    declared, review = Declared(target), target.review

    def matters(conflict: Conflict) -> bool:
        path = target.path_of(conflict)
        # Argo CD owns the defaults, so that setting one shows here and not as an addition.
        is_addition = (
            not review.subresource and path[0] != "f:metadata" and sets.contains(conflict.entry.fields, conflict.path)
        )
        return declared.would_undo(path) or (is_addition and "additions" in violation.rule.guards)

    return violation.split(matters)[0]

"""The argocd preset: a field is Argo CD's while its next sync would put it back."""

from webhook.admission.findings import Action, Take
from webhook.admission.questions import Asking, Failed
from webhook.admission.target import Target
from webhook.fields import sets
from webhook.protect.harmless import fills_a_blank
from webhook.protect.objection import Objection, Tool
from webhook.tools.argocd.application import Application, read_application, tracked_by
from webhook.tools.argocd.checks import checks
from webhook.tools.argocd.declared import REPLACING_MANAGER, Declared, Sync, sync_of


class ArgoCD(Tool):
    def __init__(self) -> None:
        self.checks = checks({"argocd": self})

    def judge(self, target: Target, objection: Objection) -> Asking[list[Objection]]:
        objection = _on_what_it_syncs(target, objection)
        if not objection.takes:
            return []
        review, rule = target.review, objection.rule
        application = yield from read_application(target.stored, rule)
        if review.is_by_service_account:
            # An object that moves to another Application is written by that one's account.
            heir = yield from read_application(target.incoming, rule)
            for each in (application, heir):
                if isinstance(each, Application) and (yield from each.writes_as(review.user, rule)):
                    return []
        if isinstance(application, Failed):
            return [
                objection.noting(f"protection stays, as the look-up of its Application failed: {application.reason}")
            ]
        if application is None or objection.action is Action.REPAIR:
            return [objection]
        ignored = []
        if objection.guard != "deletes":
            is_ignored, is_sure = application.ignoring(target)
            passing, objection = objection.split(is_ignored)
            if not application.keeps_ignored_fields:
                why = f"{application.title} ignores it, but syncs without RespectIgnoreDifferences=true"
                ignored = [passing.passing(Action.WARN, why)]
            if not is_sure:
                objection = objection.noting(
                    f"fieldguard cannot run a jq path of {application.title}: use exceptFields"
                )
        if application.is_paused:
            return [*ignored, objection.passing(Action.WAIVE, f"{application.title} is paused")]
        advice = f"{rule.advice} ({application.title})"
        return [
            *ignored,
            objection.but(advice=advice).suggesting(
                f"pause {application.title} first: set spec.syncPolicy.automated.enabled to false"
            ),
        ]


def _on_what_it_syncs(target: Target, objection: Objection) -> Objection:
    sync, _ = sync_of(target.stored, objection.rule) or (None, None)
    # Under its second name it also keeps its own books, such as an Application's status.
    is_books = sync is Sync.SERVER_SIDE or (sync is not Sync.CLIENT_SIDE and not tracked_by(target.stored))
    if objection.owner == REPLACING_MANAGER and is_books and not target.unreadable:
        return objection.but(takes=[])
    if sync is not Sync.CLIENT_SIDE or objection.guard != "changes" or not objection.stops:
        return objection
    declared, review = Declared(target), target.review

    def matters(take: Take) -> bool:
        path = target.path_of(take)
        if declared.would_undo(path):
            if not review.is_by_service_account:
                return True
            wanted, _, after = declared.values(path)
            return not (wanted in ("", [], {}) and fills_a_blank(wanted, after))
        # Argo CD owns the defaults, so that setting one shows here and not as an addition.
        is_addition = not review.subresource and path[0] != "f:metadata" and sets.contains(take.entry.fields, take.path)
        return is_addition and "additions" in objection.rule.guards

    return objection.split(matters)[0]

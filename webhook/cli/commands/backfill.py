from webhook.admission.questions import Answer, Question
from webhook.admission.review import metadata_of
from webhook.admission.verdict import Settings
from webhook.cli import terminal
from webhook.cli.changes import Change, change_all
from webhook.cli.failures import Failure
from webhook.cli.flags import AllNamespaces, AnyObjects, Apply, Context, Format, Kubeconfig, Namespace, Output, Selector
from webhook.cli.session import Scope, Session, run
from webhook.cluster.client import Object
from webhook.cluster.credentials import Target
from webhook.cluster.discovery import ApiResource
from webhook.inherit.copying import inheritances
from webhook.inherit.maps import LABELS
from webhook.inherit.parents import may_inherit

MANAGER = "fieldguard-backfill"
REMEMBERED_OWNERS = 200


def backfill(
    objects: AnyObjects = None,
    apply: Apply = False,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    selector: Selector = None,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Give existing children the labels that they would inherit today."""
    scope = Scope(objects or [], namespace, all_namespaces, selector)

    async def work(session: Session) -> None:
        settings = await session.settings()
        rules = settings.policy.inherit
        if not rules:
            raise Failure("the policy has no inherit rules")
        for rule in rules:
            if rule.mode != "enforce":
                terminal.warn(f'rule "{rule.name}" is in {rule.mode} mode, so it gives no labels today')

        def is_child(resource: ApiResource, obj: Object) -> bool:
            metadata = metadata_of(obj)
            where = obj["metadata"].get("namespace", "")
            return not metadata.deletion_timestamp and may_inherit(resource.name, where, metadata, settings)

        selected = session.select(scope, wanted=lambda resource: any(resource.name in rule.resources for rule in rules))
        found = [each async for each in selected if is_child(*each)]
        planner = _Planner(session, settings)

        async def plan(resource: ApiResource, obj: Object) -> Change | None:
            return _disowning(obj) or (await planner.labelling(resource, obj) if is_child(resource, obj) else None)

        await change_all(session, found, plan, MANAGER, apply, output)

    run(Target(kubeconfig, context), work)


def _disowning(obj: Object) -> Change | None:
    """An inherited label has no owner, and a write cannot set one without becoming it. So a second write lets go."""
    entries = obj["metadata"].get("managedFields") or []
    others = [entry for entry in entries if entry.get("manager") != MANAGER]
    if len(others) == len(entries):
        return None
    return Change("finish an interrupted backfill", {"labels": []}, {"managedFields": others or [{}]})


class _Planner:
    def __init__(self, session: Session, settings: Settings) -> None:
        self._facts = session.facts
        self._policy = settings.policy
        self._answers: dict[Question, Answer] = {}

    async def labelling(self, resource: ApiResource, obj: Object) -> Change | None:
        if len(self._answers) > REMEMBERED_OWNERS:
            self._answers.clear()
        child, namespace = metadata_of(obj), obj["metadata"].get("namespace", "")
        labels = child.labels or {}
        own = labels.keys() - LABELS.inherited_keys(child)
        due: dict[str, str] = {}
        rules = [rule for rule in self._policy.inheriting(resource.name, namespace) if rule.mode == "enforce"]
        for each in await self._facts.run(inheritances(rules, LABELS, child, namespace, own), answers=self._answers):
            for owner, failed in each.failures.items():
                why = f"you may not get {failed.forbidden}" if failed.forbidden else failed.reason
                raise Failure(f"cannot read its owner {owner}: {why}")
            due |= each.values
        missing = {key: value for key, value in due.items() if labels.get(key) != value}
        summary = ", ".join(f"{'update' if key in labels else 'add'} label {key}" for key in missing)
        return Change(summary, {"labels": list(missing)}, {"labels": missing}) if missing else None

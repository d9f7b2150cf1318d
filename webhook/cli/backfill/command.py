from typing import Annotated

import typer

from webhook.admission.questions import Answer, Question
from webhook.admission.verdict import Settings
from webhook.cli import terminal
from webhook.cli.changes import Change, change_all
from webhook.cli.failures import Failure
from webhook.cli.flags import AllNamespaces, AnyObjects, Apply, Context, Format, Kubeconfig, Namespace, Output, Selector
from webhook.cli.session import Scope, Session, describe, run
from webhook.inherit.maps import MAPS
from webhook.inherit.mending import Mending, letting_go, mending, patch_of
from webhook.inherit.parents import Child, is_left_alone, rules_for
from webhook.inherit.record import own_note
from webhook.inherit.standing import standings
from webhook.kube.client import Object
from webhook.kube.credentials import Target
from webhook.kube.discovery import ApiResource
from webhook.policy.inherit import BACKFILL_MANAGER, RECORD_MANAGER

REMEMBERED_OWNERS = 200

Prune = Annotated[bool, typer.Option("--prune", help="Also remove inherited keys that no ancestor supplies any more.")]
Adopt = Annotated[
    bool, typer.Option("--adopt", help="Take a rule's keys that have no owner and no record for inherited ones.")
]


def backfill(
    objects: AnyObjects = None,
    apply: Apply = False,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    selector: Selector = None,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    prune: Prune = False,
    adopt: Adopt = False,
) -> None:
    """Give existing children the labels and annotations that they would inherit today."""
    scope = Scope(objects or [], namespace, all_namespaces, selector)

    async def work(session: Session) -> None:
        settings = await session.settings()
        rules = settings.policy.inherit
        if not rules and not prune:
            raise Failure("the policy has no inherit rules")
        for rule in rules:
            if rule.mode != "enforce":
                terminal.warn(f'rule "{rule.name}" is in {rule.mode} mode, so it gives nothing today')

        def is_wanted(resource: ApiResource) -> bool:
            # What a rule gave may be on a type that no rule names any more.
            return prune or any(rule.reaches_resource(resource.name) for rule in rules)

        planner = _Planner(session, settings, prune, adopt)
        found = [each async for each in session.select(scope, wanted=is_wanted) if planner.concerns(*each)]
        try:
            await change_all(session, found, planner.plan, BACKFILL_MANAGER, apply, output)
        finally:
            planner.say_what_was_left()

    run(Target(kubeconfig, context), work)


class _Planner:
    def __init__(self, session: Session, settings: Settings, prune: bool, adopt: bool) -> None:
        self._facts = session.facts
        self._settings = settings
        self._prune = prune
        self._adopt = adopt
        self._answers: dict[Question, Answer] = {}
        self._left: dict[str, list[Mending]] = {}

    def concerns(self, resource: ApiResource, obj: Object) -> bool:
        child = Child.of(resource.name, obj)
        if child.metadata.deletion_timestamp or is_left_alone(child, self._settings):
            return False
        managers = {entry.manager for entry in child.metadata.managed_fields or ()}
        has_record = managers & {BACKFILL_MANAGER, RECORD_MANAGER} or own_note(child.metadata)
        return bool(has_record or rules_for(child, self._settings))

    async def plan(self, resource: ApiResource, obj: Object) -> Change | None:
        child = Child.of(resource.name, obj)
        if (patch := letting_go(child, resource.api_version)) is not None:
            return Change("finish an interrupted backfill", _details([]), patch)
        if not self.concerns(resource, obj):
            return None
        mendings = await self._mendings(child)
        self._left.pop(describe(resource, obj), None)
        if any(each.doubtful or _too_large(each) for each in mendings):
            self._left[describe(resource, obj)] = mendings
        patch = patch_of(child, resource.api_version, mendings)
        return Change(", ".join(_steps(mendings)), _details(mendings), patch) if patch else None

    async def _mendings(self, child: Child) -> list[Mending]:
        if len(self._answers) > REMEMBERED_OWNERS:
            self._answers.clear()
        found = await self._facts.run(standings(child, self._settings), answers=self._answers)
        for each in (each for standing in found for each in standing.enforced):
            for ancestor, failed in each.failures.items():
                why = f"you may not get {failed.forbidden}" if failed.forbidden else failed.reason
                raise Failure(f"cannot read its owner {ancestor}: {why}")
        return [mending(standing, self._prune, self._adopt) for standing in found]

    def say_what_was_left(self) -> None:
        for name, mendings in self._left.items():
            for each in mendings:
                noun = each.standing.target.noun
                for key in each.doubtful:
                    terminal.warn(f"{name}: left {noun} {key} as it is: there is no telling whether fieldguard set it")
                for key in _too_large(each):
                    terminal.warn(f"{name}: left out {noun} {key}: it would pass the API server's size limit")
        if any(each.doubtful for mendings in self._left.values() for each in mendings):
            terminal.remark("Those have no owner and no record. If an earlier fieldguard set them, add --adopt.")


def _too_large(each: Mending) -> list[str]:
    return [key for inheritance in each.standing.enforced for key in inheritance.left_out]


def _steps(mendings: list[Mending]) -> list[str]:
    steps = []
    for each in mendings:
        noun, current = each.standing.target.noun, each.standing.current
        steps += [f"{'update' if key in current else 'add'} {noun} {key}" for key in each.values]
        steps += [f"remove {noun} {key}" for key in each.removed]
        steps += [f"adopt {noun} {key}" for key in each.adopted]
    return steps


def _details(mendings: list[Mending]) -> dict[str, list[str]]:
    """The keys that change in each map."""
    changed = {each.standing.target.name: [*each.values, *each.removed, *each.adopted] for each in mendings}
    return {target.name: changed.get(target.name, []) for target in MAPS}

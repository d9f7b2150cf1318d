from collections.abc import Sequence
from typing import Annotated

import typer

from webhook.admission.questions import Answer, Question
from webhook.admission.verdict import Settings
from webhook.cli import terminal
from webhook.cli.backfill.direct import next_patch
from webhook.cli.changes import Change, change_all
from webhook.cli.failures import Failure
from webhook.cli.flags import AllNamespaces, AnyObjects, Apply, Context, Format, Kubeconfig, Namespace, Output, Selector
from webhook.cli.session import Scope, Session, describe, run
from webhook.inherit import record
from webhook.inherit.maps import MAPS
from webhook.inherit.mending import Mending, Plan, Wish, plan_for
from webhook.inherit.parents import Child, rules_for
from webhook.kube.client import Object
from webhook.kube.credentials import Target
from webhook.kube.discovery import ApiResource
from webhook.policy.inherit import BACKFILL_MANAGER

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

        planner = _Planner(session, settings, Wish.of(prune, adopt))
        found = [each async for each in session.select(scope, wanted=is_wanted) if planner.concerns(*each)]
        try:
            await change_all(session, found, planner.plan, BACKFILL_MANAGER, apply, output)
        finally:
            planner.say_what_was_left()

    run(Target(kubeconfig, context), work)


class _Planner:
    def __init__(self, session: Session, settings: Settings, wish: Wish) -> None:
        self._facts = session.facts
        self._settings = settings
        self._wish = wish
        self._latest = ""
        self._answers: dict[Question, Answer] = {}
        self._left: dict[str, Sequence[Mending]] = {}

    def concerns(self, resource: ApiResource, obj: Object) -> bool:
        child = Child.of(resource.name, obj)
        return record.has_record(child.metadata) or bool(rules_for(child, self._settings))

    async def plan(self, resource: ApiResource, obj: Object) -> Change | None:
        child, name = Child.of(resource.name, obj), describe(resource, obj)
        plan = await self._plan(child, resource)
        # The webhook may have read a newer parent than we have, and we must not undo what it did.
        if plan.is_needed and name == self._latest:
            self._answers.clear()
            plan = await self._plan(child, resource)
        self._latest = name
        self._left.pop(name, None)
        if any(each.doubtful or _too_large(each) for each in plan.mendings):
            self._left[name] = plan.mendings
        if plan.is_needed:
            patch = next_patch(child, resource.api_version, plan)
            # An entry in a version that is gone spoils any write but one that brings its own managedFields.
            ask = "" if plan.moves_record else self._wish
            return Change(", ".join(_steps(plan, child)), _details(plan.mendings), patch, ask)
        for _, ancestor, failed in plan.failures:
            why = f"you may not get {failed.forbidden}" if failed.forbidden else failed.reason
            raise Failure(f"cannot read its owner {ancestor}: {why}")
        return None

    async def _plan(self, child: Child, resource: ApiResource) -> Plan:
        if len(self._answers) > REMEMBERED_OWNERS:
            self._answers.clear()
        planning = plan_for(child, resource.api_version, self._settings, self._wish)
        return await self._facts.run(planning, answers=self._answers)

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


def _steps(plan: Plan, child: Child) -> list[str]:
    steps = []
    if plan.moves_record:
        is_interrupted = record.is_half_written(child.metadata)
        steps.append("finish an interrupted backfill" if is_interrupted else "move the record out of managedFields")
    for each in plan.mendings:
        noun, current = each.standing.target.noun, each.standing.current
        steps += [f"{'update' if key in current else 'add'} {noun} {key}" for key in each.values]
        steps += [f"remove {noun} {key}" for key in each.removed]
        steps += [f"adopt {noun} {key}" for key in each.adopted]
    return steps


def _details(mendings: Sequence[Mending]) -> dict[str, list[str]]:
    """The keys that change in each map."""
    changed = {each.standing.target.name: each.keys for each in mendings}
    return {target.name: changed.get(target.name, []) for target in MAPS}

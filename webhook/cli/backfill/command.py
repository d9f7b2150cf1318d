from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Annotated

import typer

from webhook.admission.lookups import Answer, Lookup
from webhook.admission.verdict import Settings
from webhook.cli import terminal
from webhook.cli.backfill.direct import next_patch
from webhook.cli.changes import Change, change_all
from webhook.cli.failures import Failure
from webhook.cli.flags import (
    AllNamespaces,
    AnyObjects,
    Apply,
    Context,
    Format,
    KubeconfigFlag,
    NamespaceFlag,
    Output,
    SelectorFlag,
)
from webhook.cli.selected_labels import warn_of_selected_labels
from webhook.cli.session import Scope, Session, describe, run
from webhook.inherit import record
from webhook.inherit.maps import MAPS
from webhook.inherit.parents import Child, rules_for
from webhook.inherit.plan import MapPlan, SyncMode, SyncPlan, plan_for
from webhook.kube.client import MERGE_PATCH, ApiError, Object
from webhook.kube.credentials import Connection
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
    namespace: NamespaceFlag = None,
    all_namespaces: AllNamespaces = False,
    selector: SelectorFlag = None,
    output: Output = Format.TEXT,
    kubeconfig: KubeconfigFlag = None,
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

        planner = _Planner(session, settings, SyncMode.of(prune, adopt), apply)
        found = [each async for each in session.select(scope, wanted=is_wanted) if planner.concerns(*each)]
        if not objects or any(resource.name == "pods" for resource, _ in found):
            await warn_of_selected_labels(session, settings, scope, rules)
        try:
            await change_all(session, found, planner.plan, BACKFILL_MANAGER, apply, output)
        finally:
            planner.say_what_was_left()

    run(Connection(kubeconfig, context), work)


class _Planner:
    def __init__(self, session: Session, settings: Settings, mode: SyncMode, applies: bool) -> None:
        self._session = session
        self._settings = settings
        self._mode = mode
        self._applies = applies
        self._latest = ""
        self._answers: dict[Lookup, Answer] = {}
        self._left: dict[str, list[str]] = {}
        self._has_doubts = False

    def concerns(self, resource: ApiResource, obj: Object) -> bool:
        child = Child.of(resource.name, obj)
        return record.has_record(child.metadata) or bool(rules_for(child, self._settings))

    async def plan(self, resource: ApiResource, obj: Object) -> Change | None:
        child, name = Child.of(resource.name, obj), describe(resource, obj)
        plan, is_first = await self._plan(child, resource), name != self._latest
        # The webhook may have read a newer parent than we have, and we must not undo what it did.
        if plan.is_needed and not is_first:
            self._answers.clear()
            plan = await self._plan(child, resource)
        self._latest = name
        self._left.pop(name, None)
        if left := list(self._what_is_left(plan)):
            self._left[name] = left
        self._has_doubts |= any(each.doubtful for each in plan.maps)
        if plan.is_needed:
            patch = next_patch(child, resource.api_version, plan)
            # An entry in a version that is gone spoils any write but one that brings its own managedFields.
            ask = "" if plan.moves_record else self._mode
            return Change(", ".join(_steps(plan, child)), _details(plan.maps), patch, ask)
        for _, ancestor, failed in plan.failures:
            why = f"you may not get {failed.forbidden}" if failed.forbidden else failed.reason
            raise Failure(f"cannot read its owner {ancestor}: {why}")
        for failed in (each.failure for each in plan.left_out if each.failure):
            why = f"you may not read {failed.forbidden}" if failed.forbidden else failed.reason
            raise Failure(f"cannot tell what selects it: {why}")
        if self._applies and is_first and plan.left_out and resource.name == "pods":
            await self._leave_a_finding(resource, child)
        return None

    async def _leave_a_finding(self, resource: ApiResource, child: Child) -> None:
        """Only the webhook records findings, so it is asked although it will change nothing."""
        path, options = resource.path(child.namespace, child.metadata.name), {"fieldManager": self._mode.value}
        with suppress(ApiError):
            await self._session.client.send("PATCH", path, {}, params=options, content_type=MERGE_PATCH)

    async def _plan(self, child: Child, resource: ApiResource) -> SyncPlan:
        if len(self._answers) > REMEMBERED_OWNERS:
            self._answers.clear()
        planning = plan_for(child, resource.api_version, self._settings, self._mode)
        return await self._session.resolver.run(planning, answers=self._answers)

    def _what_is_left(self, plan: SyncPlan) -> Iterator[str]:
        for each in plan.maps:
            noun = each.target.noun
            for key in each.doubtful:
                yield f"left {noun} {key} as it is: there is no telling whether fieldguard set it"
            for key in () if self._mode.prunes else each.outlived:
                yield f"kept {noun} {key}: the parent that gave it is gone"
            for left in (left for left in each.left_out if not left.failure):
                what = (
                    f"{noun} {left.key} as it is" if left.key in each.comparison.current else f"out {noun} {left.key}"
                )
                yield f"left {what}: {left.reason}"

    def say_what_was_left(self) -> None:
        for name, lines in self._left.items():
            for line in lines:
                terminal.warn(f"{name}: {line}")
        if self._has_doubts:
            terminal.remark("Those have no owner and no record. If an earlier fieldguard set them, add --adopt.")


def _steps(plan: SyncPlan, child: Child) -> list[str]:
    steps = []
    if plan.moves_record:
        is_interrupted = record.is_half_written(child.metadata)
        steps.append("finish an interrupted backfill" if is_interrupted else "move the record out of managedFields")
    for each in plan.maps:
        noun, current = each.target.noun, each.comparison.current
        steps += [f"{'update' if key in current else 'add'} {noun} {key}" for key in each.values]
        steps += [f"remove {noun} {key}" for key in each.removed]
        steps += [f"adopt {noun} {key}" for key in each.adopted]
    return steps


def _details(plans: Sequence[MapPlan]) -> dict[str, list[str]]:
    """The keys that change in each map."""
    changed = {each.target.name: each.keys for each in plans}
    return {target.name: changed.get(target.name, []) for target in MAPS}

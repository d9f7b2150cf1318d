from dataclasses import replace
from typing import Annotated

import typer

from webhook.cli import terminal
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
from webhook.cli.release.handover import claiming, releasing
from webhook.cli.session import Scope, Session, run
from webhook.fields.entries import entries_of
from webhook.fields.patterns import BadPattern, Pattern, parse_pattern
from webhook.kube.client import ApiError, Object
from webhook.kube.credentials import Connection
from webhook.kube.discovery import ApiResource
from webhook.lookups.access import may_override
from webhook.protect.override import RELEASE_MANAGER, VERB
from webhook.tools.helm.charts import RELEASE_NAME, RELEASE_NAMESPACE

Selected = list[tuple[ApiResource, Object]]


def release(
    objects: AnyObjects = None,
    manager: Annotated[str | None, typer.Option(metavar="NAME", help="The field manager whose ownership ends.")] = None,
    to: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Hand the fields to this manager. Its next apply may remove them."),
    ] = None,
    field: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="Only this field and those beneath it. Can be repeated.")
    ] = None,
    unowned: Annotated[
        bool, typer.Option("--unowned", help="In place of --manager: hand over a --field that nobody owns.")
    ] = False,
    helm_release: Annotated[
        str | None,
        typer.Option("--release", metavar="NAME", help="Only this Helm release's objects, wherever they are."),
    ] = None,
    apply: Apply = False,
    namespace: NamespaceFlag = None,
    all_namespaces: AllNamespaces = False,
    selector: SelectorFlag = None,
    output: Output = Format.TEXT,
    kubeconfig: KubeconfigFlag = None,
    context: Context = None,
) -> None:
    """Drop a manager's ownership, or hand it over. No value changes."""
    if unowned == (manager is not None):
        raise typer.BadParameter("give either --manager or --unowned")
    if to is not None and to == manager:
        raise Failure("--to names the same manager")
    if to is not None and not (0 < len(to) <= 128 and to.isprintable()):
        raise Failure("--to takes a manager's name: 1 to 128 printable characters")
    only = _patterns(field or [])
    if unowned and not (
        objects and to and only and all(each.steps and each.steps == each.field_prefix for each in only)
    ):
        raise Failure("--unowned needs the objects, --to, and a --field that is not inside a list")
    scope = Scope(objects or [], namespace, all_namespaces, selector)

    def change_of(obj: Object) -> Change | None:
        if manager is None:
            return claiming(entries_of(obj), to or "", [pattern.field_prefix for pattern in only])
        return releasing(entries_of(obj), manager, to, only)

    async def work(session: Session) -> None:
        async def plan(resource: ApiResource, obj: Object) -> Change | None:
            change = change_of(obj)
            where = (obj["metadata"].get("namespace", ""), obj["metadata"]["name"])
            if change and apply and not await may_override(session.client, resource.group, resource.plural, *where):
                raise Failure(f"you lack the verb {VERB!r} on {resource.name}")
            return change

        def is_concerned(obj: Object) -> bool:
            return any(entry.manager == (to if unowned else manager) for entry in entries_of(obj))

        if helm_release is None:
            found = [each async for each in session.select(scope) if is_concerned(each[1])]
        else:
            found = [each for each in await _of_helm_release(session, scope, helm_release) if is_concerned(each[1])]
        await change_all(session, found, plan, RELEASE_MANAGER, apply, output)

    run(Connection(kubeconfig, context), work)


def _patterns(texts: list[str]) -> list[Pattern]:
    try:
        return [parse_pattern(text) for text in texts]
    except BadPattern as error:
        raise Failure(f"--field: {error}") from None


async def _of_helm_release(session: Session, scope: Scope, name: str) -> Selected:
    """`-n` is the release's namespace, as for Helm. Its objects may lie in others, or in none."""
    home = "" if scope.all_namespaces else scope.namespace or session.default_namespace

    async def within(where: Scope) -> Selected:
        return [
            (resource, obj)
            async for resource, obj in session.select(where)
            if (marks := obj["metadata"].get("annotations") or {}).get(RELEASE_NAME) == name
            and home in ("", marks.get(RELEASE_NAMESPACE))
        ]

    is_named = len(scope.words) > 1 or any("/" in word for word in scope.words)
    try:
        found = await within(replace(scope, all_namespaces=scope.all_namespaces or not is_named))
        is_partial = any(error.code == 403 for error in session.unlisted.values())
    except ApiError as error:
        if error.code != 403 or is_named or not home:
            raise
        found, is_partial = [], True
    if is_partial and home:
        terminal.warn(f"you may not list the whole cluster, so objects outside {home} may be missing")
        found = list(
            {obj["metadata"]["uid"]: (resource, obj) for resource, obj in (*found, *await within(scope))}.values()
        )
    if not found:
        raise Failure(f"no object belongs to a Helm release {name!r}" + (f" of the namespace {home}" if home else ""))
    return found

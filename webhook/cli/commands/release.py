from typing import Annotated

import msgspec
import typer

from webhook.cli import terminal
from webhook.cli.changes import Change, change_all
from webhook.cli.failures import Failure
from webhook.cli.flags import AllNamespaces, AnyObjects, Apply, Context, Format, Kubeconfig, Namespace, Output, Selector
from webhook.cli.session import Scope, Session, run
from webhook.cluster.access import may_override
from webhook.cluster.client import Object
from webhook.cluster.credentials import Target
from webhook.cluster.discovery import ApiResource
from webhook.fields import sets
from webhook.fields.entries import Entry, by_identity, entries_of, to_json
from webhook.fields.paths import ANNOTATIONS, render
from webhook.protect.override import RELEASE_MANAGER, VERB


def release(
    manager: Annotated[str, typer.Option(metavar="NAME", help="The field manager whose ownership ends.")],
    objects: AnyObjects = None,
    to: Annotated[str | None, typer.Option(metavar="NAME", help="Hand the fields to this manager.")] = None,
    apply: Apply = False,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    selector: Selector = None,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Drop a manager's ownership, or hand it over. No value changes."""
    if to == manager:
        raise Failure("--to names the same manager")
    if to is not None and not (0 < len(to) <= 128 and to.isprintable()):
        raise Failure("--to takes a manager's name: 1 to 128 printable characters")
    scope = Scope(objects or [], namespace, all_namespaces, selector)

    async def work(session: Session) -> None:
        async def plan(resource: ApiResource, obj: Object) -> Change | None:
            change = _releasing(entries_of(obj), manager, to)
            where = (obj["metadata"].get("namespace", ""), obj["metadata"]["name"])
            if change and apply and not await may_override(session.client, resource.group, resource.plural, *where):
                raise Failure(f"you lack the verb {VERB!r} on {resource.name}")
            return change

        found = [each async for each in session.select(scope) if any(e.manager == manager for e in entries_of(each[1]))]
        await change_all(session, found, plan, RELEASE_MANAGER, apply, output)
        if found and to is not None and not apply:
            terminal.remark(f'If "{to}" uses server-side apply, its next apply removes those that its manifest lacks.')

    run(Target(kubeconfig, context), work)


def _releasing(entries: list[Entry], manager: str, heir: str | None) -> Change | None:
    current = by_identity(entries)
    released = [current.pop(identity) for identity in list(current) if identity[0] == manager]
    if not released or (manager == RELEASE_MANAGER and not current):
        return None
    for entry in released if heir else ():
        theirs = [each for each in current.values() if (each.manager, each.subresource) == (heir, entry.subresource)]
        # Paths hold for one API version only, so they join an entry of their own version or stand alone.
        same_version = sorted(
            (each for each in theirs if each.api_version == entry.api_version), key=lambda e: e.operation
        )
        if same_version:
            fields = same_version[0].copy_of_fields()
            sets.merge(fields, entry.fields)
            merged = same_version[0].with_fields(fields)
        else:
            merged = msgspec.structs.replace(entry, manager=heir, operation="Update" if theirs else entry.operation)
        current[merged.identity] = merged
    paths = list(dict.fromkeys(render(path) for entry in released for path in sets.leaves(entry.fields)))
    summary = f'{terminal.counted(len(paths), "field")} of "{manager}" to ' + (f'"{heir}"' if heir else "nobody")
    remaining = list(current.values()) or [_placeholder(released[0])]
    return Change(summary, {"fields": paths}, {"managedFields": to_json(remaining)})


def _placeholder(like: Entry) -> Entry:
    """With no entry at all, the API server stops tracking owners, and the next apply conflicts on every field."""
    fields: sets.FieldSet = {}
    sets.add(fields, (*ANNOTATIONS, "f:fieldguard.io/released"))
    return Entry(RELEASE_MANAGER, "Update", like.api_version, like.time).with_fields(fields)

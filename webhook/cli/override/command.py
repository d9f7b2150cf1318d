from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Annotated

import typer

from webhook.admission.review import metadata_of
from webhook.cli import terminal
from webhook.cli.failures import Failure, print_error
from webhook.cli.flags import Context, Format, Kubeconfig, Namespace, Objects, Output, Selector, duration_option
from webhook.cli.override.ancestors import Ancestors, set_override
from webhook.cli.override.taken import readable_settings, taken_from
from webhook.cli.scan.problems import Problem
from webhook.cli.session import Scope, Session, describe, identify, run
from webhook.kube.client import ApiError, Client, Object
from webhook.kube.credentials import Target
from webhook.kube.discovery import ApiResource
from webhook.lookups.access import may_override
from webhook.protect.override import LONGEST, VERB
from webhook.state.objects import timestamp
from webhook.tools.registry import after_override

CLOCK_MARGIN = timedelta(minutes=1)
"""Kept back from the longest override, as the webhook's reading of the time may be a little behind ours."""


def override(
    objects: Objects,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. It goes into the records.")] = "",
    length: timedelta = duration_option("--for", default="1h", help="How long; at most 24h."),
    clear: Annotated[
        bool, typer.Option("--clear", help="End the override, and name the fields that were taken.")
    ] = False,
    namespace: Namespace = None,
    selector: Selector = None,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Let those with the override verb edit an object's protected fields for a while."""
    if not clear and not reason.strip():
        raise Failure("say why, with --reason")
    if not timedelta(0) < length <= LONGEST:
        raise Failure("--for takes more than 0 and at most 24h")
    if len(objects) == 1 and "/" not in objects[0] and not selector:
        raise Failure("name the object, as TYPE/NAME, or select some with -l")
    seconds = min(length, LONGEST - CLOCK_MARGIN).total_seconds()
    done: list[tuple[ApiResource, Object]] = []
    taken: dict[str, list[Problem]] = {}
    errors: list[Exception] = []
    until: str | None = None
    ancestors = Ancestors()

    async def annotate_all(session: Session) -> None:
        nonlocal until
        found = []
        for words in _one_by_one(objects):
            with _noting(errors):
                found += [
                    each async for each in session.select_at_any_depth(Scope(words, namespace, selector=selector))
                ]
        if not found and not errors:
            raise Failure("no objects were found")
        until = None if clear else timestamp(session.client.clock.now() + seconds)
        for resource, obj in found:
            with _noting(errors):
                await _annotate(session.client, resource, obj, None if clear else reason, until)
                done.append((resource, obj))
                await ancestors.follow(session, resource, obj, None if clear else reason, until)
        if clear and done:
            settings = await readable_settings(session)
            for resource, obj in done:
                taken[describe(resource, obj)] = await taken_from(session, settings, resource, obj)

    # However it ends, the user must learn which objects are open now.
    try:
        run(Target(kubeconfig, context), annotate_all)
    finally:
        if done:
            _print(done, until, taken, ancestors, output)
        for error in errors:
            print_error(error)
    raise typer.Exit(1 if errors else 0)


class _LacksVerb(Failure):
    pass


@contextmanager
def _noting(errors: list[Exception]) -> Iterator[None]:
    """As in kubectl, an object that is missing or refused does not stop the others."""
    try:
        yield
    except (ApiError, _LacksVerb) as error:
        if isinstance(error, ApiError) and error.code == 401:
            raise
        errors.append(error)


def _one_by_one(words: list[str]) -> list[list[str]]:
    if all("/" in word for word in words):
        return [[word] for word in words]
    return [[words[0], name] for name in words[1:]] or [words]


async def _annotate(client: Client, resource: ApiResource, obj: Object, reason: str | None, until: str | None) -> None:
    where = (obj["metadata"].get("namespace", ""), obj["metadata"]["name"])
    if until is not None and not await may_override(client, resource.group, resource.plural, *where):
        raise _LacksVerb(f"you lack the verb {VERB!r} on {describe(resource, obj)}")
    await set_override(client, resource.path(*where), reason, until)


def _print(
    done: list[tuple[ApiResource, Object]],
    until: str | None,
    taken: dict[str, list[Problem]],
    ancestors: Ancestors,
    output: Format,
) -> None:
    rows = []
    for resource, obj in done:
        name = describe(resource, obj)
        advice = after_override(metadata_of(obj), ancestors.homes.get(name)) if until else []
        held, ancestor = taken.get(name, []), ancestors.annotated.get(name)
        handing_back = [{"manager": each.manager, "fields": each.fields, "command": each.command} for each in held]
        rows.append(identify(resource, obj) | {"until": until, "advice": advice, "taken": handing_back})
        rows[-1] |= {"ancestor": ancestor} if ancestor else {}
        if output is Format.JSON:
            continue
        terminal.say_wrapped(f"{name}: " + (f"override set until {until}" if until else "override ended"))
        if ancestor:
            also = (
                "It is also set on {}, as an operator may remove it from the child."
                if until
                else "It also ended on {}."
            )
            terminal.say_wrapped(also.format(ancestor), indent=2, hang=0)
        for line in advice or (["These fields are unguarded until they are handed back:"] if held else []):
            terminal.say_wrapped(line, indent=2, hang=0)
        for problem in held:
            problem.print()
    if output is Format.JSON:
        terminal.print_json({"objects": rows})

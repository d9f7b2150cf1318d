from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Annotated

import typer

from webhook.admission.review import metadata_of
from webhook.cli import terminal
from webhook.cli.failures import Failure, print_error
from webhook.cli.flags import (
    Context,
    Format,
    KubeconfigFlag,
    NamespaceFlag,
    Objects,
    Output,
    SelectorFlag,
    duration_option,
)
from webhook.cli.override.annotating import OverrideRefused, end_override, set_override
from webhook.cli.override.taken import readable_settings, taken_from
from webhook.cli.scan.problems import ABOUT_RELEASE, ScanProblem
from webhook.cli.session import Scope, Session, describe, identify, run
from webhook.kube.client import ApiError, Object
from webhook.kube.credentials import Connection
from webhook.kube.discovery import ApiResource
from webhook.policy.operators import SHIPPED, Descriptions
from webhook.policy.people import BUILT_IN_PEOPLE, People
from webhook.policy.problems import PolicyError
from webhook.protect.override_annotations import LONGEST, OverrideTerms
from webhook.state.objects import timestamp
from webhook.tools.registry import after_override

CLOCK_MARGIN = timedelta(minutes=1)
"""Kept back from the longest override, as the webhook's reading of the time may be a little behind ours."""


@dataclass
class _OverrideResult:
    resource: ApiResource
    obj: Object
    until: str | None
    """None if the override has ended."""
    ancestor: str | None
    advice: list[str] = field(default_factory=list)
    taken: list[ScanProblem] = field(default_factory=list)


def override(
    objects: Objects,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. It goes into the records.")] = "",
    length: timedelta = duration_option("--for", default="1h", help="How long; at most 24h."),
    clear: Annotated[
        bool, typer.Option("--clear", help="End the override, and name the fields that were taken.")
    ] = False,
    namespace: NamespaceFlag = None,
    selector: SelectorFlag = None,
    output: Output = Format.TEXT,
    kubeconfig: KubeconfigFlag = None,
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
    done: list[_OverrideResult] = []
    errors: list[Exception] = []

    async def annotate_all(session: Session) -> None:
        found = []
        for words in _one_by_one(objects):
            with _noting(errors):
                found += [
                    each async for each in session.select_at_any_depth(Scope(words, namespace, selector=selector))
                ]
        if not found and not errors:
            raise Failure("no objects were found")
        is_any_owned = any(obj["metadata"].get("ownerReferences") for _, obj in found)
        known, people = await _known_to_the_policy(session) if is_any_owned else (SHIPPED, BUILT_IN_PEOPLE)
        terms = OverrideTerms(reason, timestamp(session.client.clock.now() + seconds))
        for resource, obj in found:
            with _noting(errors):
                home = await session.home_of(resource, obj)
                if clear:
                    ancestor = await end_override(session, resource, obj, home, people)
                    done.append(_OverrideResult(resource, obj, None, ancestor))
                else:
                    ancestor = await set_override(session, resource, obj, home, terms)
                    done.append(result := _OverrideResult(resource, obj, terms.until, ancestor))
                    result.advice = after_override(metadata_of(obj), home, known)
        if clear and done:
            settings = await readable_settings(session)
            for result in done:
                result.taken = await taken_from(session, settings, result.resource, result.obj)

    # However it ends, the user must learn which objects are open now.
    try:
        run(Connection(kubeconfig, context), annotate_all)
    finally:
        if done:
            _print(done, output)
        for error in errors:
            print_error(error)
    raise typer.Exit(1 if errors else 0)


async def _known_to_the_policy(session: Session) -> tuple[Descriptions, People]:
    """Whoever is on call may have no right to read the policy."""
    try:
        policy = (await session.settings()).policy
    except (ApiError, PolicyError):
        return SHIPPED, BUILT_IN_PEOPLE
    return Descriptions([entry for rule in policy.protect for entry in rule.operators.own]), policy.people


@contextmanager
def _noting(errors: list[Exception]) -> Iterator[None]:
    """As in kubectl, an object that is missing or refused does not stop the others."""
    try:
        yield
    except (ApiError, OverrideRefused) as error:
        if isinstance(error, ApiError) and error.code == 401:
            raise
        errors.append(error)


def _one_by_one(words: list[str]) -> list[list[str]]:
    if all("/" in word for word in words):
        return [[word] for word in words]
    return [[words[0], name] for name in words[1:]] or [words]


def _print(done: list[_OverrideResult], output: Format) -> None:
    if output is Format.JSON:
        terminal.print_json({"objects": list(map(_as_json, done))})
        return
    for result in done:
        state = f"override set until {result.until}" if result.until else "override ended"
        terminal.say_wrapped(f"{describe(result.resource, result.obj)}: {state}")
        lines = []
        if result.ancestor and result.until:
            lines.append(f"It is also set on {result.ancestor}, for this child alone, as an operator may remove it.")
        elif result.ancestor:
            lines.append(f"It also ended on {result.ancestor}.")
        lines += [f"These fields are unguarded. {ABOUT_RELEASE}"] if result.taken else result.advice
        for line in lines:
            terminal.say_wrapped(line, indent=2, hang=0)
        for problem in result.taken:
            problem.print()


def _as_json(result: _OverrideResult) -> Object:
    taken = [{"manager": each.manager, "fields": each.fields, "command": each.command} for each in result.taken]
    row = identify(result.resource, result.obj) | {"until": result.until, "advice": result.advice, "taken": taken}
    return row | ({"ancestor": result.ancestor} if result.ancestor else {})

"""Edits to the metadata of many objects: shown first, made with `--apply`, and never over a concurrent change."""

import asyncio
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import typer

from webhook.cli import terminal
from webhook.cli.failures import Failure, explain
from webhook.cli.flags import Format
from webhook.cli.session import NESTED_TOO_DEEP, Session, describe, identify
from webhook.kube.client import MERGE_PATCH, METADATA, ApiError, Object
from webhook.kube.deep_json import TOO_DEEP
from webhook.kube.discovery import ApiResource

ATTEMPTS = 10
_STOPPING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@dataclass(frozen=True)
class Change:
    summary: str
    details: dict[str, Any]
    """For JSON output."""
    metadata: Object
    """A merge patch of it."""
    ask: str = ""
    """A manager name under which an empty patch asks the webhook to make the change. That is tried first."""
    remarks: Sequence[str] = ()
    """Lines to print beneath the summary."""


NextChange = Callable[[ApiResource, Object], Awaitable[Change | None]]
"""The next change that an object needs, if any. It may raise Failure."""


async def change_all(
    session: Session,
    found: list[tuple[ApiResource, Object]],
    plan: NextChange,
    manager: str,
    apply: bool,
    output: Format,
) -> None:
    results = []
    try:
        with terminal.progress("Working") as show:
            for index, (resource, obj) in enumerate(found):
                show(f"{describe(resource, obj)} ({index + 1} of {len(found)})")
                async with _uninterrupted() if apply else nullcontext():
                    try:
                        change = await (
                            _settle(session, resource, obj, plan, manager) if apply else plan(resource, obj)
                        )
                    except (ApiError, Failure) as error:
                        results.append((resource, obj, "error", Change(explain(error), {"error": explain(error)}, {})))
                    else:
                        results += [(resource, obj, "changed" if apply else "would-change", change)] if change else []
    finally:  # After Ctrl-C too, say what was done.
        _print(results, apply, output)
    if any(result == "error" for _, _, result, _ in results):
        raise typer.Exit(1)


@asynccontextmanager
async def _uninterrupted() -> AsyncIterator[None]:
    """Holds back a signal to stop, so that no object is left between two writes. A second one is not held back."""
    held: list[int] = []

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def hold(number: int, _frame: object) -> None:
        held.append(number)
        restore()

    before = {number: signal.signal(number, hold) for number in _STOPPING}
    try:
        yield
    finally:
        restore()
    if held:
        signal.raise_signal(held[0])
        await asyncio.sleep(0)  # Ctrl-C cancels this task, which takes effect only where it waits.


async def _settle(
    session: Session, resource: ApiResource, obj: Object, plan: NextChange, manager: str
) -> Change | None:
    """Write until the plan asks for nothing more. Each edit names the version that it was planned on."""
    path = resource.path(obj["metadata"].get("namespace", ""), obj["metadata"]["name"])
    first = None
    for _ in range(ATTEMPTS):
        if TOO_DEEP in obj:
            raise Failure(NESTED_TOO_DEEP)
        change = await plan(resource, obj)
        if change is None:
            return first
        body, name = {"metadata": change.metadata | {"resourceVersion": obj["metadata"]["resourceVersion"]}}, manager
        if change.ask and first is None:
            body, name = {}, change.ask
        try:
            try:
                obj = await session.client.send(
                    "PATCH", path, body, params={"fieldManager": name}, content_type=MERGE_PATCH, accept=METADATA
                )
                first = first or change
            except ApiError as error:
                if error.code != 409:
                    raise
                obj = await session.client.get(path, accept=METADATA)
        except ApiError as error:
            if error.code == 404:
                return first
            raise
    raise Failure("it keeps changing, or something undoes the change; run this again")


def _print(results: list[tuple[ApiResource, Object, str, Change]], apply: bool, output: Format) -> None:
    if output is Format.JSON:
        objects = [
            identify(resource, obj) | {"result": result} | change.details for resource, obj, result, change in results
        ]
        terminal.print_json({"applied": apply, "objects": objects})
        return
    for resource, obj, result, change in results:
        if result == "error":
            terminal.remark(("error: ", "red"), f"{describe(resource, obj)}: {change.summary}")
        else:
            terminal.say_wrapped(f"{describe(resource, obj)}: {change.summary}")
            for line in change.remarks:
                terminal.say_wrapped(line.lstrip(), indent=2 + len(line) - len(line.lstrip()))
    total = terminal.counted(sum(result != "error" for _, _, result, _ in results), "object")
    if not results:
        terminal.say("Nothing to change.")
    else:
        terminal.say(f"Changed {total}." if apply else f"Would change {total}. Nothing was changed: add --apply.")

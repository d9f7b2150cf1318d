import asyncio
from typing import Annotated

import typer

from webhook.cli import terminal
from webhook.cli.failures import Failure
from webhook.cli.flags import Context, Format, KubeconfigFlag, NamespaceFlag, Output, PolicyFlag, SelectorFlag
from webhook.cli.preview.dry_run import DryRun, Preview
from webhook.cli.preview.manifests import read_manifests
from webhook.cli.session import Session, run
from webhook.kube.client import Object
from webhook.kube.credentials import Connection
from webhook.lookups.access import who_am_i
from webhook.policy.selector_text import parse_selector

AT_ONCE = 8
MAX_SHOWN_FIELDS = 20
_STYLES = {"created": "green", "changed": "cyan", "unchanged": "dim", "reverted": "yellow"}
_FAILURES = ("denied", "conflict", "error")


def preview(
    filename: Annotated[
        list[str], typer.Option("--filename", "-f", metavar="FILE", help="A file, a folder, or - for standard input.")
    ],
    recursive: Annotated[bool, typer.Option("--recursive", "-R", help="Read the folders inside a folder too.")] = False,
    field_manager: Annotated[str, typer.Option(metavar="NAME", help="The manager that applies.")] = "kubectl",
    force_conflicts: Annotated[bool, typer.Option("--force-conflicts", help="Take fields that others own.")] = False,
    policy: PolicyFlag = None,
    as_user: Annotated[str | None, typer.Option("--as", metavar="USER", help="Impersonate this user.")] = None,
    as_group: Annotated[list[str] | None, typer.Option(metavar="GROUP", help="And this group.")] = None,
    namespace: NamespaceFlag = None,
    selector: SelectorFlag = None,
    output: Output = Format.TEXT,
    kubeconfig: KubeconfigFlag = None,
    context: Context = None,
) -> None:
    """Show what applying manifests would do.

    Exit 0 if nothing would change, 1 if something would, 2 on a denial, conflict or error.
    """
    if policy == "-" and "-" in filename:
        raise Failure("the manifests and the policy cannot both come from standard input")
    if as_group and not as_user:
        raise Failure("--as-group needs --as")
    try:
        labels = parse_selector(selector) if selector else None
    except ValueError as error:
        raise Failure(str(error)) from None
    manifests = read_manifests(filename, recursive, labels)

    async def try_all(session: Session) -> list[tuple[str, Preview]]:
        judge = (await session.settings(policy), await who_am_i(session.client)) if policy else None
        dry_run = DryRun(session, manifests, field_manager, force_conflicts, judge)
        results: list[tuple[str, Preview]] = []
        with terminal.progress("Trying") as show:
            for start in range(0, len(manifests), AT_ONCE):
                show(f"Trying object {start + 1} of {len(manifests)}")
                batch = manifests[start : start + AT_ONCE]
                results += await asyncio.gather(*(dry_run.of(manifest, namespace) for manifest in batch))
        return results

    results = run(Connection(kubeconfig, context, as_user, tuple(as_group or ())), try_all)
    rows = [
        (_as_json(manifest, where, outcome), outcome)
        for manifest, (where, outcome) in zip(manifests, results, strict=True)
    ]
    for row, outcome in rows:
        _print(row, outcome, output)
    if output is Format.JSON:
        terminal.print_json({"objects": [row for row, _ in rows]})
    is_refused = any(outcome.result in _FAILURES for _, outcome in rows)
    raise typer.Exit(2 if is_refused else int(any(outcome.changes for _, outcome in rows)))


def _as_json(manifest: Object, namespace: str, outcome: Preview) -> Object:
    return {
        "apiVersion": manifest["apiVersion"],
        "kind": manifest["kind"],
        "namespace": namespace,
        "name": str(manifest["metadata"].get("name") or ""),
        "result": outcome.result,
        "fields": outcome.fields,
    }


def _print(row: Object, outcome: Preview, output: Format) -> None:
    name = f"{row['kind']} {row['namespace']}/{row['name']}" if row["namespace"] else f"{row['kind']} {row['name']}"
    notes = [line for note in outcome.notes for line in note.splitlines()]
    if output is Format.JSON:
        for line in notes:
            terminal.remark(f"{name}: {line}")
        return
    terminal.say_wrapped((f"{outcome.result:<10}", _STYLES.get(outcome.result, "red")), name, hang=10)
    # A refusal's message names its fields itself.
    fields = [] if outcome.result in _FAILURES else outcome.fields
    more = [f"and {len(fields) - MAX_SHOWN_FIELDS} more"] if len(fields) > MAX_SHOWN_FIELDS else []
    for line in (*fields[:MAX_SHOWN_FIELDS], *more):
        terminal.say_wrapped(line, indent=12)
    for line in notes:
        terminal.say_wrapped((line, "dim"), indent=12, hang=4)

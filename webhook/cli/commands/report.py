import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated

import typer

from webhook.cli import terminal
from webhook.cli.failures import Failure
from webhook.cli.flags import AllNamespaces, Context, Format, Kubeconfig, OnlyNamespace, Output, duration_option
from webhook.cli.session import Session, own_namespace_in, run
from webhook.cli.suggestions import suggest_allowances
from webhook.cluster import urls
from webhook.cluster.client import MERGE_PATCH, Client, Object
from webhook.cluster.clock import RESOLUTION
from webhook.cluster.credentials import Target
from webhook.cluster.findings import (
    DAMAGED_KEY,
    FORMAT,
    KEY,
    DamagedFindings,
    Row,
    StoredFindings,
    count_since,
    encode_findings,
    read_findings,
)
from webhook.cluster.state import FINDINGS, timestamp

_STYLES = {"denied": "red", "would-deny": "red", "reverted": "yellow", "would-revert": "yellow"}


@dataclass
class Group:
    """Rows that differ only in their namespace."""

    latest: Row
    count: int
    first: float

    @property
    def example(self) -> str:
        return f"{self.latest.namespace}/{self.latest.name}".removeprefix("/")


def report(
    since: timedelta | None = duration_option(help="Only what was caught in this last stretch, such as 24h."),
    reset: Annotated[bool, typer.Option("--reset", help="Forget all findings, and start a new window.")] = False,
    suggest: Annotated[
        bool, typer.Option("--suggest", help="Print allow entries for the service accounts seen so far.")
    ] = False,
    namespace: OnlyNamespace = None,
    all_namespaces: AllNamespaces = False,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Show what the rules caught."""
    if reset and (since is not None or suggest or namespace):
        raise Failure("--reset forgets everything, so it takes no --since, --suggest or --namespace")

    async def read(session: Session) -> tuple[str, StoredFindings, float]:
        own_namespace = own_namespace_in(await session.configuration())
        path = f"{urls.config_maps(own_namespace)}/{FINDINGS}"
        stored = await session.client.find(path)
        if stored is not None and reset:
            stored = await _reset(session.client, path, stored)
        if (findings := read_findings(stored)) is None:
            raise Failure(f"nothing has been recorded in {own_namespace}; see whether it runs with `fieldguard status`")
        return own_namespace, findings, session.client.clock.now()

    own_namespace, stored, now = run(Target(kubeconfig, context), read)
    start = stored.since if since is None else max(stored.since, now - since.total_seconds())
    # Our own namespace has no findings, so whoever names it means the installation.
    everywhere = all_namespaces or namespace in (None, own_namespace)
    rows = [row for row in stored.rows if row.last >= start and (everywhere or row.namespace == namespace)]
    window = {"from": timestamp(start), "to": timestamp(now)}
    if suggest:
        _print_suggestions(rows, stored.dropped, output)
    elif output is Format.JSON:
        findings = [_as_json(group) for group in _grouped(rows, start)]
        terminal.print_json({"window": window, "dropped": stored.dropped, "findings": findings})
    else:
        _print_text(_grouped(rows, start), window, stored.dropped, reset)


async def _reset(client: Client, path: str, stored: Object) -> Object:
    with suppress(DamagedFindings):
        read_findings(stored)  # Raises for a later format, which must not be overwritten.
    empty = encode_findings(StoredFindings(FORMAT, client.clock.now()))
    stored = await client.send("PATCH", path, {"data": {KEY: empty, DAMAGED_KEY: None}}, content_type=MERGE_PATCH)
    # Our reading of the API server's clock may be this far ahead. The user's next write must fall inside the window.
    await asyncio.sleep(RESOLUTION)
    return stored


def _grouped(rows: list[Row], start: float) -> list[Group]:
    groups: dict[tuple[str, ...], Group] = {}
    for row in sorted(rows, key=lambda row: -row.last):
        key = (row.rule, row.user, row.resource, row.field, row.outcome, row.mode, row.owner)
        group = groups.setdefault(key, Group(row, 0, row.first))
        group.count += count_since(row, start)
        group.first = min(group.first, row.first)
    return [groups[key] for key in sorted(groups)]


def _as_json(group: Group) -> dict[str, object]:
    row = group.latest
    return {name: getattr(row, name) for name in ("rule", "mode", "outcome", "user", "resource", "field", "owner")} | {
        "count": group.count,
        "first": timestamp(group.first),
        "last": timestamp(row.last),
        "example": {"namespace": row.namespace, "name": row.name},
        "detail": row.detail,
    }


def _print_text(groups: list[Group], window: dict[str, str], dropped: int, was_reset: bool) -> None:
    lost = f"{terminal.counted(dropped, 'finding')} did not fit and went unlisted" if dropped else "nothing was dropped"
    terminal.say((f"From {window['from']} to {window['to']}; {lost}.", "yellow" if dropped else "dim"))
    if not groups:
        terminal.say(
            "Reset." if was_reset else "No findings. `fieldguard status` shows whether the webhook is reached."
        )
        return

    def when(seconds: float) -> str:
        return timestamp(seconds)[5:16].replace("T", " ")

    rows = [
        (
            *(row.rule, row.user, row.resource, row.field, (row.outcome, _STYLES.get(row.outcome, ""))),
            *(str(group.count), when(group.first), when(row.last), group.example),
        )
        for group in groups
        for row in [group.latest]
    ]
    terminal.print_table(("RULE", "USER", "RESOURCE", "FIELD", "OUTCOME", "COUNT", "FIRST", "LAST", "EXAMPLE"), rows)
    for rule, detail in dict.fromkeys((each.latest.rule, each.latest.detail) for each in groups if each.latest.detail):
        terminal.say((f"{rule}: {detail}", "dim"))


def _print_suggestions(rows: list[Row], dropped: int, output: Format) -> None:
    suggested = suggest_allowances(rows)
    if dropped:
        terminal.warn(f"{terminal.counted(dropped, 'finding')} did not fit, so this may be incomplete")
    if output is Format.JSON:
        rules = [
            {"name": rule, "allow": [{"users": [user], "fields": fields} for user, fields in users.items()]}
            for rule, users in suggested.items()
        ]
        terminal.print_json({"protect": rules})
        return
    if not suggested:
        print("# No service account would be stopped.")
        return
    print("# Add each allow list to the rule of that name, if these accounts should have these fields.\nprotect:")
    for rule, users in suggested.items():
        print(f"  - name: {json.dumps(rule)}\n    allow:")
        for user, fields in users.items():
            print(f"      - users: [{json.dumps(user)}]\n        fields:")
            for path in fields:
                print("          - '{}'".format(path.replace("'", "''")))

import asyncio
from contextlib import suppress
from datetime import timedelta
from typing import Annotated

import typer

from webhook.admission.findings import Outcome
from webhook.cli import terminal
from webhook.cli.clusters import run_on_each, targets_of
from webhook.cli.failures import Failure
from webhook.cli.flags import AllContexts, AllNamespaces, Contexts, KubeconfigFlag, OnlyNamespace, duration_option
from webhook.cli.report.gaps import find_gaps, read_present, window_start
from webhook.cli.report.readings import Reading, ReportFormat, print_fights, print_findings, print_suggestions
from webhook.cli.session import Session, own_namespace_in
from webhook.kube import urls
from webhook.kube.client import MERGE_PATCH, ApiError, Client, Object
from webhook.kube.clock import RESOLUTION
from webhook.policy.globs import Globs
from webhook.policy.parents import as_parent
from webhook.policy.problems import PolicyError
from webhook.policy.protect import Protect
from webhook.policy.resources import qualified
from webhook.state import findings_uptime
from webhook.state.findings import (
    DAMAGED_KEY,
    FORMAT,
    KEY,
    DamagedFindings,
    Row,
    StoredFindings,
    encode_findings,
    read_findings,
)
from webhook.state.objects import FINDINGS, data_of


def report(
    since: timedelta | None = duration_option(help="Only what was caught in this last stretch, such as 24h."),
    reset: Annotated[bool, typer.Option("--reset", help="Forget all findings, and start a new window.")] = False,
    suggest: Annotated[
        bool, typer.Option("--suggest", help="Print allow entries, writers and rules from what was seen so far.")
    ] = False,
    fights: Annotated[bool, typer.Option("--fights", help="List the fields that programs overwrite in turn.")] = False,
    rule: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this rule.")] = None,
    outcome: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this outcome, such as would-deny.")
    ] = None,
    user: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this user.")] = None,
    namespace: OnlyNamespace = None,
    all_namespaces: AllNamespaces = False,
    output: Annotated[ReportFormat, typer.Option("--output", "-o", help="The output format.")] = ReportFormat.TEXT,
    kubeconfig: KubeconfigFlag = None,
    context: Contexts = None,
    all_contexts: AllContexts = False,
) -> None:
    """Show what the rules caught.

    --rule, --outcome and --user take globs, and can be repeated.
    """
    if reset and (since is not None or suggest or fights or namespace or rule or outcome or user):
        raise Failure("--reset forgets everything, so it takes no --suggest, no --fights and no filter")
    if fights and (suggest or outcome):
        raise Failure("--fights takes no --suggest and no --outcome: it prints a rule for each fight itself")
    rules, users = Globs(rule or ["*"]), Globs(user or ["*"])
    outcomes = Globs(name.strip() for names in outcome or ["*"] for name in names.split(","))
    for name in outcomes.patterns:
        if not Globs([name]).any_of(Outcome):
            raise typer.BadParameter(f"{name!r} is none of {', '.join(Outcome)}", param_hint="--outcome")

    async def read(session: Session) -> Reading:
        own_namespace = own_namespace_in(await session.configuration())
        path = f"{urls.config_maps(own_namespace)}/{FINDINGS}"
        present = await read_present(session, own_namespace)
        stored = await session.client.find(path)
        if stored is not None and reset:
            stored = await _reset(session.client, path, stored)
        if (findings := read_findings(stored)) is None:
            raise Failure(f"nothing has been recorded in {own_namespace}; see whether it runs with `fieldguard status`")
        parents = await _parent_resources(session, findings.rows) if suggest else {}
        installed = await _installed_rules(session) if suggest else []
        now = session.client.clock.now()
        start = findings.since if since is None else max(findings.since, now - since.total_seconds())
        # Our own namespace has no findings, so whoever names it means the installation.
        everywhere = all_namespaces or namespace in (None, own_namespace)
        rows = [row for row in findings.rows if row.last >= start and (everywhere or row.namespace == namespace)]
        shown = [row for row in rows if row.rule in rules and row.outcome in outcomes and row.user in users]
        uptime = findings_uptime.read_uptime(data_of(stored).get(findings_uptime.KEY))
        start = window_start(uptime, start)
        gaps = find_gaps(uptime, present, start, now, max((row.last for row in findings.rows), default=start))
        return Reading(start, now, findings.dropped, gaps, rows, shown, parents, installed)

    readings = run_on_each(targets_of(kubeconfig, context, all_contexts), read)
    if suggest:
        print_suggestions(readings, output)
    elif fights:
        print_fights(readings, output)
    else:
        nothing = "Reset." if reset else "No findings. `fieldguard status` shows whether the webhook is reached."
        print_findings(readings, output, fold_routine=not outcome, nothing=nothing)
    if readings.errors:
        raise typer.Exit(2)


async def _reset(client: Client, path: str, stored: Object) -> Object:
    with suppress(DamagedFindings):
        read_findings(stored)  # Raises for a later format, which must not be overwritten.
    empty = encode_findings(StoredFindings(FORMAT, client.clock.now()))
    stored = await client.send("PATCH", path, {"data": {KEY: empty, DAMAGED_KEY: None}}, content_type=MERGE_PATCH)
    # Our reading of the API server's clock may be this far ahead. The user's next write must fall inside the window.
    await asyncio.sleep(RESOLUTION)
    return stored


async def _installed_rules(session: Session) -> list[Protect]:
    try:
        return (await session.settings()).policy.document.protect
    except (ApiError, PolicyError) as error:
        terminal.warn(f"the suggestions cannot take the installed policy into account: {error}")
        return []


async def _parent_resources(session: Session, rows: list[Row]) -> dict[str, str]:
    """An owner reference names a kind, and a rule names a resource. A kind that is no longer served is left out."""
    kinds = {kind for row in rows if row.outcome == Outcome.UNDONE for kind in row.parents}
    served = await session.discovery.everything() if kinds else []
    return {
        kind: as_parent(each.name, each.kind) for each in served if (kind := qualified(each.kind, each.group)) in kinds
    }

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
from webhook.cli.report.evidence import Evidence
from webhook.cli.report.gaps import find_gaps, read_present, window_start
from webhook.cli.report.readings import Reading, ReportFormat, print_fights, print_findings, print_suggestions
from webhook.cli.report.survey import Survey
from webhook.cli.session import Scope, Session, own_namespace_in
from webhook.kube import urls
from webhook.kube.client import MERGE_PATCH, ApiError, Client, Object
from webhook.kube.clock import RESOLUTION
from webhook.policy.globs import Globs
from webhook.policy.load import load_policy, policy_text
from webhook.policy.presets import Protects
from webhook.policy.problems import PolicyError
from webhook.policy.resources import qualified
from webhook.policy.rules import Policy
from webhook.registration.webhooks import NAME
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
        bool, typer.Option("--suggest", help="Print what to add to the policy, from what was seen so far.")
    ] = False,
    merge: Annotated[
        bool, typer.Option("--merge", help="With --suggest: print the policy's ConfigMap with them added.")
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
    if merge and not suggest:
        raise Failure("--merge goes with --suggest")
    if merge and (all_contexts or len(set(context or ())) > 1):
        raise Failure("--merge prints one cluster's ConfigMap, so it takes one context")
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
        config_map = await _policy_config_map(session, own_namespace) if merge else None
        policy = await _installed_policy(session) if suggest else load_policy("")
        now = session.client.clock.now()
        start = findings.since if since is None else max(findings.since, now - since.total_seconds())
        # Our own namespace has no findings, so whoever names it means the installation.
        everywhere = all_namespaces or namespace in (None, own_namespace)
        rows = [row for row in findings.rows if row.last >= start and (everywhere or row.namespace == namespace)]
        shown = [row for row in rows if row.rule in rules and row.outcome in outcomes and row.user in users]
        uptime = findings_uptime.read_uptime(data_of(stored).get(findings_uptime.KEY))
        start = window_start(uptime, start)
        gaps = find_gaps(uptime, present, start, now, max((row.last for row in findings.rows), default=start))
        where = "" if everywhere else namespace or ""
        evidence = await _evidence(session, where, policy, findings.rows) if suggest else []
        kinds = {kind for row in rows for kind in row.parents} | {each.parent for each in evidence}
        parents = await _parent_resources(session, kinds) if suggest else {}
        return Reading(start, now, findings.dropped, gaps, rows, shown, parents, policy, evidence, config_map)

    readings = run_on_each(targets_of(kubeconfig, context, all_contexts), read)
    if suggest:
        print_suggestions(readings, output, is_filtered=bool(rule or outcome or user))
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


async def _installed_policy(session: Session) -> Policy:
    try:
        return (await session.settings()).policy
    except (ApiError, PolicyError) as error:
        terminal.warn(f"the suggestions cannot take the installed policy into account: {error}")
        return load_policy("")


async def _policy_config_map(session: Session, own_namespace: str) -> Object:
    config_map = await session.client.find(f"{urls.config_maps(own_namespace)}/{NAME}")
    try:
        if config_map and load_policy(policy_text(config_map)).text:
            return config_map
    except PolicyError as error:
        raise Failure(f"the installed policy is not valid, so nothing can be merged into it: {error}") from None
    raise Failure(f"there is no policy in the namespace {own_namespace} to merge into")


async def _evidence(session: Session, namespace: str, policy: Policy, rows: list[Row]) -> list[Evidence]:
    """It matters only to a rule about operators, installed or about to be suggested."""
    is_guarded = any(rule.protects is Protects.OPERATORS for rule in policy.protect)
    if not is_guarded and not any(row.parents for row in rows if row.outcome == Outcome.UNDONE):
        return []
    survey = Survey(rows, policy)
    try:
        async for resource, obj in session.select(Scope([], namespace, all_namespaces=not namespace)):
            survey.add(resource.name, obj)
    except ApiError as error:
        terminal.warn(f"the suggestions cannot take the operators' children into account: {error}")
    evidence = survey.undone()
    for steps in survey.lasting(session.client.clock.now()):
        evidence += await session.resolver.run(steps)
    return evidence


async def _parent_resources(session: Session, kinds: set[str]) -> dict[str, str]:
    """An owner reference names a kind, and a rule names a resource. A kind that is no longer served is left out."""
    served = await session.discovery.everything() if kinds else []
    return {kind: each.name for each in served if (kind := qualified(each.kind, each.group)) in kinds}

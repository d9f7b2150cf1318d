import difflib
from enum import StrEnum
from typing import Annotated

import typer

from webhook.cli import terminal
from webhook.cli.clusters import run_on_each, targets_of
from webhook.cli.failures import Failure
from webhook.cli.flags import (
    AllContexts,
    AllNamespaces,
    Contexts,
    KubeconfigFlag,
    OnlyNamespace,
    PolicyFlag,
    SelectorFlag,
)
from webhook.cli.policy_file import read_policy_file
from webhook.cli.scan import views
from webhook.cli.scan.publishing import Publisher, not_scanned
from webhook.cli.scan.report_types import APIS, SOURCE
from webhook.cli.scan.reports import DRAFT_NAME, reports_of, results_of
from webhook.cli.scan.sweep import Scan, sweep
from webhook.cli.session import Scope, Session
from webhook.policy.rules import Policy
from webhook.policy.scope import Rule


class View(StrEnum):
    TEXT = "text"
    JSON = "json"
    POLICY_REPORT = "policyreport"
    OPEN_REPORTS = "openreports"


def scan(
    rule: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this rule. Can be repeated.")] = None,
    policy: PolicyFlag = None,
    namespace: OnlyNamespace = None,
    all_namespaces: AllNamespaces = False,
    selector: SelectorFlag = None,
    output: Annotated[View, typer.Option("--output", "-o", help="The output format.")] = View.TEXT,
    publish: Annotated[
        bool, typer.Option("--publish", help="Store reports in the cluster, and remove those that no longer apply.")
    ] = False,
    kubeconfig: KubeconfigFlag = None,
    context: Contexts = None,
    all_contexts: AllContexts = False,
) -> None:
    """Show what the policy covers, and where the holes are.

    Exit 0 with no problem, 1 with any, 2 if it could not look. With --publish, a problem is exit 0 too.
    """
    scope = Scope([], namespace, all_namespaces or not namespace, selector)
    targets, api = targets_of(kubeconfig, context, all_contexts), APIS.get(output)
    is_draft = bool(rule or selector) or policy is not None
    if publish and (is_draft or output is View.JSON):
        raise Failure("--publish replaces whole reports, so it takes no --policy, --rule, --selector or -o json")
    if api and not publish and len(targets) > 1:
        raise Failure("a report belongs to one cluster: name one context, or store each cluster's with --publish")
    given = None if policy is None else read_policy_file(policy).policy

    async def swept(session: Session) -> Scan:
        settings = await session.settings(given)
        return await sweep(session, settings, scope, _chosen(settings.policy, rule or []))

    async def look(session: Session) -> Scan:
        found = await swept(session)
        if session.unlisted and not found.covered:
            # No problem among no objects must not read as a clean result.
            raise next(iter(session.unlisted.values()))
        return found

    async def print_reports(session: Session) -> Scan:
        assert api is not None
        found = await look(session := session.for_other_readers())
        results = results_of(found, session.client.clock.now())
        unseen = not_scanned(session) if scope.all_namespaces else []
        reports = reports_of(api, results, found.passed, unseen, DRAFT_NAME if is_draft else SOURCE)
        terminal.print_json({"apiVersion": "v1", "kind": "List", "items": reports})
        return found

    async def store_reports(session: Session) -> str:
        session = session.for_other_readers()
        publisher = Publisher(session, "" if scope.all_namespaces else namespace or "")
        line = await publisher.publish(await publisher.prepare(api), await swept(session))
        return line + (f" Not scanned: {', '.join(unseen)}." if (unseen := not_scanned(session)) else "")

    if publish:
        lines = run_on_each(targets, store_reports)
        for cluster, line in lines.found.items():
            terminal.say(cluster and f"{cluster}: ", line)
        raise typer.Exit(2 if lines.errors else 0)

    scans = run_on_each(targets, print_reports if api else look)
    if not api:
        (views.print_json if output is View.JSON else views.print_text)(scans)
    for cluster, found in scans.found.items():
        with terminal.about(cluster):
            for warning in found.warnings():
                terminal.warn(warning)
    raise typer.Exit(2 if scans.errors else 1 if any(found.objects for found in scans.found.values()) else 0)


def _chosen(policy: Policy, names: list[str]) -> list[Rule]:
    rules: list[Rule] = [*policy.protect, *policy.inherit]
    known = [rule.name for rule in rules]
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            raise Failure(f"the policy has no rule {name!r}" + (f"; did you mean {close[0]!r}?" if close else ""))
    return [rule for rule in rules if not names or rule.name in names]

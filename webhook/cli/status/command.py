import asyncio
import time
from datetime import timedelta
from typing import Annotated

import msgspec
import typer

from webhook.cli import terminal
from webhook.cli.flags import Context, Format, KubeconfigFlag, Output, duration_option
from webhook.cli.session import Session, run
from webhook.cli.status.health import Health, examine
from webhook.kube.credentials import Connection


def status(
    wait: Annotated[bool, typer.Option("--wait", help="Wait until it is Ready.")] = False,
    timeout: timedelta = duration_option(default="2m", help="How long --wait waits."),
    namespace: Annotated[
        str | None,
        typer.Option("--namespace", "-n", help="fieldguard's own, if it has never run and is not the default."),
    ] = None,
    output: Output = Format.TEXT,
    kubeconfig: KubeconfigFlag = None,
    context: Context = None,
) -> None:
    """Say whether the policy is live. Exit 0 only when it is Ready."""

    async def look(session: Session) -> Health:
        deadline = time.monotonic() + (timeout.total_seconds() if wait else 0)
        with terminal.progress("Checking") as show:
            while (health := await examine(session, namespace)).reasons and time.monotonic() < deadline:
                show(f"Waiting: {health.reasons[0]}")
                await asyncio.sleep(0.5)
        return health

    health = run(Connection(kubeconfig, context), look)
    (_print_json if output is Format.JSON else _print_text)(health)
    raise typer.Exit(1 if health.reasons else 0)


def _print_json(health: Health) -> None:
    policy = health.policy
    terminal.print_json(
        {
            "ready": not health.reasons,
            "reasons": health.reasons,
            "warnings": health.warnings,
            "policy": policy and {"digest": policy.digest, "mode": policy.document.mode},
            "roundTrip": health.round_trip,
            "replicas": [{"name": name} | msgspec.to_builtins(report) for name, report in health.replicas.items()],
            "followers": [
                {"name": name} | msgspec.to_builtins(each) for name, each in health.followers.running.items()
            ],
            "unreadableParents": health.unreadable_parents,
            "grant": health.grant or None,
            "addedNamespaceTerms": health.added_terms,
        }
    )


def _print_text(health: Health) -> None:
    terminal.say(("Not ready", "bold red") if health.reasons else ("Ready", "bold green"))
    for reason in health.reasons:
        terminal.say_wrapped(f"- {reason}", indent=2)
    for warning in health.warnings:
        terminal.say_wrapped(("warning: ", "yellow"), warning, indent=2)
    terminal.say()
    if policy := health.policy:
        rules = terminal.counted(len(policy.rules), "rule")
        terminal.say(f"Policy:      {policy.digest}, {rules}, mode {policy.document.mode}")
    terminal.say("Round trip:  " + ("a dry run went through the webhook" if health.round_trip else "failed"))
    if health.followers.running:
        terminal.say_wrapped(f"Follower:    {', '.join(health.followers.running)}")
    if health.replicas:
        terminal.say()
        rows = [
            (name, "no" if each.problems else "yes", each.policy, each.release, str(each.certificate_expiry or "-"))
            for name, each in health.replicas.items()
        ]
        terminal.print_fitting_table(("REPLICA", "READY", "POLICY", "RELEASE", "CERTIFICATE EXPIRES"), rows)
    if health.grant:
        print(f"\nTo grant what is missing, apply:\n\n{health.grant}", end="")

import difflib
from collections import Counter
from typing import Annotated

import typer

from webhook.cli import terminal
from webhook.cli.failures import Failure
from webhook.cli.flags import AllNamespaces, Context, Format, Kubeconfig, OnlyNamespace, Output, PolicyFile, Selector
from webhook.cli.scan.sweep import Scan, sweep
from webhook.cli.session import Scope, Session, describe, identify, run
from webhook.kube.credentials import Target
from webhook.policy.rules import Policy
from webhook.policy.scope import Rule


def scan(
    rule: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this rule. Can be repeated.")] = None,
    policy: PolicyFile = None,
    namespace: OnlyNamespace = None,
    all_namespaces: AllNamespaces = False,
    selector: Selector = None,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Show what the policy covers, and where the holes are.

    Exit 0 with no problem, 1 with any, 2 if it could not look.
    """
    scope = Scope([], namespace, all_namespaces or not namespace, selector)

    async def look(session: Session) -> Scan:
        settings = await session.settings(policy)
        found = await sweep(session, settings, scope, _chosen(settings.policy, rule or []))
        if session.unlisted and not found.covered:
            # No problem among no objects must not read as a clean result.
            raise next(iter(session.unlisted.values()))
        return found

    found = run(Target(kubeconfig, context), look)
    (_print_json if output is Format.JSON else _print_text)(found)
    for warning in (
        found.warnings() if found.rules else ["there are no rules; `fieldguard init` writes a starter policy"]
    ):
        terminal.warn(warning)
    raise typer.Exit(1 if found.objects else 0)


def _chosen(policy: Policy, names: list[str]) -> list[Rule]:
    rules: list[Rule] = [*policy.protect, *policy.inherit]
    known = [rule.name for rule in rules]
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            raise Failure(f"the policy has no rule {name!r}" + (f"; did you mean {close[0]!r}?" if close else ""))
    return [rule for rule in rules if not names or rule.name in names]


def _print_json(found: Scan) -> None:
    terminal.print_json(
        {
            "rules": [{"name": rule.name, "objects": found.covered[rule.name]} for rule in found.rules],
            "objects": [
                identify(resource, obj) | {"problems": [problem.as_json() for problem in problems]}
                for resource, obj, problems in map(found.objects.__getitem__, sorted(found.objects))
            ],
        }
    )


def _print_text(found: Scan) -> None:
    counts: Counter[str] = Counter()
    for resource, obj, problems in map(found.objects.__getitem__, sorted(found.objects)):
        terminal.say_wrapped((describe(resource, obj), "bold"))
        for problem in problems:
            counts[problem.rule] += 1
            problem.print()
        terminal.say()
    if found.rules:
        rows = [(rule.name, rule.mode, str(found.covered[rule.name]), str(counts[rule.name])) for rule in found.rules]
        terminal.print_fitting_table(("RULE", "MODE", "OBJECTS", "PROBLEMS"), rows)
        terminal.say()
    total = f"{terminal.counted(counts.total(), 'problem')} on {terminal.counted(len(found.objects), 'object')}."
    terminal.say((total, "yellow") if counts else ("No problems.", "green"))

from dataclasses import asdict
from typing import Annotated

import typer

from webhook.cli import terminal
from webhook.cli.flags import Context, Format, KubeconfigFlag, Output
from webhook.cli.policy_file import read_policy_file
from webhook.policy.problems import PolicyError, Problem
from webhook.policy.schema import json_schema


def _print_schema(asked: bool) -> None:
    if asked:
        print(json_schema(), end="")
        raise typer.Exit


def check(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A policy or its ConfigMap; - for standard input.")],
    output: Output = Format.TEXT,
    schema: Annotated[
        bool, typer.Option("--schema", callback=_print_schema, is_eager=True, help="Print the JSON Schema instead.")
    ] = False,
    # Taken and unused, so that one alias or wrapper can pass them to every command.
    kubeconfig: KubeconfigFlag = None,
    context: Context = None,
) -> None:
    """Validate a policy, offline. Exit 0 if it is valid, else 1."""
    errors: tuple[Problem, ...] = ()
    warnings: list[Problem] = []
    summary = ""
    try:
        loaded = read_policy_file(file)
        policy, warnings = loaded.policy, loaded.warnings
        protect, inherit = terminal.counted(len(policy.protect), "protect rule"), len(policy.inherit)
        observe = f", {terminal.counted(len(policy.observe), 'observe rule')}" if policy.observe else ""
        summary = f"{protect}, {terminal.counted(inherit, 'inherit rule')}{observe}, mode {policy.document.mode}"
    except PolicyError as error:
        errors = error.problems

    if output is Format.JSON:
        found = {"errors": list(map(asdict, errors)), "warnings": list(map(asdict, warnings))}
        terminal.print_json({"valid": not errors, **found})
    else:
        for problem in errors:
            terminal.remark(("error: ", "red"), str(problem))
        for problem in warnings:
            terminal.warn(str(problem))
        if not errors:
            terminal.say(("valid: ", "green"), summary)
    raise typer.Exit(1 if errors else 0)

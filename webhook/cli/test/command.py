import signal
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from webhook.cli import terminal
from webhook.cli.failures import Failure
from webhook.cli.flags import Context, KubeconfigFlag
from webhook.cli.test import output as show
from webhook.cli.test.model import SuiteDocument
from webhook.cli.test.runner import Result, running
from webhook.cli.test.suites import Mistakes, Suite, find_files, read_suite
from webhook.policy.schema import json_schema
from webhook.sandbox.binaries import ASSETS, DEFAULT_KUBERNETES, SandboxError, kubernetes


class ResultFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    JUNIT = "junit"


def _print_schema(asked: bool) -> None:
    if asked:
        print(json_schema(SuiteDocument), end="")
        raise typer.Exit


def test(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[PATH]...", help="Test files, or folders. Default: this folder.")
    ] = None,
    output: Annotated[ResultFormat, typer.Option("--output", "-o", help="The output format.")] = ResultFormat.TEXT,
    version: Annotated[
        str | None,
        typer.Option(
            "--kubernetes", metavar="VERSION", help=f"Default: what ${ASSETS} holds, else {DEFAULT_KUBERNETES}."
        ),
    ] = None,
    schema: Annotated[
        bool, typer.Option("--schema", callback=_print_schema, is_eager=True, help="Print the JSON Schema instead.")
    ] = False,
    # Taken and unused, so that one alias or wrapper can pass them to every command.
    kubeconfig: KubeconfigFlag = None,
    context: Context = None,
) -> None:
    """Run a policy's tests on a real control plane, started on this machine. It never uses your cluster.

    Exit 0 if all cases hold, 1 if one does not, 2 if one could not run.
    """
    suites = _read(find_files(paths or [Path()]))
    results: list[Result] = []
    try:
        kubernetes(version)
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.default_int_handler)
        with running(version) as runner:
            for suite in suites:
                with terminal.progress(f"Running {suite.path}"):
                    results += (latest := runner.run(suite))
                if output is ResultFormat.TEXT:
                    show.print_suite(latest)
    except SandboxError as error:
        raise Failure(str(error)) from None

    if output is ResultFormat.JSON:
        terminal.print_json(show.as_json(results))
    elif output is ResultFormat.JUNIT:
        print(show.as_junit(results))
    else:
        show.print_summary(results)
    verdicts = {result.verdict for result in results}
    raise typer.Exit(2 if "error" in verdicts else 1 if "failed" in verdicts else 0)


def _read(paths: list[Path]) -> list[Suite]:
    suites, mistakes = [], []
    for path in paths:
        try:
            suites.append(read_suite(path))
        except Mistakes as error:
            mistakes += error.lines
    for line in dict.fromkeys(mistakes):
        terminal.error(line)
    if mistakes:
        raise typer.Exit(2)
    for line in dict.fromkeys(
        f"{suite.policy_path}: {each}" for suite in suites for each in suite.policy_file.warnings
    ):
        terminal.warn(line)
    return suites

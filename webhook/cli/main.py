"""The `fieldguard` command, also installed as `kubectl-fieldguard`."""

import importlib
import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from webhook import __version__
from webhook.cli.failures import one_line_failures

COMMANDS = (
    "init",
    "check",
    "test",
    "status",
    "report",
    "scan",
    "owners",
    "preview",
    "override",
    "release",
    "backfill",
    "serve",
    "follow",
    "demo",
)
_EXIT_1_IS_A_RESULT = (("preview",), ("scan",), ("test",))
_GLOBAL_FLAGS = ("--kubeconfig", "--context", "--namespace", "-n")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"fieldguard {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Keeps fields with their managers, and gives children their parents' labels."""


def build_app(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name in names:
        app.command(name)(getattr(importlib.import_module(f"webhook.cli.{name}.command"), name))
    return app


def command_first(arguments: list[str]) -> list[str]:
    """kubectl takes its global flags before the command too."""
    position = 0
    while position < len(arguments) and arguments[position].partition("=")[0] in _GLOBAL_FLAGS:
        position += 1 if "=" in arguments[position] else 2
    return [*arguments[position : position + 1], *arguments[:position], *arguments[position + 1 :]]


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name may hold what the locale cannot spell.
    arguments = command_first(sys.argv[1:])
    # Only the command that runs is imported: the server does not carry the terminal's libraries in memory.
    asked = tuple(name for name in arguments[:1] if name in COMMANDS)
    name = "kubectl fieldguard" if Path(sys.argv[0]).name.startswith("kubectl-") else "fieldguard"
    with one_line_failures(exit_code=2 if asked in _EXIT_1_IS_A_RESULT else 1):
        build_app(asked or COMMANDS)(arguments, prog_name=name)


def complete() -> None:
    """kubectl runs this, as `kubectl_complete-fieldguard`, to complete `kubectl fieldguard ...`."""
    *before, word = sys.argv[1:] or [""]
    name = next((each for each in before if each in COMMANDS), None)
    choices = list(COMMANDS)
    if name is not None:
        command = getattr(typer.main.get_command(build_app((name,))), "commands")[name]  # noqa: B009
        choices = [flag for parameter in command.params for flag in parameter.opts if word[:1] == flag[:1] == "-"]
    matching = [choice for choice in choices if choice.startswith(word)]
    # The last line tells kubectl whether to offer file names instead: 4 for no.
    print(*matching, ":4" if matching else ":0", sep="\n")

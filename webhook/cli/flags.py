"""The flags that commands share, spelled as kubectl spells them."""

import re
from datetime import timedelta
from enum import StrEnum
from typing import Annotated, Any

import typer

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_PART = r"([0-9]{1,6}(?:\.[0-9]+)?)(ms|s|m|h|d|w)"


def parse_duration(text: str) -> timedelta:
    if text != "0" and not re.fullmatch(f"(?:{_PART}){{1,6}}", text):
        raise typer.BadParameter(f"{text!r} is not a duration, such as 90s, 1h30m or 7d")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))
    if seconds > 100 * 365 * _UNITS["d"]:
        raise typer.BadParameter(f"{text!r} is more than a hundred years")
    return timedelta(seconds=seconds)


def duration_option(*names: str, default: str | None = None, help: str) -> Any:
    """The default is text, so that --help shows it as it would be typed."""
    return typer.Option(default, *names, parser=parse_duration, metavar="DURATION", help=help)


KubeconfigFlag = Annotated[str | None, typer.Option(metavar="FILE", help="The kubeconfig file. Default: as kubectl.")]
Context = Annotated[str | None, typer.Option(metavar="NAME", help="The kubeconfig context.")]
Contexts = Annotated[
    list[str] | None, typer.Option("--context", metavar="NAME", help="The kubeconfig context. Can be repeated.")
]
AllContexts = Annotated[bool, typer.Option("--all-contexts", help="Every context of the kubeconfig.")]
NamespaceFlag = Annotated[
    str | None, typer.Option("--namespace", "-n", metavar="NAME", help="The namespace. Default: the context's.")
]
OnlyNamespace = Annotated[
    str | None, typer.Option("--namespace", "-n", metavar="NAME", help="Only this namespace. Default: all.")
]
AllNamespaces = Annotated[bool, typer.Option("--all-namespaces", "-A", help="Every namespace, and the cluster scope.")]
SelectorFlag = Annotated[str | None, typer.Option("--selector", "-l", metavar="LABELS", help="A label selector.")]
Apply = Annotated[bool, typer.Option("--apply", help="Make the changes. Without it, they are only shown.")]
PolicyFlag = Annotated[
    str | None, typer.Option("--policy", metavar="FILE", help="Use this policy in place of the installed one.")
]
Objects = Annotated[list[str], typer.Argument(metavar="TYPE/NAME", show_default=False)]
AnyObjects = Annotated[list[str] | None, typer.Argument(metavar="[TYPE[/NAME]]", help="Default: every type.")]


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


Output = Annotated[Format, typer.Option("--output", "-o", help="The output format.")]

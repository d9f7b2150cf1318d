"""Output. Text from a cluster is printed as text: no markup, and no control character reaches the terminal."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from webhook.admission.messages import plain

Span = str | tuple[str, str]
"""Text, or text and its style."""

NARROWEST = 40
UNLIMITED = 1_000_000

# A word with its quoted parts. A flag keeps its value beside it.
_SHELL_WORDS = re.compile(r"""(?:-\S+ (?!-))?(?:'[^']*'|"[^"]*"|[^\s'"])+""")

_out = Console(soft_wrap=True, highlight=False)
_err = Console(soft_wrap=True, highlight=False, stderr=True)
_subject: ContextVar[str] = ContextVar("subject", default="")


def _line(spans: Sequence[Span]) -> Text:
    line = Text()
    for span in spans:
        text, style = (span, "") if isinstance(span, str) else span
        line.append(plain(text, sys.maxsize - 1), style)
    return line


def shows_colour() -> bool:
    return _out.is_terminal and not _out.no_color


def say(*spans: Span) -> None:
    if _out.color_system is None:
        # Styling the lines of a large scan would take longer than the scan itself.
        print(_unstyled(spans), flush=True)
    else:
        _out.print(_line(spans))


def _unstyled(spans: Sequence[Span]) -> str:
    return plain("".join(span if isinstance(span, str) else span[0] for span in spans), sys.maxsize - 1)


def _write(line: Text) -> None:
    if _out.color_system is None:
        print(line.plain, flush=True)
    else:
        _out.print(line)


@cache
def width() -> int:
    """The terminal's, or `COLUMNS`. Output that is piped with neither has no limit."""
    return max(_out.width, NARROWEST) if sys.stdout.isatty() or os.environ.get("COLUMNS", "").isdigit() else UNLIMITED


def say_wrapped(*spans: Span, indent: int = 0, hang: int = 2, limit: int | None = None) -> None:
    """Breaks between words. Later lines are indented by `hang` more."""
    room = (limit or width()) - indent
    if _out.color_system is None and cell_len(whole := _unstyled(spans)) <= room:
        print(" " * indent + whole.rstrip(), flush=True)
        return
    text = _line(spans)
    lines = [text]
    if text.cell_len > room:
        first = text.wrap(_out, room)[0]
        rest = text[len(text) - len(text.plain[len(first) :].lstrip()) :]
        lines = [first, *(rest.wrap(_out, room - hang) if rest else ())]
    for number, line in enumerate(lines):
        line.rstrip()
        line.pad_left(indent + (hang if number else 0))
        _write(line)


def say_command(command: str, indent: int = 0) -> None:
    """Breaks with backslashes, so that it can still be pasted into a shell."""
    lines: list[str] = []
    for word in [command] if indent + cell_len(command) <= width() else _SHELL_WORDS.findall(command):
        if lines and cell_len(f"{lines[-1]} {word} \\") <= width():
            lines[-1] += f" {word}"
        else:
            lines.append(" " * (indent + (2 if lines else 0)) + word)
    for line in lines[:-1]:
        say((f"{line} \\", "cyan"))
    say((lines[-1], "cyan"))


def remark(*spans: Span) -> None:
    _err.print(_line(spans))


def warn(text: str) -> None:
    remark(("warning: ", "yellow"), _subject.get(), text)


def error(text: str) -> None:
    remark(("error: ", "red"), _subject.get(), text)


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Warnings and errors start with this name, such as a cluster's, unless it is empty."""
    before = _subject.set(subject and f"{subject}: ")
    try:
        yield
    finally:
        _subject.reset(before)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_table(headings: Sequence[str], rows: Sequence[Sequence[Span]]) -> None:
    """In kubectl's manner: nothing is wrapped or cut, so that lines can be searched."""
    lines = [[_line([(heading, "bold")]) for heading in headings], *([_line([cell]) for cell in row] for row in rows)]
    widths = [max(cell_len(line[column].plain) for line in lines) for column in range(len(headings))]
    for line in lines:
        for cell, width in zip(line[:-1], widths, strict=False):
            cell.pad_right(width - cell.cell_len + 2)
        _write(Text("").join(line))


def print_fitting_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """A table that is too wide becomes a paragraph for each row."""
    if sum(max(map(cell_len, column)) + 2 for column in zip(headings, *rows, strict=True)) - 2 <= width():
        print_table(headings, rows)
        return
    for name, *cells in rows:
        say_wrapped((name, "bold"))
        say_wrapped(
            ", ".join(f"{key.lower()}: {cell}" for key, cell in zip(headings[1:], cells, strict=True)), indent=2
        )


@contextmanager
def progress(text: str) -> Iterator[Callable[[str], None]]:
    """A spinner on standard error, if that is a terminal. Yields a function that changes its text."""
    if not _err.is_terminal:
        yield lambda _text: None
        return
    with _err.status(_line([text])) as status:
        yield lambda new: status.update(_line([_subject.get(), new]))


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"

"""One JSON object a line on standard output.

A thread writes the lines in batches. So a review waits for no write, and a reader that stalls holds up nothing.
"""

import logging
import os
import select
import sys
import threading
import time
import traceback
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import msgspec

FLUSH_SECONDS = 0.02
REPEAT_SECONDS = 30
MAX_UNWRITTEN_BYTES = 4 * 1024 * 1024
"""About 10,000 findings. Past this, new lines are dropped."""
LAST_LINES_SECONDS = 1

_encode = msgspec.json.Encoder().encode


class Log:
    def __init__(self, count_dropped: Callable[[int], None]) -> None:
        self._count_dropped = count_dropped
        self._said_at: dict[str, float] = {}
        self._lock = threading.Lock()
        self._lines: list[bytes] = []
        self._unwritten_bytes = 0
        self._dropped = 0
        """Since the log last said so."""
        self._has_lines = threading.Event()
        threading.Thread(target=self._write_forever, name="log", daemon=True).start()

    def write(self, level: str, message: str, **details: Any) -> None:
        line = _encode({"time": datetime.now(UTC), "level": level, "message": message, **details})
        with self._lock:
            if self._unwritten_bytes > MAX_UNWRITTEN_BYTES:
                self._dropped += 1
                self._count_dropped(1)
                return
            self._unwritten_bytes += len(line)
            self._lines.append(line)
            if len(self._lines) == 1:
                self._has_lines.set()

    def seldom(self, level: str, message: str, **details: Any) -> None:
        """For what repeats as long as a fault lasts."""
        now = time.monotonic()
        if now - self._said_at.get(message, -REPEAT_SECONDS) >= REPEAT_SECONDS:
            self._said_at[message] = now
            self.write(level, message, **details)

    def bug(self, message: str, error: BaseException) -> None:
        """Where it happened, but not the exception's text: that may quote a field's value."""
        frames = [f"{frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)[-12:]]
        self.write("error", message, error=type(error).__name__, frames=frames)

    def finish(self) -> None:
        """Give the last lines a moment to go out."""
        deadline = time.monotonic() + LAST_LINES_SECONDS
        while self._unwritten_bytes and time.monotonic() < deadline:
            time.sleep(FLUSH_SECONDS)

    def _write_forever(self) -> None:
        while self._has_lines.wait():
            time.sleep(FLUSH_SECONDS)
            with self._lock:
                self._has_lines.clear()
                lines, self._lines = self._lines, []
            self._count_dropped(_send(b"\n".join(map(_printable, lines)) + b"\n"))
            with self._lock:
                self._unwritten_bytes -= sum(map(len, lines))
                dropped, self._dropped = self._dropped, 0
            if dropped:
                self.write("warning", "log lines dropped", count=dropped)


class LibraryLog(logging.Handler):
    """Left alone, libraries write to standard error, which may block, and their text may quote a request."""

    def __init__(self, log: Log) -> None:
        super().__init__(logging.WARNING)
        self._log = log

    def emit(self, record: logging.LogRecord) -> None:
        self._log.seldom("warning", f"{record.name} complained", frames=[f"{record.pathname}:{record.lineno}"])


def _send(batch: bytes) -> int:
    """Returns the number of lines that were lost. It avoids `sys.stdout`'s buffer, whose lock Python takes to exit."""
    sent = 0
    while sent < len(batch) and sys.stdout is not None:
        try:
            sent += os.write(sys.stdout.fileno(), memoryview(batch)[sent:])
        except BlockingIOError:
            select.select([], [sys.stdout], [])
        except OSError:  # A closed log is no reason to stop admitting writes.
            break
    return batch.count(b"\n", sent)


def _printable(line: bytes) -> bytes:
    """JSON lets some control characters through raw, and a terminal obeys them."""
    if line.isascii() and b"\x7f" not in line:
        return line
    return "".join(char if char.isprintable() else _escaped(char) for char in line.decode()).encode()


def _escaped(char: str) -> str:
    units = char.encode("utf-16-be").hex()
    return "".join(f"\\u{units[start : start + 4]}" for start in range(0, len(units), 4))

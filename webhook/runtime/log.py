"""One JSON object a line on standard output.

A thread writes the lines in batches. So a review waits for no write, and a reader that stalls holds up nothing.
"""

import json
import logging
import os
import select
import sys
import threading
import time
import traceback
from collections.abc import Callable
from datetime import UTC, datetime
from queue import SimpleQueue
from typing import Any

import msgspec

FLUSH_SECONDS = 0.02
REPEAT_SECONDS = 30
MAX_UNWRITTEN_BYTES = 4 * 1024 * 1024
"""About 10,000 findings. Past this, new lines are dropped."""
LAST_LINES_SECONDS = 1


class Log:
    def __init__(self, count_dropped: Callable[[int], None]) -> None:
        self._count_dropped = count_dropped
        self._said_at: dict[str, float] = {}
        self._lines: SimpleQueue[str] = SimpleQueue()
        # The log's thread changes only `_written_bytes`, and nobody else does, so these need no lock.
        self._queued_bytes = self._written_bytes = self._dropped = 0
        threading.Thread(target=self._write_forever, name="log", daemon=True).start()

    def write(self, level: str, message: str, **details: Any) -> None:
        if self._queued_bytes - self._written_bytes > MAX_UNWRITTEN_BYTES:
            self._dropped += 1
            self._count_dropped(1)
        else:
            line = _line(level, message, **details)
            self._queued_bytes += len(line)
            self._lines.put(line)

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
        while self._written_bytes < self._queued_bytes and time.monotonic() < deadline:
            time.sleep(FLUSH_SECONDS)

    def _write_forever(self) -> None:
        reported = 0
        while first := self._lines.get():
            time.sleep(FLUSH_SECONDS)
            batch = first + "".join(self._lines.get() for _ in range(self._lines.qsize()))
            self._count_dropped(_send(batch.encode()))
            self._written_bytes += len(batch)
            if (dropped := self._dropped) > reported:
                notice = _line("warning", "log lines dropped", count=dropped - reported)
                self._written_bytes -= len(notice)
                self._lines.put(notice)
                reported = dropped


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


def _line(level: str, message: str, **details: Any) -> str:
    """In ASCII, as `json` writes it, so that no character can steer the terminal of whoever reads it."""
    record = {"time": datetime.now(UTC), "level": level, "message": message, **details}
    return json.dumps(msgspec.to_builtins(record), separators=(",", ":")) + "\n"

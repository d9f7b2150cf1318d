"""The time by the API server's clock, which is the one clock that replicas and command lines share."""

import time
from datetime import UTC
from datetime import datetime as DateTime
from email.utils import parsedate_to_datetime

RESOLUTION = 1.0
"""A Date header holds whole seconds, rounded down."""


class Clock:
    """Starts as the local clock, and is corrected only when a response's Date header proves it wrong.

    So a local clock that is right is left alone. A correction within the header's resolution never makes time run
    backwards: the clock stands still until it has caught up.
    """

    def __init__(self) -> None:
        # Added to the monotonic clock, so that a step of the local clock does not show.
        self._offset: float | None = None
        self._latest = 0.0
        self._header = ""
        self._stamp = 0.0

    def now(self) -> float:
        """Seconds since the epoch."""
        if self._offset is None:
            return time.time()
        self._latest = max(self._latest, time.monotonic() + self._offset)
        return self._latest

    def datetime(self) -> DateTime:
        return DateTime.fromtimestamp(self.now(), UTC)

    def observe(self, header: str | None, sent: float) -> None:
        """Learn from the Date header of a response that has just arrived. `sent`: the request's monotonic time."""
        if not header:
            return
        if header != self._header:
            try:
                date = parsedate_to_datetime(header)
            except (ValueError, OverflowError):
                return
            self._header, self._stamp = header, date.replace(tzinfo=date.tzinfo or UTC).timestamp()
        received = time.monotonic()
        offset = time.time() - received if self._offset is None else self._offset
        # The server read its clock at some moment between `sent` and `received`.
        least, most = self._stamp - received, self._stamp + RESOLUTION - sent
        if least - RESOLUTION <= offset <= most + RESOLUTION:
            self._offset = min(max(offset, least), most)
        else:
            self._offset, self._latest = least + RESOLUTION / 2, 0.0

"""Tells a child that keeps needing the same change, so that the follower does not fight over it."""

import time
from dataclasses import dataclass

ROUNDS = 5
PAUSE_SECONDS = 25 * 60
"""After that many rounds, there is one more each time that this has passed. It is a little less than a sweep."""
FORGOTTEN_SECONDS = 2 * 60 * 60
MAX_CHILDREN = 10_000


@dataclass(slots=True)
class _Tally:
    change: int
    count: int = 0
    last: float = 0
    is_reported: bool = False


class Rounds:
    def __init__(self) -> None:
        self._tallies: dict[int, _Tally] = {}

    def is_resting(self, child: int, change: int) -> bool:
        tally = self._tally(child, change)
        return tally.count >= ROUNDS and time.monotonic() - tally.last < PAUSE_SECONDS

    def is_news(self, child: int) -> bool:
        """True once for each rest."""
        tally = self._tallies[child]
        was_reported, tally.is_reported = tally.is_reported, True
        return not was_reported

    def count(self, child: int, change: int) -> None:
        count = self._tally(child, change).count + 1
        self._tallies.pop(child, None)
        self._tallies[child] = _Tally(change, count, time.monotonic())
        if len(self._tallies) > MAX_CHILDREN:
            del self._tallies[next(iter(self._tallies))]

    def clear(self) -> None:
        self._tallies.clear()

    def _tally(self, child: int, change: int) -> _Tally:
        """Another change starts a new count."""
        tally = self._tallies.get(child)
        is_current = tally and tally.change == change and time.monotonic() - tally.last < FORGOTTEN_SECONDS
        return tally if tally and is_current else _Tally(change)

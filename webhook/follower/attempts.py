"""Counts the tries at one change of one child, so that the follower neither fights over it nor asks for ever."""

from dataclasses import dataclass

from cachetools import TTLCache

MAX_UNDONE = 5
MAX_INEFFECTIVE = 12
"""With the queue's back-off, these take about three minutes."""
FORGOTTEN_SECONDS = 2 * 60 * 60
MAX_CHILDREN = 10_000


@dataclass(slots=True)
class Tally:
    change: int
    made: int = 0
    """How often the change was stored. If the child needs it again, something has undone it."""
    ineffective: int = 0
    """How often the patch was accepted and changed nothing. A refused patch is not counted, and is always retried."""


class Attempts:
    def __init__(self) -> None:
        self._tallies: TTLCache[str, Tally] = TTLCache(MAX_CHILDREN, FORGOTTEN_SECONDS)

    def at(self, uid: str, change: int) -> Tally:
        """Another change starts a new count."""
        known = self._tallies.get(uid)
        tally = self._tallies[uid] = known if known and known.change == change else Tally(change)
        return tally

    def allow_one_more(self) -> None:
        for tally in self._tallies.values():
            tally.made, tally.ineffective = min(tally.made, MAX_UNDONE - 1), min(tally.ineffective, MAX_INEFFECTIVE - 1)

    def clear(self) -> None:
        self._tallies.clear()

"""When each replica was there to record findings. `fieldguard report` works out its gaps from this.

It has a key of its own in the findings' ConfigMap, because a replica of release 0.1 keeps a key that it does not know,
but drops an unknown part of the findings themselves.
"""

from collections import deque
from enum import StrEnum

import msgspec

from webhook.state.objects import format_of

FORMAT = 1
KEY = "uptime.json"
MAX_PERIODS = 200
REFRESH_SECONDS = 60
"""A replica with nothing to store still says this often that it is there."""
STALL_SECONDS = 5
"""A replica that stood still for this long, as a starved one does, has let the API server's calls time out."""


class State(StrEnum):
    READY = "ready"
    PAUSED = "paused"
    NO_RULES = "no-rules"
    NOT_READY = "not-ready"
    UNANSWERED = "unanswered"
    """Some reviews got no verdict. Such a period lies beside the others."""


class Period(msgspec.Struct):
    replica: str
    state: State
    start: float
    end: float
    is_open: bool = False
    """The replica was still in this state when it last wrote. If it is gone now, its last findings went with it."""


class Uptime(msgspec.Struct):
    version: int = FORMAT
    periods: list[Period] = []
    since: float | None = None
    """When a replica was first ready with rules, or the time up to which periods have been forgotten."""
    has_unknown_past: bool = False
    """Findings were being recorded before `since`."""


def read_uptime(text: str | None) -> Uptime:
    """One that is missing, damaged or of a later format says nothing about the past."""
    try:
        if text and format_of(text) == FORMAT:
            return msgspec.json.decode(text, type=Uptime)
    except msgspec.DecodeError:
        pass
    return Uptime(has_unknown_past=True)


def with_periods(text: str | None, own: list[Period], window_start: float, is_new_store: bool) -> str:
    """Adds a replica's periods to the stored text, in place of their earlier versions."""
    if text and format_of(text) > FORMAT:
        return text
    uptime = Uptime() if is_new_store and not text else read_uptime(text)
    merged = {(each.replica, each.state, each.start): each for each in (*uptime.periods, *own)}
    periods = sorted(merged.values(), key=lambda each: each.end)
    if uptime.since is None:
        uptime.since = min((each.start for each in periods if each.state in (State.READY, State.PAUSED)), default=None)
    periods = [each for each in periods if each.end >= window_start - 3 * REFRESH_SECONDS]
    if forgotten := periods[:-MAX_PERIODS]:
        uptime.since, uptime.has_unknown_past = max(uptime.since or 0, forgotten[-1].end), True
    uptime.periods = periods[-MAX_PERIODS:]
    return msgspec.json.encode(uptime).decode()


class UptimeLog:
    """One replica's latest periods, from when it was first ready."""

    def __init__(self, replica: str) -> None:
        self.changes = 0
        """Counts the periods that began or ended, which are worth storing at once."""
        self._replica = replica
        self._states: deque[Period] = deque(maxlen=MAX_PERIODS)
        self._unanswered: deque[Period] = deque(maxlen=MAX_PERIODS)

    @property
    def periods(self) -> list[Period]:
        return [*self._states, *self._unanswered]

    def note_state(self, state: State, now: float) -> None:
        if self._states:
            last = self._states[-1]
            if now - last.end < STALL_SECONDS:
                last.end = max(last.end, now)
                if last.state is state:
                    return
            last.is_open = False
        elif state is State.NOT_READY:
            return
        self._states.append(Period(self._replica, state, now, now, is_open=True))
        self.changes += 1

    def note_unanswered(self, now: float) -> None:
        if not self._unanswered or now - self._unanswered[-1].end > REFRESH_SECONDS:
            self._unanswered.append(Period(self._replica, State.UNANSWERED, now, now))
        self._unanswered[-1].end = now
        self.changes += 1

    def close(self) -> None:
        if self._states:
            self._states[-1].is_open = False
            self.changes += 1

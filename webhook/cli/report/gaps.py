"""The times for which a report may lack findings. People decide to enforce on a report, so it must name them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum

from webhook import __version__
from webhook.cli.session import Session
from webhook.kube.client import ApiError
from webhook.state.findings_uptime import REFRESH_SECONDS, Period, State, Uptime
from webhook.state.heartbeats import GONE_AFTER_SECONDS
from webhook.state.objects import timestamp
from webhook.state.probe import send_probe
from webhook.state.replicas import ReplicaReport, read_running_replicas

STALE_SECONDS = 2.5 * REFRESH_SECONDS
"""A replica that has stored nothing for this long is gone, or cannot store."""


class Reason(StrEnum):
    OUTAGE = "outage"
    LOST = "lost"
    UNANSWERED = "unanswered"
    UNREACHABLE = "unreachable"
    PAUSED = "paused"
    NO_RULES = "no-rules"
    UNKNOWN = "unknown"


_EXPLANATIONS = {
    Reason.OUTAGE: "no replica is known to have been ready",
    Reason.LOST: "a replica ended, or stopped storing, and its last findings may be lost",
    Reason.UNANSWERED: "some writes got no answer, as a replica was overloaded or failed",
    Reason.UNREACHABLE: "the API server cannot reach the webhook now, and may not have since then",
    Reason.PAUSED: "fieldguard was paused, so protect rules only audited",
    Reason.NO_RULES: "there was no policy, or it had no rules",
    Reason.UNKNOWN: "outages in this time are not on record, as under releases before 0.2.0",
}


@dataclass(frozen=True, order=True)
class Gap:
    start: float
    end: float
    reason: Reason

    def __str__(self) -> str:
        return f"{timestamp(self.start)} to {timestamp(self.end)}: {_EXPLANATIONS[self.reason]}"

    def as_json(self) -> dict[str, object]:
        window = {"from": timestamp(self.start), "to": timestamp(self.end)}
        return {**window, "reason": self.reason, "detail": _EXPLANATIONS[self.reason]}


@dataclass(frozen=True)
class Present:
    """What the cluster shows at this moment. A part that the user may not look at is None."""

    replicas: Mapping[str, ReplicaReport] | None
    is_reachable: bool | None


async def read_present(session: Session, namespace: str) -> Present:
    client = session.client
    try:
        replicas = await read_running_replicas(client, namespace)
    except ApiError:
        replicas = None
    try:
        return Present(replicas, bool(await send_probe(client, namespace)))
    except ApiError:
        return Present(replicas, None)


def window_start(uptime: Uptime, start: float) -> float:
    """A new installation's window begins when it was first ready with rules."""
    return start if uptime.has_unknown_past or uptime.since is None else max(start, uptime.since)


def find_gaps(uptime: Uptime, present: Present, start: float, now: float, last_finding: float) -> list[Gap]:
    """Those between `start` and `now`, oldest first. Gaps that overlap and have the same reason become one."""
    gaps = list(_from_periods(uptime, present, start, now))
    recording = {period.replica for period in uptime.periods}
    if any(each.release != __version__ and name not in recording for name, each in (present.replicas or {}).items()):
        gaps.append(Gap(start, now, Reason.UNKNOWN))
    if present.is_reachable is False and not any(gap.reason is Reason.OUTAGE and gap.end >= now for gap in gaps):
        gaps.append(Gap(last_finding, now, Reason.UNREACHABLE))
    merged: dict[Reason, list[Gap]] = {}
    for gap in sorted(gap for gap in gaps if gap.end >= start):
        alike, first, last = merged.setdefault(gap.reason, []), max(gap.start, start), gap.end
        if alike and first <= alike[-1].end:
            earlier = alike.pop()
            first, last = earlier.start, max(earlier.end, last)
        alike.append(Gap(first, last, gap.reason))
    return sorted(gap for alike in merged.values() for gap in alike)


def _from_periods(uptime: Uptime, present: Present, start: float, now: float) -> Iterator[Gap]:
    covered_until = start
    if uptime.has_unknown_past and (known_from := uptime.since or now) > start:
        yield Gap(start, known_from, Reason.UNKNOWN)
        covered_until = known_from
    is_served_now = False
    for period in sorted(uptime.periods, key=lambda each: each.start):
        last_seen = _last_seen(period, present, now)
        if period.is_open and last_seen is None:
            # A replica that still runs is failing to store. Any other ended before its next write was due.
            still_runs = period.replica in (present.replicas or ())
            yield Gap(period.end, now if still_runs else min(now, period.end + REFRESH_SECONDS), Reason.LOST)
        if period.state is State.NOT_READY:
            continue
        if period.state is not State.READY and (last_seen or period.end > start):
            yield Gap(period.start, now if last_seen else period.end, Reason(period.state))
        if period.state is not State.UNANSWERED:
            if period.start > covered_until:
                yield Gap(covered_until, period.start, Reason.OUTAGE)
            covered_until = max(covered_until, last_seen or period.end)
            is_served_now |= last_seen is not None
    if not is_served_now and covered_until < now:
        yield Gap(covered_until, now, Reason.OUTAGE)


def _last_seen(period: Period, present: Present, now: float) -> float | None:
    """For a period that still goes on, the time of its replica's last sign of life."""
    if not period.is_open or now - period.end > STALE_SECONDS:
        return None
    if present.replicas is not None and period.replica in present.replicas:
        return max(period.end, present.replicas[period.replica].time.timestamp())
    return period.end if present.replicas is None or now - period.end < GONE_AFTER_SECONDS else None

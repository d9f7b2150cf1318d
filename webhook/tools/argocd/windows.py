"""Whether a project's sync windows let Argo CD sync an Application by itself.

This follows `SyncWindows.Matches` and `CanSync` in Argo CD 3.5.1, pkg/apis/application/v1alpha1/types.go.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from fnmatch import fnmatchcase
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import durationpy
from cronsim import CronSim, CronSimError

Window = dict[str, Any]

MAX_SCHEDULE_TEXT = 5000
"""The characters of all of an Application's schedules. More could hold up other reviews."""
_MAX_ALTERNATIVES = 100

# Both libraries take more than Go's do, such as `1d`, `L`, or 7 for Sunday. To Argo CD those are errors.
_DURATION = re.compile(r"[+-]?(0|([0-9.]+(ns|us|µs|μs|ms|s|m|h))+)")
_LONGEST = timedelta(microseconds=2**63 // 1000)
_CRON_ITEM = re.compile(r"(\*|([0-9]+|[A-Za-z]{3})(-([0-9]+|[A-Za-z]{3}))?)(/[0-9]+)?")
_BRACES = re.compile(r"\{([^{}]*)\}")


def matching(windows: Sequence[Window], name: str, destination: dict[str, str]) -> list[Window]:
    """Those for the Application of this name. They go by its destination, and not by each object's namespace."""
    subjects = {
        "applications": [name],
        "clusters": [text for key in ("name", "server") if (text := destination.get(key))],
        "namespaces": [destination.get("namespace") or ""],
    }

    def matches(window: Window) -> bool:
        results = [_any_fits(window[key], texts) for key, texts in subjects.items() if window.get(key)]
        return any(results) and (all(results) or not window.get("andOperator"))

    return list(filter(matches, windows))


def _any_fits(patterns: Sequence[str], texts: Sequence[str]) -> bool:
    globs = (glob for pattern in patterns for glob in islice(_alternatives(pattern), _MAX_ALTERNATIVES))
    return any(fnmatchcase(text, glob) for glob in globs for text in texts)


def _alternatives(pattern: str) -> Iterator[str]:
    """Argo CD's globs also have `{a,b}`."""
    waiting = [pattern]
    while waiting:
        glob = waiting.pop()
        if braces := _BRACES.search(glob):
            waiting += [glob[: braces.start()] + each + glob[braces.end() :] for each in braces[1].split(",")]
        else:
            yield glob


def why_no_sync(windows: Sequence[Window], now: datetime) -> str | None:
    """For the windows that match. None if Argo CD may sync now."""
    try:
        active = {window.get("kind") for window in windows if _is_active(window, now)}
    except (ValueError, CronSimError):
        return "a sync window that Argo CD cannot read"
    if "deny" in active:
        return "a sync window"
    is_closed = "allow" not in active and any(window.get("kind") == "allow" for window in windows)
    return "its sync windows, none of which is open" if is_closed else None


def _is_active(window: Window, now: datetime) -> bool:
    """Argo CD shifts the clock by the zone's present offset, also for a window that opened under another."""
    shifted = now.astimezone(_zone(window.get("timeZone") or "") or UTC).replace(tzinfo=UTC)
    start = _next_start(window.get("schedule") or "", shifted - _duration(window.get("duration") or ""))
    return start is None or start < shifted  # To Argo CD, a date that never comes is long past.


def _zone(name: str) -> tzinfo | None:
    try:
        return UTC if name in ("", "Local") else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None


def _duration(text: str) -> timedelta:
    if not _DURATION.fullmatch(text) or abs(duration := durationpy.from_str(text)) > _LONGEST:
        raise ValueError(text)
    return duration


def _next_start(schedule: str, after: datetime) -> datetime | None:
    if schedule.startswith(("TZ=", "CRON_TZ=")):
        prefix, _, schedule = schedule.partition(" ")
        if (zone := _zone(prefix.partition("=")[2])) is None:
            raise ValueError(prefix)
        after = after.astimezone(zone)
    minute, hour, day, month, weekday = map(_items, schedule.replace("?", "*").split())
    if any(int(number) > 6 for item in weekday for number in re.findall("[0-9]+", item.partition("/")[0])):
        raise ValueError(weekday)
    times, days = f"{','.join(minute)} {','.join(hour)}", _days(day, 1, 31)
    months, weekdays = ",".join(month), _days(weekday, 0, 6)
    try:
        return next(CronSim(f"{times} {days} {months} {weekdays}", after), None)
    except CronSimError:
        # If each half is fine alone, then the date does not exist, such as 30 February.
        CronSim(f"{times} {days} * {weekdays}", after)
        CronSim(f"* * * {months} *", after)
        return None


def _items(field: str) -> list[str]:
    items = [item for item in field.split(",") if item]
    if not all(map(_CRON_ITEM.fullmatch, items)):
        raise ValueError(field)
    return items


def _days(items: list[str], first: int, last: int) -> str:
    """A day must fit both fields only if one is a plain star. To cronsim `*/2` is one too, so it is spelled out."""
    if "*" in items or "*/1" in items:
        return "*"
    ranges = (item.replace("*", f"{first}-{last}") for item in items)
    return ",".join(item if "-" in item else item.replace("/", f"-{last}/") for item in ranges)

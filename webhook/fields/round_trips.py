"""What a typed Go client does to a custom resource that it reads and writes back, without meaning to change it.

It drops or adds `false`, `0`, `""` and empty blocks, and respells `10m` as `10m0s` and `1000m` as `1`.
"""

import re
from fractions import Fraction
from typing import Any

from webhook.fields.values import ABSENT, same

_NUMBER = r"[0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20}"
_NANOSECONDS = {"ns": 1, "us": 10**3, "µs": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9, "h": 3600 * 10**9}
_DURATION_PART = re.compile(rf"({_NUMBER})(ns|us|µs|ms|s|m|h)")
_DURATION_BY_GO = re.compile(r"(?:(?:[0-9]+h)?[0-9]+m)?[0-9.]+s|[0-9.]+[nµm]s")
_SUFFIXES = {suffix: Fraction(1000) ** power for power, suffix in enumerate([*"num", "", *"kMGTPE"], -3)} | {
    f"{prefix}i": Fraction(1024) ** power for power, prefix in enumerate("KMGTPE", 1)
}
_QUANTITY = re.compile(rf"({_NUMBER})([numkMGTPE]|[KMGTPE]i|)")
# Go never writes a quantity with a point, so a change of the version 1.1 to 1.10 is not taken for a respelling.
_QUANTITY_BY_GO = re.compile(r"0|[1-9][0-9]*[A-Za-z]*")


def is_zero(value: Any) -> bool:
    return all(map(is_zero, value.values())) if isinstance(value, dict) else value is ABSENT or not value


def is_round_trip(before: Any, after: Any) -> bool:
    if isinstance(before, dict) and isinstance(after, dict):
        return all(
            is_round_trip(before.get(key, ABSENT), after.get(key, ABSENT))
            for key in before.keys() | after.keys()
            if before.get(key, ABSENT) is not after.get(key, ABSENT)
        )
    if isinstance(before, list) and isinstance(after, list):
        return len(before) == len(after) and all(map(is_round_trip, before, after))
    if before is ABSENT or after is ABSENT or before is None or after is None:
        return is_zero(before) and is_zero(after)
    return same(before, after) or is_respelling(before, after)


def is_respelling(before: Any, after: Any) -> bool:
    """`after` is how Go writes the duration or the quantity `before`."""
    if not isinstance(after, str) or type(before) not in (str, int, float):
        return False
    readers = ((_DURATION_BY_GO, _duration), (_QUANTITY_BY_GO, _quantity))
    return any(form.fullmatch(after) and read(after) == read(str(before)) is not None for form, read in readers)


def _duration(text: str) -> Fraction | None:
    if len(text) > 100 or not text or (text != "0" and _DURATION_PART.sub("", text)):
        return None
    return sum((Fraction(number) * _NANOSECONDS[unit] for number, unit in _DURATION_PART.findall(text)), Fraction())


def _quantity(text: str) -> Fraction | None:
    found = _QUANTITY.fullmatch(text)
    return Fraction(found[1]) * _SUFFIXES[found[2]] if found else None

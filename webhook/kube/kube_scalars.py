"""What a YAML scalar means to kubectl, as a value and as a key."""

import base64
import json
import math
import re
import struct
from contextlib import suppress
from typing import Any

import yaml

_TAG = "tag:yaml.org,2002:"
_WORDS: dict[str, bool | None] = {
    spelling: value
    for value, words in ((True, "y yes true on"), (False, "n no false off"), (None, "~ null "))
    for word in words.split(" ")
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(?:0[bB][01]+|0[oO][0-7]+|0[xX][0-9a-fA-F]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,20})")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_TYPES = {"bool": (bool,), "int": (int,), "float": (int, float), "null": (type(None),)}


def as_sent(number: int | float) -> int | float:
    """kubectl holds a number as an int64 if it can, and else as a float. It writes 1.0 as 1."""
    if isinstance(number, float) and number.is_integer() and abs(number) < 2**53:
        return int(number)
    return number if -(2**63) <= number < 2**63 else float(number)


def refusal(event: Any, problem: str) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


def scalar_value(event: Any) -> Any:
    if event.tag is None:
        return _plain(event.value) if event.implicit[0] else event.value
    name = event.tag.removeprefix(_TAG)
    if name == "binary":
        with suppress(ValueError):
            return base64.b64decode(event.value.replace("\n", ""), validate=True).decode(errors="replace")
    elif name not in _TYPES:
        return event.value
    elif type(value := _plain(event.value)) in _TYPES[name]:
        return value
    raise refusal(event, f"the value is no !!{name}")


def _plain(text: str) -> Any:
    """A date and `1:30` are text, `y` is true, `1e3` is a number, and so is `09`. `1e999` is too large to be one."""
    if text in _WORDS:
        return _WORDS[text]
    if _NOT_FINITE.fullmatch(text):
        return float(text.replace(".", ""))
    if text[0] not in "+-.0123456789" or (text[0] == "." and re.search(r"(?<![0-9])_|_(?![0-9])", text)):
        return text
    digits = text.replace("_", "")
    digits = re.sub(r"\A0b([-+])(?=[01]+\Z)", r"\g<1>0b", digits)  # Go takes a sign there too.
    if integer := _INTEGER.fullmatch(digits):
        number = int(digits, 8 if integer["octal"] else 0)
        if -(2**63) <= number < (2**63 if digits[0] == "+" else 2**64):
            return number
    return float(digits) if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)) else text


def key_text(event: Any, key: Any) -> str:
    if isinstance(key, str):
        return key
    if isinstance(key, int):
        return json.dumps(key)
    if not isinstance(key, float) or not abs(key) < 3.4e38:
        raise refusal(event, "a key must be text: put quotes around it")
    # kubectl spells it with the fewest digits that tell one 32-bit float from the next.
    packed = struct.pack("f", key)
    single = struct.unpack("f", packed)[0]
    digits = next(count for count in range(1, 10) if struct.pack("f", float(f"{single:.{count}g}")) == packed)
    shortest = f"{single:.{digits}g}"
    return f"{float(shortest):.{max(digits, 6)}g}"

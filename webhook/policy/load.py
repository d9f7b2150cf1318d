"""From text to a policy, or to every problem in it."""

import difflib
import hashlib
import re
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from webhook.policy.model import Document
from webhook.policy.problems import Location, PolicyError, Problem
from webhook.policy.rules import Policy
from webhook.policy.sections import Section
from webhook.policy.source import Source, read_sources

S = TypeVar("S", bound=Section)

POLICY_KEY = "policy.yaml"
MAX_PROBLEMS = 2000
"""Aliases can repeat one mistake 200,000 times, and explaining each would take seconds and hundreds of MiB."""
# A failed export leaves an empty file, which must not switch every rule off.
EMPTY = Problem(1, "", "the policy is empty: for no rules, write `protect: []`")

_EXPECTED = {
    "string_type": "expected text here",
    "bool_parsing": "expected true or false",
    "bool_type": "expected true or false",
    "dict_type": "expected keys and values here",
    "model_type": "expected keys and values here",
    "missing": "this key is required",
}


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def policy_text(config_map: Mapping[str, Any] | None) -> str:
    """The policy that a ConfigMap holds. No ConfigMap, or an empty one, means no rules."""
    data = (config_map or {}).get("data") or {}
    binary = (config_map or {}).get("binaryData") or {}
    if isinstance(data, dict) and POLICY_KEY in data:
        text = data[POLICY_KEY]
        if not text:
            raise PolicyError(EMPTY)
        if isinstance(text, str):
            return text
        raise PolicyError(Problem(None, f"data.{POLICY_KEY}", f"must be text: write `{POLICY_KEY}: |`"))
    if isinstance(binary, dict) and POLICY_KEY in binary:
        raise PolicyError(Problem(None, f"binaryData.{POLICY_KEY}", "this is not UTF-8 text: save the file as UTF-8"))
    if data or binary:
        raise PolicyError(Problem(None, "data", f"has no key {POLICY_KEY!r}: use --from-file={POLICY_KEY}=FILE"))
    return ""


def load_policy(text: str) -> Policy:
    """The empty text stands for having no ConfigMap."""
    sources = read_sources(text) if text else [Source({})]
    if not sources:
        raise PolicyError(EMPTY)
    if len(sources) > 1:
        raise PolicyError(sources[1].problem((), "a second document starts here: put all rules in one"))
    source = sources[0]
    document = validate(source, Document)
    _require_unique_names(document, source)
    return Policy(document, source, text, digest_of(text))


def validate(source: Source, root: type[S]) -> S:
    """Each problem has its line and the nearest valid word."""
    try:
        return root.model_validate(source.value, context={"problems_left": MAX_PROBLEMS})
    except ValidationError as error:
        details = error.errors(include_url=False)
        problems = [_explain(source, root, detail) for detail in details[:MAX_PROBLEMS]]
        more = [Problem(None, "", "there are more problems than these")] if len(details) > MAX_PROBLEMS else []
        raise PolicyError(*sorted(problems, key=lambda problem: problem.line or 0), *more) from None


def _require_unique_names(document: Document, source: Source) -> None:
    for section, rules in (("protect", document.protect), ("inherit", document.inherit), ("observe", document.observe)):
        seen: set[str] = set()
        for index, rule in enumerate(rules):
            if rule.name in seen:
                raise PolicyError(source.problem((section, index, "name"), f"two rules are named {rule.name!r}"))
            seen.add(rule.name)


def _explain(source: Source, root: type[Section], detail: Mapping[str, Any]) -> Problem:
    location: Location = tuple(part for part in detail["loc"] if part != "[key]")
    kind = detail["type"]
    if kind == "extra_forbidden":
        message = "unknown key" + suggest(str(location[-1]), _keys_beside(root, location))
    elif kind == "literal_error":
        choices = re.findall(r"'([^']+)'", detail["ctx"]["expected"])
        given = detail["input"] if isinstance(detail["input"], str) else "this"
        message = f"{given!r} is not allowed" + suggest(given, choices)
    elif kind == "value_error":
        message = str(detail["ctx"]["error"])
    elif kind == "string_type" and isinstance(detail["input"], dict):
        message = "expected text here: put quotes around a value with a colon"
    else:
        message = _EXPECTED.get(kind, detail["msg"])
    return source.problem(location, message)


def suggest(word: str, choices: list[str]) -> str:
    lowered = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower()[:100], lowered, n=1)
    return f"; did you mean {lowered[close[0]]!r}?" if close else f"; use one of {', '.join(choices)}"


def _keys_beside(section: type[Section], location: Location) -> list[str]:
    for part in location[:-1]:
        for field in section.model_fields.values():
            if field.alias == part:
                section = _section_in(field.annotation) or section
    return [field.alias or name for name, field in section.model_fields.items()]


def _section_in(annotation: Any) -> type[Section] | None:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(_section_in, getattr(annotation, "__args__", ()))), None)

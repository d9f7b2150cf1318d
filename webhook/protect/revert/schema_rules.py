"""When a revert could break a rule in a CRD's schema, such as `self.quorum <= self.replicas`.

The stored object met the rule, and the client means its own to. Only a mix of the two is in doubt.
"""

import re
from collections.abc import Sequence
from typing import Any

from webhook.admission.lookups import Failed, Lookups
from webhook.admission.review import Review
from webhook.admission.target import definition_of
from webhook.fields.paths import Path, is_item, render
from webhook.fields.values import ABSENT
from webhook.protect.revert.values import Mix

_READS = re.compile(r"\b(?:self|oldSelf)\b((?:\s*\.\??\s*\w+\b(?!\s*\())*)")
"""The fields that a rule reads, as far as it names them. A name before a bracket is a function."""
_ESCAPES = {"__dot__": ".", "__dash__": "-", "__slash__": "/", "__underscores__": "__"}
_CHOICES = ("allOf", "anyOf", "oneOf", "not")


def doubt_about(review: Review, mixes: Sequence[Mix]) -> Lookups[str | None]:
    """Why the result may be refused, or None. Metadata has no such rules."""
    mixes = [each for each in map(_beside_metadata, mixes) if each.result not in (each.old, each.new)]
    if not mixes:
        return None
    answer = yield definition_of(review)
    if isinstance(answer, Failed):
        return f"its CRD may have a rule across fields, and {answer.reason}"
    versions = answer.value["spec"]["versions"] if answer else []
    schemas = [each["schema"]["openAPIV3Schema"] for each in versions if each["name"] == review.version]
    for mix in mixes if schemas else ():
        if _may_break(_schema_at(schemas[0], mix.path), mix):
            return f"its CRD has a rule across the fields of {render(mix.path)}, which would be half changed"
    return None


def _beside_metadata(mix: Mix) -> Mix:
    if mix.path:
        return mix._replace(result=mix.old) if mix.path[0] == "f:metadata" else mix
    old, new, result = (side | {"metadata": None} for side in (mix.old, mix.new, mix.result))
    return mix._replace(old=old, new=new, result=result)


def _schema_at(schema: Any, path: Path) -> dict[str, Any]:
    for step in path:
        named = schema.get("properties", {}).get(step[2:]) or schema.get("additionalProperties")
        schema = schema.get("items") if is_item(step) else named
        if not isinstance(schema, dict):
            return {}
    return dict(schema)


def _may_break(schema: dict[str, Any], mix: Mix) -> bool:
    least = schema.get("minItems", schema.get("minProperties", 0))
    most = schema.get("maxItems", schema.get("maxProperties", len(mix.result)))
    return (
        not least <= len(mix.result) <= most
        or any(name not in mix.result for name in schema.get("required", ()))
        or any(choice in schema for choice in _CHOICES)
        or any(_reads_both_sides(each["rule"], mix) for each in schema.get("x-kubernetes-validations", ()))
    )


def _reads_both_sides(rule: str, mix: Mix) -> bool:
    paths = [[_unescaped(name) for name in re.findall(r"\w+", names)] for names in _READS.findall(rule)]
    old, new, result = ([_value_at(side, path) for path in paths] for side in (mix.old, mix.new, mix.result))
    return result not in (old, new)


def _unescaped(name: str) -> str:
    """CEL spells `a-b` as `a__dash__b`, and a keyword such as `namespace` as `__namespace__`."""
    return re.sub(r"__([a-z]+)__", lambda word: _ESCAPES.get(word[0], word[1]), name)


def _value_at(value: Any, path: list[str]) -> Any:
    for name in path:
        value = value.get(name, ABSENT) if isinstance(value, dict) else value
    return value

"""Reads an object by the field paths that the tables use. Nothing here uses the product's code."""

import copy
import json
import re

from tests.scenarios.scenario import ABSENT

_STEP = re.compile(r'\.([\w-]+)|\[("[^"]*")\]|\[=("[^"]*")\]|\[(\w+=[^\]]+)\]')


def steps_of(path):
    """As FieldsV1 spells them."""
    assert not _STEP.sub("", path), f"not a field path: {path}"
    for name, quoted, member, keys in _STEP.findall(path):
        if keys:
            pairs = sorted(pair.split("=") for pair in keys.split(","))
            yield "k:{" + ",".join(f'"{key}":{value}' for key, value in pairs) + "}"
        else:
            yield f"v:{member}" if member else f"f:{name or json.loads(quoted)}"


def owners_of(obj, path):
    def owns(node):
        for step in steps_of(path):
            if (node := node.get(step)) is None:
                return False
        return not node or "." in node

    return sorted(
        each["manager"] for each in obj["metadata"].get("managedFields", []) if owns(each.get("fieldsV1", {}))
    )


def values_of(obj):
    return obj | {"metadata": {key: value for key, value in obj["metadata"].items() if key != "managedFields"}}


def _key_in(node, step):
    if step.startswith("f:"):
        return step[2:]
    [index] = [index for index, item in enumerate(node) if json.loads(step[2:]).items() <= item.items()]
    return index


def with_values(obj, values):
    obj = copy.deepcopy(obj)
    for path, value in values.items():
        *parents, last = steps_of(path)
        node = obj
        for step in parents:
            node = node.setdefault(step[2:], {}) if isinstance(node, dict) else node[_key_in(node, step)]
        if value == ABSENT:
            del node[_key_in(node, last)]
        else:
            node[_key_in(node, last)] = value
    return obj

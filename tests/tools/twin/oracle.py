"""What became of an edit, from the object's values alone. It reads no managedFields, and imports nothing of ours."""

STOPPED = ("undone", "undone at a deploy", "tripped")
"""The fates that deserve a denial or a warning. The others are "lasted" and "changed nothing"."""

IDENTIFIERS = ("mountPath", "containerPort", "port", "name")


def leaves(obj):
    metadata = {key: obj["metadata"].get(key) or None for key in ("labels", "annotations")}
    body = {key: value for key, value in obj.items() if key != "status"}
    return dict(_leaves((), body | {"metadata": metadata}))


def _leaves(path, node):
    if isinstance(node, dict) and node:
        for key, value in node.items():
            yield from _leaves((*path, key), value)
    elif isinstance(node, list) and node:
        # An item is found by what it is, as a tool may put it back in another place.
        seen = []
        for item in node:
            name = _identity(item) if isinstance(item, dict) else item
            seen.append(name)
            yield from _leaves((*path, (name, seen.count(name))), item)
    elif node is not None:
        yield path, node


def _identity(item):
    """One port number may be there twice, for TCP and for UDP."""
    return next((item[key] for key in IDENTIFIERS if key in item), ""), item.get("protocol")


def effect(before, after):
    """Each value that differs, with what it became. None is a removal."""
    old, new = leaves(before), leaves(after)
    changed = {path: new.get(path) for path in old.keys() | new.keys() if old.get(path) != new.get(path)}
    # A block that becomes empty, or stops being so, only echoes a change beneath it.
    return {path: value for path, value in changed.items() if not any(_is_beneath(other, path) for other in changed)}


def effect_of(case, before, reply):
    """From the reply, as the tool may undo the edit before it can be read back. A scale's reply is not the object."""
    return effect(before, case.edit.applied_to(before) if case.command == "scale" else reply)


def _is_beneath(path, parent):
    return len(path) > len(parent) and path[: len(parent)] == parent


def holds(changes, obj):
    now = leaves(obj)
    return all(now.get(path) == value for path, value in changes.items())

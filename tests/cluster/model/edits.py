"""The bodies of random writes."""

import copy

RESPELLINGS = {"10m": "10m0s", "1h": "1h0m0s", "1000m": "1"}
"""What Go's types make of a duration or a quantity."""


def edited(rng, shape, current, changes):
    obj = copy.deepcopy(current)
    for slot in rng.sample(shape.slots, changes):
        if rng.random() < 0.65:
            slot.put(obj, rng.choice(slot.values))
        else:
            shallowest = 2 if slot.parts[0] == "metadata" else min(shape.shallowest_removal, len(slot.parts))
            slot.remove(obj, rng.randint(shallowest, len(slot.parts)))
    return obj


def merge_patch(before, after):
    patch = dict.fromkeys(sorted(before.keys() - after.keys()))
    for key, value in after.items():
        if isinstance(value, dict) and isinstance(before.get(key), dict):
            if nested := merge_patch(before[key], value):
                patch[key] = nested
        elif key not in before or value != before[key]:
            patch[key] = value
    return patch


def undoing(patch):
    return {key: undoing(value) if isinstance(value, dict) else None for key, value in patch.items()}


def round_trip(obj):
    """What an operator sends when it reads the object into its Go types, adds its finalizer and writes it back."""

    def typed(value):
        if isinstance(value, dict):
            return {key: typed(child) for key, child in value.items() if child or isinstance(child, dict)}
        if isinstance(value, list):
            return [typed(item) for item in value]
        return RESPELLINGS.get(value, value)

    finalizers = list(dict.fromkeys([*obj["metadata"].get("finalizers", []), "example.com/typed"]))
    return obj | {"metadata": obj["metadata"] | {"finalizers": finalizers}, "spec": typed(obj.get("spec", {}))}


def _replacing(entries):
    return [{"op": "add", "path": "/metadata/managedFields", "value": entries or [{}]}]


def migration(current, version):
    """As `flux migrate` does, it moves the entries to another version."""
    return _replacing([entry | {"apiVersion": version} for entry in current["metadata"].get("managedFields", [])])


def of_ownership(rng, current):
    entries = copy.deepcopy(current["metadata"].get("managedFields", []))
    how = rng.choice(["wipe", "drop an entry", "drop a path"])
    if how == "wipe" or not entries:
        entries = []
    elif how == "drop an entry":
        entries.pop(rng.randrange(len(entries)))
    else:
        node = rng.choice(entries)["fieldsV1"]
        while node:
            step = rng.choice(sorted(node))
            if len(node) > 1 and (not node[step] or rng.random() < 0.3):
                del node[step]
                break
            node = node[step]
    return _replacing(entries)

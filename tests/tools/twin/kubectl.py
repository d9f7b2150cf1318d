"""An edit as the request that kubectl would send: its manager's name, its patch type and its User-Agent."""

import jsonpatch

from tests.tools.rig.objects import url_of

PERSON = "alice"
AGENT = "kubectl/v1.34.3 (linux/amd64) kubernetes/df11db1"
_MERGE_KEYS = {
    "containers": ["name"],
    "initContainers": ["name"],
    "env": ["name"],
    "volumes": ["name"],
    "imagePullSecrets": ["name"],
    "volumeMounts": ["mountPath"],
    "ports": ["containerPort", "port"],
}


def commands_for(edit):
    if edit.kind == "scale":
        return ["scale"]
    commands = ["edit", "patch --type=json", "patch --type=merge"]
    if edit.path[0] == "metadata" and len(edit.path) == 3:
        commands.append("label" if edit.path[1] == "labels" else "annotate")
    if {"image", "env", "requests", "limits"} & set(edit.path):
        commands.append("set")
    return commands


def send(api, command, edit, live, dry_run=False):
    options = {"user": PERSON, "agent": AGENT, "dryRun": "All" if dry_run else None}
    if command == "scale":  # It names no manager.
        return api.call("PATCH", f"{url_of(live)}/scale", {"spec": {"replicas": edit.value}}, patch="merge", **options)
    edited = edit.applied_to(live)
    if command == "patch --type=json":
        kind, body = "json", jsonpatch.make_patch(live, edited).patch
    elif command in ("edit", "set") and not _is_custom(live):
        # The ports of these two are replaced whole.
        merge_keys = {} if live["kind"] in ("EndpointSlice", "NetworkPolicy") else _MERGE_KEYS
        kind, body = "strategic", _difference(live, edited, merge_keys)
    else:
        kind, body = "merge", _difference(live, edited, {})
    manager = f"kubectl-{command.split()[0]}"
    # Strict validation refuses an addition that this kind does not have.
    return api.call("PATCH", url_of(live), body, patch=kind, fieldManager=manager, fieldValidation="Strict", **options)


def _is_custom(obj):
    """A custom resource takes no strategic patch."""
    group = obj["apiVersion"].rpartition("/")[0]
    return "." in group and not group.endswith(".k8s.io")


def _difference(old, new, merge_keys):
    patch = dict.fromkeys(old.keys() - new.keys())
    for name, value in new.items():
        before = old.get(name)
        if value == before:
            continue
        if isinstance(value, dict) and isinstance(before, dict):
            patch[name] = _difference(before, value, merge_keys)
        elif before and (key := _merge_key(merge_keys.get(name, []), before + value if name in merge_keys else [])):
            patch[name] = _list_difference(before, value, key, merge_keys)
            patch[f"$setElementOrder/{name}"] = [{key: item[key]} for item in value]
        else:
            patch[name] = value
    return patch


def _merge_key(keys, items):
    return next((key for key in keys if all(key in item for item in items)), None)


def _list_difference(old, new, key, merge_keys):
    before, after = ({item[key]: item for item in items} for items in (old, new))
    changed = [
        {key: name} | _difference(before.get(name, {}), item, merge_keys)
        for name, item in after.items()
        if item != before.get(name)
    ]
    return changed + [{key: name, "$patch": "delete"} for name in before if name not in after]

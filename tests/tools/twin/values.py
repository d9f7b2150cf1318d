"""What a person might set a field to, or add beside it. The API server weeds out what is not valid."""

import re

_OTHER = {
    "imagePullPolicy": ["Always"],
    "terminationMessagePolicy": ["FallbackToLogsOnError"],
    "dnsPolicy": ["Default"],
    "restartPolicy": ["OnFailure"],
    "protocol": ["UDP"],
    "scheme": ["HTTPS"],
    "effect": ["NoExecute"],
    "operator": ["Equal"],
    "fieldPath": ["metadata.namespace"],
    "type": ["NodePort", "OnDelete"],
    "sessionAffinity": ["ClientIP"],
    "internalTrafficPolicy": ["Local"],
    "ipFamilyPolicy": ["PreferDualStack"],
    "whenDeleted": ["Delete"],
    "whenScaled": ["Delete"],
    "pathType": ["Exact"],
    "concurrencyPolicy": ["Replace"],
    "schedule": ["30 4 * * *"],
    "verbs": ["patch"],
    "drop": ["NET_RAW"],
}

_CONTAINER = {"workingDir": "/srv", "command": ["sleep"], "env": [{"name": "DEBUG", "value": "1"}]}
_FIELDS = {
    "metadata": {"labels": {"extra": "yes"}, "annotations": {"example.com/extra": "yes"}},
    "spec": {
        "paused": True,
        "priorityClassName": "urgent",
        "nodeSelector": {"disk": "fast"},
        "startingDeadlineSeconds": 60,
        "activeDeadlineSeconds": 600,
        "trafficDistribution": "PreferClose",
        "defaultBackend": {"service": {"name": "fallback", "port": {"number": 80}}},
        "owner": "alice",
    },
    "containers": _CONTAINER,
    "initContainers": _CONTAINER,
    "securityContext": {"runAsGroup": 2000},
    "resources": {"limits": {"memory": "1Gi"}},
    "requests": {"ephemeral-storage": "1Gi"},
    "limits": {"ephemeral-storage": "2Gi"},
    "capabilities": {"add": ["NET_BIND_SERVICE"]},
    "httpGet": {"host": "localhost"},
    "secretKeyRef": {"optional": True},
    "configMap": {"optional": True},
    "emptyDir": {"medium": "Memory"},
    "volumeMounts": {"subPath": "part"},
    "ports": {"appProtocol": "http", "hostPort": 8000},
    "rules": {"resourceNames": ["extra"]},
    "backends": {"zone": "south"},
}
_MAPS = {"labels", "annotations", "nodeSelector", "selector", "matchLabels", "data", "binaryData"}
_MAPS |= {"settings", "overrides", "placement", "values", "log"}

_ITEMS = {
    "containers": [{"name": "sidecar", "image": "example.com/proxy:1.0"}],
    "initContainers": [{"name": "wait", "image": "example.com/wait:1.0"}],
    "env": [{"name": "DEBUG", "value": "1"}],
    "envFrom": [{"configMapRef": {"name": "extra"}}],
    "ports": [{"name": "debug", "containerPort": 6060}, {"name": "debug", "port": 6060}],
    "volumes": [{"name": "extra", "emptyDir": {}}],
    "volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
    "tolerations": [{"key": "gpu", "operator": "Exists"}],
    "imagePullSecrets": [{"name": "mirror"}],
    "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}, {"host": "extra.example.com"}],
    "tls": [{"hosts": ["extra.example.com"]}],
    "backends": [{"name": "extra", "weight": 5}],
    "verbs": ["delete"],
}


def others(key, value, is_base64):
    """Other values for a field: one that is set, and the empty one of its type."""
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int):
        return [value + 1, 0] if value else [3]
    if is_base64:
        changed = ["b3RoZXI="]
    elif amount := re.fullmatch(r"(\d+)(m|Mi|Gi|%|)", value):
        changed = [f"{int(amount[1]) + 1}{amount[2]}"]
    else:
        changed = _OTHER.get(key, [f"{value}x"])
    return [*changed, ""] if value else changed


def new_fields(key):
    # This value is also valid base64, so it fits a Secret.
    return {"extra": "bW9yZQ=="} if key in _MAPS else _FIELDS.get(key, {})


def new_items(key, items):
    return _ITEMS.get(key, ["extra"] if items and isinstance(items[0], str) else [])

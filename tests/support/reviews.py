"""Reviews made by hand, for what the API server would never send, and a client to post them with."""

import base64
import http.client
import json
import socket
import ssl

SERVER_NAME = "fieldguard.fieldguard-system.svc"


def entry(manager, fields, operation="Apply"):
    return {
        "manager": manager,
        "operation": operation,
        "apiVersion": "v1",
        "fieldsType": "FieldsV1",
        "fieldsV1": fields,
    }


def theft(old=None, new=None):
    """alice changes every key of a ConfigMap that `operator` applied."""
    old, new = old or {"a": "1"}, new or {"a": "2"}
    fields = {"f:data": {f"f:{key}": {} for key in old}}

    def stored(data, owner):
        metadata = {"name": "settings", "namespace": "shop", "resourceVersion": "7", "managedFields": [owner]}
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}

    request = {
        "uid": "1",
        "operation": "UPDATE",
        "kind": {"group": "", "version": "v1", "kind": "ConfigMap"},
        "resource": {"group": "", "version": "v1", "resource": "configmaps"},
        "name": "settings",
        "namespace": "shop",
        "userInfo": {"username": "alice", "groups": ["system:authenticated"]},
        "options": {"fieldManager": "kubectl-patch"},
        "dryRun": True,
        "oldObject": stored(old, entry("operator", fields)),
        "object": stored(new, entry("kubectl-patch", fields, "Update")),
    }
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}


def published_trust(lab):
    bundle = lab.registration()["webhooks"][0]["clientConfig"]["caBundle"]
    return ssl.create_default_context(cadata=base64.b64decode(bundle).decode())


def dial(replica, trust):
    return trust.wrap_socket(socket.create_connection((replica.host, replica.port), 20), server_hostname=SERVER_NAME)


def read_response(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response.status, response.read().decode()


def head(replica, *headers, target="/mutate"):
    """The start of a request with the registered secret, for tests that send the body in their own way."""
    return "\r\n".join([f"POST {replica.path(target)} HTTP/1.1", "Host: x", *headers, "", ""]).encode()


def post(replica, trust, body, path="/mutate", method="POST"):
    """As the API server would: the path gets the secret that is registered now."""
    return post_as_stranger(replica, trust, body, replica.path(path), method)


def post_as_stranger(replica, trust, body, path, method="POST"):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    with dial(replica, trust) as connection:
        connection.sendall(
            f"{method} {path} HTTP/1.1\r\nHost: x\r\nContent-Length: {len(data)}\r\n\r\n".encode() + data
        )
        return read_response(connection)

"""Servers to compare with: `python -m benchmarks.baselines aiohttp|floor|kopf PORT PEM`."""

import asyncio
import base64
import os
import ssl
import sys
from collections.abc import AsyncIterator
from typing import Any

import aiohttp
import orjson
import uvloop
from aiohttp import web

from webhook.kube.client import JSON, METADATA

_DEPLOYERS = {
    "flux": "/apis/kustomize.toolkit.fluxcd.io/v1/namespaces/flux-system/kustomizations/apps",
    "argo": "/apis/argoproj.io/v1alpha1/namespaces/argocd/applications/apps",
}
"""What a denial reads, by the start of the object's name."""
_MARKS: dict[str, Any] = {
    f"f:fieldguard.io/inherited-v{version}.{digit * 12}.{digit * 12}": {} for version in "12" for digit in "12"
}
_RECORD = {
    "manager": "fieldguard-inherit",
    "operation": "Apply",
    "apiVersion": "v1",
    "fieldsType": "FieldsV1",
    "fieldsV1": {"f:metadata": {"f:annotations": _MARKS}},
}
"""As large as fieldguard's record of two inherited labels."""


def _answering(uid: str, **more: Any) -> web.Response:
    response = {"uid": uid, "allowed": True, **more}
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
    return web.Response(body=orjson.dumps(review), content_type="application/json")


def _serve(app: web.Application, port: int, pem: str) -> None:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    web.run_app(app, host="127.0.0.1", port=port, ssl_context=tls, access_log=None, loop=uvloop.new_event_loop())


def serve_aiohttp(port: int, pem: str) -> None:
    async def allow(request: web.Request) -> web.Response:
        return _answering(orjson.loads(await request.read())["request"]["uid"])

    app = web.Application()
    app.router.add_post("/allow", allow)
    _serve(app, port, pem)


def serve_floor(port: int, pem: str) -> None:
    """Gives the latency cases the right answer, knowing it in advance. It decides, checks and records nothing."""
    sessions: list[aiohttp.ClientSession] = []

    async def connected(_app: web.Application) -> AsyncIterator[None]:
        connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=os.environ["API_CA"]))
        headers = {"Authorization": f"Bearer {os.environ['API_TOKEN']}"}
        async with aiohttp.ClientSession(os.environ["API_URL"], connector=connector, headers=headers) as session:
            sessions.append(session)
            yield

    async def read(path: str, accept: str) -> Any:
        async with sessions[0].get(path, headers={"Accept": accept}, raise_for_status=True) as response:
            return orjson.loads(await response.read())

    async def answer(request: web.Request) -> web.Response:
        review = orjson.loads(await request.read())["request"]
        changes: dict[str, Any]
        if deployer := _DEPLOYERS.get(review["name"].partition("-")[0]):
            if request.path != "/unread":
                await read(deployer, JSON)
            return _answering(review["uid"], allowed=False, status={"code": 403})
        if review["operation"] == "CREATE":
            place = f"namespaces/{review['namespace']}"
            owner, namespace = await asyncio.gather(
                read(f"/apis/apps/v1/{place}/deployments/parent", METADATA), read(f"/api/v1/{place}", METADATA)
            )
            changes = {
                "/metadata/labels/team": owner["metadata"]["labels"]["team"],
                "/metadata/labels/cost-center": namespace["metadata"]["labels"]["cost-center"],
                "/metadata/managedFields/0": _RECORD,
            }
        else:
            requester = review["object"]["metadata"]["managedFields"][-1]
            del requester["fieldsV1"]["f:spec"]
            entries = [review["oldObject"]["metadata"]["managedFields"][0], requester]
            changes = {"/spec/template/spec/containers/0/image": "app:1", "/metadata/managedFields": entries}
        patch = orjson.dumps([{"op": "add", "path": path, "value": value} for path, value in changes.items()])
        return _answering(review["uid"], patchType="JSONPatch", patch=base64.b64encode(patch).decode())

    app = web.Application()
    app.cleanup_ctx.append(connected)
    app.router.add_post("/{any:.*}", answer)
    _serve(app, port, pem)


def serve_kopf(port: int, pem: str) -> None:
    import kopf

    @kopf.on.mutate("apps", "v1", "deployments", id="allow")
    async def allow(**_: Any) -> None:
        pass

    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.admission.server = kopf.WebhookServer(addr="127.0.0.1", port=port, certfile=pem, pkeyfile=pem)
    kopf.configure(quiet=True)
    kopf.run(standalone=True, clusterwide=True, settings=settings, loop=uvloop.new_event_loop())


if __name__ == "__main__":
    {"aiohttp": serve_aiohttp, "floor": serve_floor, "kopf": serve_kopf}[sys.argv[1]](int(sys.argv[2]), sys.argv[3])

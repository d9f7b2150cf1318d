"""The plain HTTP port: probes and metrics."""

from aiohttp import web
from prometheus_client.aiohttp import make_aiohttp_handler

from webhook.server.reconciler import Reconciler
from webhook.server.telemetry import Telemetry


def probe_app(reconciler: Reconciler, telemetry: Telemetry) -> web.Application:
    async def alive(_request: web.Request) -> web.Response:
        """Checks only that the event loop runs, because a restart would not bring the API server back."""
        return web.Response(text="ok\n")

    async def ready(_request: web.Request) -> web.Response:
        problems = reconciler.problems()
        return web.Response(status=503 if problems else 200, text="\n".join(problems or ["ok"]) + "\n")

    scrape = make_aiohttp_handler(telemetry.metrics.registry)

    async def metrics(request: web.Request) -> web.StreamResponse:
        telemetry.catch_up()
        return await scrape(request)

    app = web.Application()
    app.router.add_get("/healthz", alive)
    app.router.add_get("/readyz", ready)
    app.router.add_get("/metrics", metrics)
    return app

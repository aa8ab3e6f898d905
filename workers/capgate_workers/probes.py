"""A worker's own /healthz, /readyz and /metrics, served where `CAPGATE_WORKER_PORT` is set."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from capgate.infra import metrics, ports
from capgate.runtime.context import Runtime
from capgate.runtime.health import render_metrics, unreachable
from capgate.runtime.tenants.keys import is_admin_token


@asynccontextmanager
async def serving_probes(rt: Runtime) -> AsyncIterator[None]:
    if rt.settings.worker_port is None:
        yield
        return

    async def health(_request: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def readiness(request: web.Request) -> web.Response:
        down = await unreachable(rt)
        return web.json_response({"unreachable": down}, status=503) if down else await health(request)

    async def counters(request: web.Request) -> web.Response:
        scheme, _, key = request.headers.get("Authorization", "").partition(" ")
        if not (scheme.lower() == "bearer" and key.isascii() and is_admin_token(rt.settings, key.strip())):
            raise web.HTTPUnauthorized(headers={"WWW-Authenticate": "Bearer"})
        return web.Response(body=await render_metrics(rt), headers={"Content-Type": metrics.MEDIA_TYPE})

    app = web.Application()
    app.add_routes([web.get("/healthz", health), web.get("/readyz", readiness), web.get("/metrics", counters)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, ports.listen(rt.settings.worker_host, rt.settings.worker_port)).start()
        yield
    finally:
        await runner.cleanup()

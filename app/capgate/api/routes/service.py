"""The gateway about itself: health, metrics and its own documentation."""

import asyncio
from importlib.resources import files
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, PlainTextResponse, RedirectResponse

from capgate import __version__
from capgate.api import guides
from capgate.api.access import AdminRoute, PublicRoute, Rt
from capgate.infra import metrics as process_metrics
from capgate.infra.errors import FieldError, NotFound, Unavailable
from capgate.infra.schema import Output
from capgate.runtime.health import Service, render_metrics, unreachable

router = APIRouter(route_class=PublicRoute, tags=["service"])
admin = APIRouter(route_class=AdminRoute, tags=["service"])

_DOCS = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>capgate API</title>
<link rel="icon" href="docs/favicon-32x32.png">
<link rel="stylesheet" href="docs/swagger-ui.css">
<div id="docs"></div>
<script src="docs/swagger-ui-bundle.js"></script>
<script>SwaggerUIBundle({url: "openapi.json", dom_id: "#docs", deepLinking: true, validatorUrl: null})</script>
</html>
"""
_DOCS_ASSETS = {
    "swagger-ui-bundle.js": "text/javascript",
    "swagger-ui.css": "text/css",
    "favicon-32x32.png": "image/png",
}


class Health(Output):
    status: Literal["ok"] = "ok"
    version: str = __version__


@router.get("/healthz")
async def health() -> Health:
    """The process is alive. It asks nothing of any service."""
    return Health()


@router.get("/readyz", responses={503: {}})
async def readiness(rt: Rt, only: Annotated[Service | None, Query(description="Ask just this one.")] = None) -> Health:
    """Postgres, Redis and S3 all answer. Reads need only Postgres, so give a load balancer `?only=postgres`."""
    if down := await unreachable(rt, [only] if only else Service):
        errors = [FieldError(service, "does not answer") for service in down]
        raise Unavailable(f"No answer from {', '.join(down)}.", hint="`capgate doctor` says why.", errors=errors)
    return Health()


@admin.get("/metrics", response_class=PlainTextResponse)
async def metrics(rt: Rt) -> Response:
    """In Prometheus's text format."""
    return Response(await render_metrics(rt), media_type=process_metrics.MEDIA_TYPE)


@router.get("/openapi.json", include_in_schema=False)
async def openapi_document(request: Request) -> Response:
    return Response(await asyncio.shield(request.state.openapi()), media_type="application/json")


@router.get("/SKILL.md", include_in_schema=False)
async def agent_skill(rt: Rt) -> Response:
    return Response(guides.skill(rt.settings.public_url, rt.catalog.configured()), media_type="text/markdown")


@router.get("/llms.txt", include_in_schema=False)
async def llms_txt(rt: Rt) -> Response:
    return PlainTextResponse(guides.llms_txt(rt.settings.public_url, rt.catalog.configured()))


@router.get("/", include_in_schema=False)
async def home() -> Response:
    return RedirectResponse("docs")


@router.get("/docs", include_in_schema=False)
async def docs() -> Response:
    # People paste keys into this page, so it may talk to no other host.
    return HTMLResponse(_DOCS, headers={"Content-Security-Policy": "default-src 'self' 'unsafe-inline' data: blob:"})


@router.get("/docs/{asset}", include_in_schema=False)
async def docs_asset(asset: str) -> Response:
    if (media_type := _DOCS_ASSETS.get(asset)) is None:
        raise NotFound("The documentation has no such file.")
    return FileResponse(str(files("fastapi_swagger") / "resources" / asset), media_type=media_type)

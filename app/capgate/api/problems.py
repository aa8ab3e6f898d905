"""Every error becomes HTTP here, as a problem document (RFC 9457)."""

import math
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from starlette.exceptions import HTTPException

from capgate.infra.errors import (
    GatewayError,
    InvalidInput,
    MethodNotAllowed,
    NotFound,
    RangeNotSatisfiable,
    Unauthorized,
)
from capgate.infra.schema import MOST_FAULTS_REPORTED, Output, field_errors, omitted_when_null
from capgate.infra.text import clean, shorten, suggest

MEDIA_TYPE = "application/problem+json"


class FieldProblem(Output):
    field: str
    message: str


class Problem(Output):
    """A refusal. It created no job and cost nothing."""

    type: str
    title: str
    status: int
    detail: str
    code: str
    """Stable. New codes may be added."""
    hint: str
    """What to do next."""
    retryable: bool
    """Whether the same request may succeed later."""
    request_id: str
    errors: list[FieldProblem] | None = omitted_when_null()


def problem(error: GatewayError, request_id: str, headers: Mapping[str, str] | None = None) -> Response:
    document = Problem(
        type=f"urn:capgate:problem:{error.code}",
        title=error.code.replace("_", " ").capitalize(),
        status=error.status,
        detail=clean(error.detail),
        code=error.code,
        hint=error.hint,
        retryable=error.retryable,
        request_id=request_id,
        errors=[FieldProblem(field=clean(field), message=clean(message)) for field, message in error.errors] or None,
    )
    response = Response(document.model_dump_json(), error.status, headers, MEDIA_TYPE)
    if error.retry_after is not None:
        response.headers["Retry-After"] = str(max(1, math.ceil(error.retry_after)))
    if isinstance(error, RangeNotSatisfiable):
        response.headers["Content-Range"] = f"bytes */{error.size}"
    if isinstance(error, Unauthorized):
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def install(app: FastAPI) -> None:
    @app.exception_handler(GatewayError)
    async def refuse(request: Request, error: GatewayError) -> Response:
        return problem(error, request.state.request_id)

    @app.exception_handler(RequestValidationError)
    async def refuse_invalid(request: Request, error: RequestValidationError) -> Response:
        body = request.scope["route"].body_field
        # The first part of a place only says "body" or "query".
        faults: list[dict[str, Any]] = [
            {**fault, "loc": fault["loc"][1:]} for fault in error.errors()[:MOST_FAULTS_REPORTED]
        ]
        return await refuse(request, InvalidInput.of(*field_errors(faults, body and body.field_info.annotation)))

    @app.exception_handler(HTTPException)
    async def refuse_unrouted(request: Request, _error: HTTPException) -> Response:
        path, routes = request.scope["path"], [route for route in iter_route_contexts(app.routes) if route.path]
        if allowed := {method for route in routes if route.path_regex.match(path) for method in route.methods or ()}:
            methods = ", ".join(sorted(allowed))
            error = MethodNotAllowed(f"This route takes {methods}, not {shorten(request.method)}.")
            return problem(error, request.state.request_id, {"Allow": methods})
        nearest = suggest(path, dict.fromkeys(str(route.path) for route in routes))
        return await refuse(
            request, NotFound(f"There is no route {shorten(path)}. {nearest}", hint="/docs lists them all.")
        )

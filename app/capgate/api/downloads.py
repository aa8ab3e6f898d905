"""An artifact's bytes over HTTP: ranges, validators, and headers that keep a tenant's content from running here."""

import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from urllib.parse import quote

import structlog
from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from capgate.api.problems import problem
from capgate.infra.errors import RangeNotSatisfiable, StoreUnavailable
from capgate.runtime.artifacts.links import base_name
from capgate.runtime.artifacts.objects import object_key
from capgate.runtime.artifacts.schemas import StoredArtifact
from capgate.runtime.context import Runtime

log = structlog.get_logger()

_POLICY = "sandbox; default-src 'none'; img-src 'self' data:; media-src 'self'; style-src 'unsafe-inline'"
_SHOWN_INLINE = re.compile(r"image/(png|jpeg|gif|webp|avif)|video/.*|audio/.*|text/plain")
_ONE_RANGE = re.compile(r"bytes=(\d{0,30})-(\d{0,30})", re.IGNORECASE | re.ASCII)


def requested_span(header: str, size: int) -> range | None:
    """None for the whole file, which is also the answer to several ranges or a malformed one (RFC 9110, 14.2)."""
    match = _ONE_RANGE.fullmatch(header.strip())
    if not match or not any(match.groups()) or size == 0:
        return None
    first, last = match.groups()
    if first and last and int(last) < int(first):
        return None
    span = range(int(first), min(int(last or size) + 1, size)) if first else range(max(0, size - int(last)), size)
    if not span:
        raise RangeNotSatisfiable
    return span


def disposition(stored: StoredArtifact) -> str:
    name = base_name(stored.name)
    plain = re.sub(r"[^A-Za-z0-9 ._()+,=@-]", "_", name)
    how = "inline" if _SHOWN_INLINE.fullmatch(stored.media_type) else "attachment"
    return f"{how}; filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}"


async def download(rt: Runtime, request: Request, tenant_id: str, stored: StoredArtifact) -> Response:
    etag = f'"{stored.sha256}"'
    headers = {
        "ETag": etag,
        "Accept-Ranges": "bytes",
        "Cache-Control": "private, no-cache",  # so that a deletion or a suspension takes hold
        "Content-Security-Policy": _POLICY,
        "Access-Control-Allow-Origin": "*",  # no cookie is involved, and a sandboxed player has no origin
        "Referrer-Policy": "no-referrer",
    }
    held = request.headers.get("if-none-match", "")
    if held == "*" or etag in held:
        return Response(status_code=304, headers=headers)
    try:
        unchanged = request.headers.get("if-range", etag) == etag
        span = requested_span(request.headers.get("range", "") if unchanged else "", stored.size)
    except RangeNotSatisfiable as error:
        return problem(error, request.state.request_id, {"Content-Range": f"bytes */{stored.size}"})
    headers |= {
        "Content-Type": stored.media_type,
        "Content-Disposition": disposition(stored),
        "Content-Length": str(len(span) if span else stored.size),
    }
    if span:
        headers["Content-Range"] = f"bytes {span.start}-{span.stop - 1}/{stored.size}"
    status = 206 if span else 200
    if request.method == "HEAD":
        return Response(status_code=status, headers=headers)
    # Opened here, so that a store that is down gives a 503 and not a 200 cut short.
    opened = AsyncExitStack()
    chunks = await opened.enter_async_context(rt.store.open(object_key(tenant_id, stored.id), span))
    return _ClosingStream(opened, chunks, status, headers)


class _ClosingStream(StreamingResponse):
    def __init__(
        self, opened: AsyncExitStack, chunks: AsyncIterator[bytes], status: int, headers: dict[str, str]
    ) -> None:
        super().__init__(chunks, status, headers)
        self._opened = opened

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._opened:
            try:
                await super().__call__(scope, receive, send)
            except StoreUnavailable:  # too late for a 503; the client sees a short body, and can resume by range
                log.warning("a download was cut short by the file store")

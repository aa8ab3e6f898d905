"""An artifact's bytes as a reply: ranges, validators, and headers that keep a tenant's content from running here."""

import re
from collections.abc import Mapping
from urllib.parse import quote

from yarl import URL

from capgate.infra.errors import RangeNotSatisfiable
from capgate.runtime.artifacts import service
from capgate.runtime.artifacts.links import base_name
from capgate.runtime.artifacts.schemas import StoredArtifact
from capgate.runtime.context import Runtime
from capgate.runtime.visits.visit import Reply, StoredBody, Visit

_POLICY = "sandbox; default-src 'none'; img-src 'self' data:; media-src 'self'; style-src 'unsafe-inline'"
_SHOWN_INLINE = re.compile(r"image/(png|jpeg|gif|webp|avif)|video/.*|audio/.*|text/plain")
_ONE_RANGE = re.compile(r"bytes=(\d{0,30})-(\d{0,30})", re.IGNORECASE | re.ASCII)


class SignedLinks:
    def serves(self, rt: Runtime, url: URL) -> bool:
        return rt.links.is_ours(url)

    async def answer(self, rt: Runtime, visit: Visit) -> Reply:
        tenant_id, artifact_id = rt.links.verified(visit.url)
        stored = await service.get_linked(rt, tenant_id, artifact_id)
        return file_reply(visit, tenant_id, stored, download_headers(stored))


def download_headers(stored: StoredArtifact) -> dict[str, str]:
    """For a tenant's file on the API's origin."""
    name = base_name(stored.name)
    plain = re.sub(r"[^A-Za-z0-9 ._()+,=@-]", "_", name)
    how = "inline" if _SHOWN_INLINE.fullmatch(stored.media_type) else "attachment"
    return {
        "Content-Type": stored.media_type,
        "Content-Disposition": f"{how}; filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}",
        "Cache-Control": "private, no-cache",  # so that a deletion or a suspension takes hold
        "Content-Security-Policy": _POLICY,
        "Access-Control-Allow-Origin": "*",  # no cookie is involved, and a sandboxed player has no origin
        "Referrer-Policy": "no-referrer",
    }


def file_reply(visit: Visit, tenant_id: str, stored: StoredArtifact, headers: Mapping[str, str]) -> Reply:
    """200, 206 or 304, with `headers` added."""
    etag = f'"{stored.sha256}"'
    headers = {"ETag": etag, "Accept-Ranges": "bytes", **headers}
    held = visit.headers.get("if-none-match", "")
    if held == "*" or etag in held:
        return Reply(304, headers)
    unchanged = visit.headers.get("if-range", etag) == etag
    span = requested_span(visit.headers.get("range", "") if unchanged else "", stored.size)
    headers["Content-Length"] = str(len(span) if span else stored.size)
    if span:
        headers["Content-Range"] = f"bytes {span.start}-{span.stop - 1}/{stored.size}"
    return Reply(
        206 if span else 200, headers, b"" if visit.method == "HEAD" else StoredBody(tenant_id, stored.id, span)
    )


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
        raise RangeNotSatisfiable(size)
    return span

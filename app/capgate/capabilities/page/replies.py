"""A site's file as a reply: its media type, and gzip where that pays."""

import asyncio
import gzip
import re
from collections.abc import Mapping
from http import HTTPStatus

from capgate.capabilities.page.records import SiteFile
from capgate.infra.errors import RangeNotSatisfiable
from capgate.infra.settings import MB
from capgate.runtime.artifacts import media_types
from capgate.runtime.artifacts.objects import object_key
from capgate.runtime.artifacts.serving import file_reply
from capgate.runtime.context import Runtime
from capgate.runtime.visits.visit import Reply, StoredBody, Visit

UNCACHED = {"Cache-Control": "no-store"}
GZIPPED_SIZES = range(256, 8 * MB + 1)

_TEXT = re.compile(r"text/.*|.*[/+](json|jsonl|xml|yaml|toml|x-subrip)")
_PACKS_WELL = ("application/wasm", "font/ttf", "font/otf", "image/x-icon", "image/bmp")
_CODING = re.compile(r"\s*([a-z*-]+)\s*(?:;\s*q=([01](?:\.[0-9]*)?)\s*)?")


def is_text(media_type: str) -> bool:
    return bool(_TEXT.fullmatch(media_type))


def plain(status: int, advice: str, headers: Mapping[str, str] = {}) -> Reply:
    """A page of our own. `advice` is ours too, and is not escaped."""
    title = HTTPStatus(status).phrase
    page = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>{title}</title>
<body style="margin: 20vh 1rem; font-family: system-ui, sans-serif; text-align: center">
<h1>{title}</h1>
<p>{advice}</p>
"""
    return Reply(status, {**UNCACHED, "Content-Type": "text/html; charset=utf-8", **headers}, page.encode())


def not_found(visit: Visit, tenant_id: str, own_page: SiteFile | None) -> Reply:
    if own_page is None:
        return plain(404, "There is no page at this address.")
    headers = {**UNCACHED, "Content-Type": _content_type(own_page), "Content-Length": str(own_page.artifact.size)}
    return Reply(404, headers, b"" if visit.method == "HEAD" else StoredBody(tenant_id, own_page.artifact.id))


async def found(rt: Runtime, visit: Visit, tenant_id: str, file: SiteFile, headers: Mapping[str, str]) -> Reply:
    headers = {"Content-Type": _content_type(file), **headers}
    media_type = media_types.for_path(file.path)
    if file.artifact.size in GZIPPED_SIZES and (is_text(media_type) or media_type in _PACKS_WELL):
        headers["Vary"] = "Accept-Encoding"
        # A range counts the file's own bytes, and a job inside the gateway expects them as they are.
        if visit.tenant_id is None and "range" not in visit.headers and accepts_gzip(visit.headers):
            return await _gzipped(rt, visit, tenant_id, file, headers)
    try:
        return file_reply(visit, tenant_id, file.artifact, headers)
    except RangeNotSatisfiable as refusal:
        return plain(416, refusal.detail, {"Content-Range": f"bytes */{refusal.size}"})


def accepts_gzip(headers: Mapping[str, str]) -> bool:
    codings = filter(None, map(_CODING.fullmatch, headers.get("accept-encoding", "").lower().split(",")))
    weights = {coding[1]: float(coding[2] or 1) for coding in codings}
    return weights.get("gzip", weights.get("*", 0)) > 0


async def _gzipped(rt: Runtime, visit: Visit, tenant_id: str, file: SiteFile, headers: Mapping[str, str]) -> Reply:
    tag = f'"{file.artifact.sha256}-gzip"'
    headers = {**headers, "ETag": f"W/{tag}"}  # weak, because another build of zlib may pack it differently
    held = visit.headers.get("if-none-match", "")
    if held == "*" or tag in held:
        return Reply(304, headers)
    async with rt.packers.take(tenant_id):
        async with rt.store.open(object_key(tenant_id, file.artifact.id)) as chunks:
            content = b"".join([chunk async for chunk in chunks])
        packed = await asyncio.to_thread(gzip.compress, content, compresslevel=5, mtime=0)
    headers |= {"Content-Encoding": "gzip", "Content-Length": str(len(packed)), "Accept-Ranges": "bytes"}
    return Reply(200, headers, b"" if visit.method == "HEAD" else packed)


def _content_type(file: SiteFile) -> str:
    """A file in another encoding is left to declare it itself, since a header would overrule it."""
    media_type = media_types.for_path(file.path)
    return f"{media_type}; charset=utf-8" if media_type.startswith("text/") and file.utf8 else media_type

"""A tool's result as a job's output. Images, audio, files and whatever is very large become artifacts."""

import asyncio
import base64
import binascii
from typing import Any

import pydantic_core

from capgate.infra.schema import Output
from capgate.infra.text import shorten
from capgate.runtime.artifacts import media_types
from capgate.runtime.jobs.run import Run

LARGEST_INLINE = 100_000
EXCERPT = 2000
MOST_FILES = 50


class ToolOutput(Output):
    content: list[dict[str, Any]]
    """MCP's content blocks. An image, audio, a file or a very long text has an `artifact` in the place of its data."""
    structured: Any
    """The tool's structured result, if it has one. A very large one is an artifact in `content` instead."""


async def output_of(run: Run, result: dict[str, Any]) -> ToolOutput:
    result = await asyncio.to_thread(run.rt.links.disown, run.tenant_id, result)
    blocks = (
        [each for each in listed if isinstance(each, dict)] if isinstance(listed := result.get("content"), list) else []
    )
    files, content = 0, []
    for block in blocks:
        if files < MOST_FILES and (kept := await _as_file(run, block, files + 1)):
            block, files = kept, files + 1
        content.append(block)
    if len(whole := pydantic_core.to_json(content)) > 2 * LARGEST_INLINE:
        artifact = await _keep(run, whole, "content.json", "application/json")
        stub = {"type": "text", "text": shorten(said(content), EXCERPT), "truncated": True, "artifact": artifact}
        content = [stub, *(each for each in content if "artifact" in each and each not in blocks)]
    structured = result.get("structuredContent")
    if len(whole := pydantic_core.to_json(structured)) > LARGEST_INLINE:
        content.append({"type": "resource", "artifact": await _keep(run, whole, "structured.json", "application/json")})
        structured = None
    return ToolOutput(content=content, structured=structured)


def said(content: list[dict[str, Any]]) -> str:
    return " ".join(each["text"] for each in content if isinstance(each.get("text"), str))


async def _as_file(run: Run, block: dict[str, Any], number: int) -> dict[str, Any] | None:
    kind = str(block.get("type"))
    inner = block["resource"] if isinstance(block.get("resource"), dict) else block
    encoded, text, media_type = inner.get("data") or inner.get("blob"), inner.get("text"), inner.get("mimeType")
    where = {"uri": inner["uri"]} if "uri" in inner else {}
    if isinstance(encoded, str):
        try:
            data = base64.b64decode(encoded + "==")
        except (binascii.Error, ValueError):
            return None
        media_type = media_types.claimed(media_type if isinstance(media_type, str) else None, "")
        name = f"{kind if kind in ('image', 'audio') else 'file'}-{number}.{media_types.extension(media_type)}"
        return {"type": kind, **where, "artifact": await _keep(run, data, name, media_type)}
    if isinstance(text, str) and len(text) > LARGEST_INLINE:
        artifact = await _keep(run, text.encode(), f"text-{number}.txt", "text/plain")
        return {"type": "text", **where, "text": shorten(text, EXCERPT), "truncated": True, "artifact": artifact}
    return None


async def _keep(run: Run, content: bytes, name: str, media_type: str) -> dict[str, Any]:
    return run.present(await run.store(content, name=name, content_type=media_type)).model_dump(mode="json")

from typing import Any

from fastapi import APIRouter, Response

from capgate.capabilities.memory import searching
from capgate.capabilities.memory.repository import Memories
from capgate.console.access import Owner, OwnerPage
from capgate.console.acting import act, lead_to, run_once
from capgate.console.view import PREFIX
from capgate.runtime.jobs.schemas import RunRequest

router = APIRouter(prefix=f"{PREFIX}/memories", route_class=OwnerPage, include_in_schema=False)


@router.get("")
async def memories_page(view: Owner) -> Response:
    asked = view.query(searching.MemorySearchInput, tags=_tags(view.request.query_params.get("tags", "")))
    ids = await searching.ranked(view.rt, view.tenant.id, asked)
    async with view.rt.db.connect(view.tenant.id) as db:
        found = await searching.page(db, asked, ids)
    return await view.page("owner/memories.html", **dict(found), asked=asked)


@router.post("")
async def add_memory(view: Owner) -> Response:
    return await act(view, "memory.save", _written(view), then="/memories", notice="The memory is saved.")


@router.post("/export")
async def download_memories(view: Owner) -> Response:
    return lead_to(view, await run_once(view, "memory.export", RunRequest(input={})))


@router.get("/{memory_id}")
async def memory_page(view: Owner, memory_id: str) -> Response:
    async with view.rt.db.connect(view.tenant.id) as db:
        memory = await Memories(db).get(memory_id)
    return await view.page("owner/memory.html", memory=memory)


@router.post("/{memory_id}")
async def correct_memory(view: Owner, memory_id: str) -> Response:
    given = _written(view) | {"id": memory_id, "if_version": view.form.get("version")}
    return await act(view, "memory.save", given, then=f"/memories/{memory_id}", notice="The memory is corrected.")


@router.post("/{memory_id}/delete")
async def forget_memory(view: Owner, memory_id: str) -> Response:
    return await act(view, "memory.delete", {"id": memory_id}, then="/memories", notice="The memory is deleted.")


def _written(view: Owner) -> dict[str, Any]:
    return {"text": view.form.get("text", "").strip(), "tags": _tags(view.form.get("tags", ""))}


def _tags(text: str) -> list[str]:
    return [tag.strip() for tag in text.split(",") if tag.strip()]

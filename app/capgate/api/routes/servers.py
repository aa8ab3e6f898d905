from typing import Annotated

from fastapi import APIRouter, Query

from capgate.api.access import CurrentCaller, OwnerRoute, Rt
from capgate.capabilities.mounted import service
from capgate.capabilities.mounted.schemas import NewServer, Server
from capgate.infra.schema import Page, PageQuery

owner = APIRouter(prefix="/v1/servers", route_class=OwnerRoute, tags=["servers"])


@owner.post("", status_code=201, responses={409: {}})
async def mount_server(rt: Rt, caller: CurrentCaller, body: NewServer) -> Server:
    """Mount an MCP server. Its tools are read and indexed in the background, until its `status` is `ready`."""
    return await service.mount(rt, caller, body)


@owner.get("")
async def list_servers(rt: Rt, caller: CurrentCaller, query: Annotated[PageQuery, Query()]) -> Page[Server]:
    return await service.page(rt, caller.tenant.id, query)


@owner.get("/{name}")
async def get_server(rt: Rt, caller: CurrentCaller, name: str) -> Server:
    return await service.get(rt, caller.tenant.id, name)


@owner.post("/{name}/refresh")
async def refresh_server(rt: Rt, caller: CurrentCaller, name: str) -> Server:
    """Read its tools again. The audit records what changed."""
    return await service.refresh(rt, caller, name)


@owner.delete("/{name}", status_code=204)
async def delete_server(rt: Rt, caller: CurrentCaller, name: str) -> None:
    """Its tools go at once. A call of one that awaits approval will fail."""
    await service.remove(rt, caller, name)

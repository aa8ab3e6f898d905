from fastapi import APIRouter, Response

from capgate.capabilities.mounted import service
from capgate.capabilities.mounted.schemas import NewServer
from capgate.console.access import Owner, OwnerPage
from capgate.console.view import PREFIX, parse
from capgate.infra.errors import Conflict, GatewayError, InvalidInput
from capgate.infra.schema import PageQuery
from capgate.runtime.catalog import finding
from capgate.runtime.catalog.describe import CapabilityQuery

router = APIRouter(prefix=f"{PREFIX}/servers", route_class=OwnerPage, include_in_schema=False)


@router.get("")
async def servers_page(view: Owner) -> Response:
    return await _list(view, None)


@router.post("")
async def add_server(view: Owner) -> Response:
    def lines(name: str) -> list[str]:
        return [line.strip() for line in view.form.get(name, "").splitlines() if line.strip()]

    try:
        if not all(":" in line for line in lines("headers")):
            raise InvalidInput("Write each header on a line of its own, as Name: value.")
        new = {
            "name": view.form.get("name", "").strip(),
            "url": view.form.get("url", "").strip(),
            "headers": {name.strip(): value for name, _, value in (line.partition(":") for line in lines("headers"))},
            "include": lines("include") or None,
            "read_only": lines("read_only"),
        }
        mounted = await service.mount(view.rt, view.caller, parse(NewServer, new))
    except (InvalidInput, Conflict) as fault:
        return await _list(view, fault)
    return view.redirect(f"/servers/{mounted.name}", "The server is mounted. Its tools are being read.")


@router.get("/{name}")
async def server_page(view: Owner, name: str) -> Response:
    server, asked = await service.get(view.rt, view.tenant.id, name), view.query(CapabilityQuery, server=name)
    tools = await finding.search(view.rt, view.tenant, asked)
    return await view.page("owner/server.html", server=server, tools=tools, asked=asked)


@router.post("/{name}/refresh")
async def read_server_again(view: Owner, name: str) -> Response:
    await service.refresh(view.rt, view.caller, name)
    return view.redirect(f"/servers/{name}", "Its tools are being read again.")


@router.post("/{name}/delete")
async def remove_server(view: Owner, name: str) -> Response:
    await service.remove(view.rt, view.caller, name)
    return view.redirect("/servers", "The server is removed.")


async def _list(view: Owner, fault: GatewayError | None) -> Response:
    servers = await service.page(view.rt, view.tenant.id, view.query(PageQuery))
    return await view.page("owner/servers.html", status=fault.status if fault else 200, servers=servers, fault=fault)

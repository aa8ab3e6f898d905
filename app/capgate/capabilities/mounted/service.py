"""What an owner does with servers. Their tools are read afterwards, by a worker."""

import json
from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from capgate.capabilities.mounted.repository import Servers, Tools
from capgate.capabilities.mounted.schemas import NewServer, Server
from capgate.infra import clock
from capgate.infra.errors import Conflict
from capgate.infra.ids import new_id
from capgate.infra.postgres import TenantConnection
from capgate.infra.schema import Page, PageQuery
from capgate.runtime.audit.record import record
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.pinning import without_query
from capgate.runtime.search import shelves
from capgate.runtime.search.entry import CATALOG
from capgate.runtime.tenants.lock import locked
from capgate.runtime.tenants.schemas import Caller
from capgate.runtime.webhooks.service import check_receiver

MOST_SERVERS = 500
TO_LIST = "servers to list"


async def mount(rt: Runtime, caller: Caller, new: NewServer) -> Server:
    check_receiver(rt, "url", new.url)
    headers = {name: value.get_secret_value().strip() for name, value in (new.headers or {}).items()}
    chosen = {"include": new.include, "read_only": new.read_only or []}
    async with locked(rt.db, caller.tenant.id) as tx:
        if await Servers(tx).count() >= MOST_SERVERS:
            raise Conflict(f"A tenant can mount {MOST_SERVERS} servers.", hint="Remove one first.")
        is_new = await Servers(tx).add(
            **chosen,
            id=new_id("srv"),
            name=new.name,
            url=new.url,
            sealed_headers=rt.vault.seal(json.dumps(headers)),
            tools=0,
            warnings=[],
            list_at=sa.func.now(),
            listing=0,
            created_at=clock.now(),
        )
        if not is_new:
            raise Conflict(
                f"A server named {new.name} is already mounted.", hint="Remove it first, or choose another name."
            )
        await record(tx, "server.mounted", caller, server=new.name, url=without_query(new.url), **chosen)
        tx.after_commit(lambda: rt.signals.announce(TO_LIST))
        return await _read(tx, new.name)


async def get(rt: Runtime, tenant_id: str, name: str) -> Server:
    async with rt.db.connect(tenant_id) as db:
        return await _read(db, name)


async def page(rt: Runtime, tenant_id: str, asked: PageQuery) -> Page[Server]:
    async with rt.db.connect(tenant_id) as db:
        rows, cursor = await Servers(db).page(asked)
        waiting = await shelves.Shelf(db, CATALOG).sources_waiting()
    return Page(data=[_present(row, waiting) for row in rows], next_cursor=cursor)


async def refresh(rt: Runtime, caller: Caller, name: str) -> Server:
    async with locked(rt.db, caller.tenant.id) as tx:
        await Servers(tx).ask_for_listing(name)
        server = await _read(tx, name)
        await record(tx, "server.refresh_asked", caller, server=name)
        tx.after_commit(lambda: rt.signals.announce(TO_LIST))
    return server


async def remove(rt: Runtime, caller: Caller, name: str) -> None:
    async with locked(rt.db, caller.tenant.id) as tx:
        server = await Servers(tx).get(name)
        await Servers(tx).delete(name)
        await Tools(tx).replace(name, [])
        await shelves.replace_source(rt, tx, CATALOG, name, [])
        await record(tx, "server.removed", caller, server=name, url=without_query(server.url), tools=server.tools)


def headers_of(rt: Runtime, server: sa.Row[Any]) -> dict[str, str]:
    headers: dict[str, str] = json.loads(rt.vault.unseal(server.sealed_headers))
    return headers


async def _read(db: TenantConnection, name: str) -> Server:
    return _present(await Servers(db).get(name), await shelves.Shelf(db, CATALOG).sources_waiting())


def _present(row: sa.Row[Any], waiting: Collection[str]) -> Server:
    status = "indexing" if row.list_at else "error" if row.error else "indexing" if row.name in waiting else "ready"
    return Server.model_validate(row._asdict() | {"status": status})

import hashlib
import json
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from capgate.capabilities.mounted.schemas import MountedTool
from capgate.capabilities.mounted.tables import server_tools, servers
from capgate.infra.errors import NotFound
from capgate.infra.postgres import Repository
from capgate.infra.schema import PageQuery
from capgate.infra.text import shorten, suggest

_MOST_COMPARED = 2000


def digest_of(tool: MountedTool) -> str:
    return hashlib.sha256(tool.model_dump_json().encode()).hexdigest()[:32]


class Servers(Repository):
    table = servers

    async def add(self, **values: Any) -> bool:
        """False if its name is taken."""
        return (await self._execute(self._insert(**values).on_conflict_do_nothing())).rowcount == 1

    async def find(self, name: str) -> sa.Row[Any] | None:
        return (await self._execute(self._select().where(servers.c.name == name))).first()

    async def get(self, name: str) -> sa.Row[Any]:
        if found := await self.find(name):
            return found
        names = (await self._execute(self._select(servers.c.name).limit(_MOST_COMPARED))).scalars().all()
        nearest = suggest(name, names) if names else "The owner has mounted none."
        raise NotFound(
            f"There is no server '{shorten(name)}'. {nearest}", hint="GET /v1/capabilities lists what can be run."
        )

    async def page(self, asked: PageQuery) -> tuple[Sequence[sa.Row[Any]], str | None]:
        return await self._page(self._select(), asked)

    async def count(self) -> int:
        return int((await self._execute(self._select(sa.func.count()))).scalar_one())

    async def tools_of_others(self, name: str) -> int:
        return int(
            (await self._execute(self._select(sa.func.sum(servers.c.tools)).where(servers.c.name != name))).scalar()
            or 0
        )

    async def update(self, server: sa.Row[Any], /, **values: Any) -> bool:
        """False, and nothing is written, if it has been refreshed, claimed or removed since it was read."""
        same = (servers.c.name == server.name, servers.c.id == server.id, servers.c.listing == server.listing)
        return (await self._execute(self._update(*same).values(values))).rowcount == 1

    async def ask_for_listing(self, name: str) -> None:
        await self._execute(
            self._update(servers.c.name == name).values(list_at=sa.func.now(), listing=servers.c.listing + 1)
        )

    async def delete(self, name: str) -> None:
        await self._execute(self._delete(servers.c.name == name))


class Tools(Repository):
    table = server_tools

    async def get(self, server: str, short_name: str) -> MountedTool:
        its = server_tools.c.server == server
        if row := (await self._execute(self._select().where(its, server_tools.c.short_name == short_name))).first():
            return MountedTool.model_validate(row._asdict() | {"input_schema": json.loads(row.input_schema)})
        names = (
            (await self._execute(self._select(server_tools.c.short_name).where(its).limit(_MOST_COMPARED)))
            .scalars()
            .all()
        )
        nearest = suggest(short_name, names) if names else "It offers none, or they have not been read yet."
        raise NotFound(
            f"The server {server} has no tool '{shorten(short_name)}'. {nearest}",
            hint="GET /v1/capabilities lists them.",
        )

    async def digests(self, server: str) -> dict[str, str]:
        """By the server's own names."""
        query = self._select(server_tools.c.name, server_tools.c.digest).where(server_tools.c.server == server)
        return {row.name: row.digest for row in await self._execute(query)}

    async def replace(self, server: str, tools: Sequence[MountedTool]) -> None:
        await self._execute(self._delete(server_tools.c.server == server))
        if tools:
            rows = [dict(each, input_schema=json.dumps(each.input_schema), digest=digest_of(each)) for each in tools]
            await self._execute(self._insert(server=server), rows)

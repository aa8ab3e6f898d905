from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from capgate.infra.errors import NotFound
from capgate.infra.postgres import Repository, from_now
from capgate.infra.schema import PageQuery
from capgate.infra.text import shorten
from capgate.runtime.artifacts.schemas import StoredArtifact
from capgate.runtime.artifacts.tables import artifacts, loose_objects

EXPIRED = artifacts.c.expires_at <= sa.func.now()


class Artifacts(Repository):
    table = artifacts

    async def get(self, artifact_id: str) -> StoredArtifact:
        row = (await self._execute(self._live().where(artifacts.c.id == artifact_id))).first()
        if row is None:
            raise NotFound(f"There is no artifact '{shorten(artifact_id)}'.")
        return StoredArtifact.model_validate(row)

    async def page(self, asked: PageQuery) -> tuple[list[StoredArtifact], str | None]:
        rows, cursor = await self._page(self._live(), asked)
        return [StoredArtifact.model_validate(row) for row in rows], cursor

    async def add(self, new: Sequence[StoredArtifact]) -> None:
        await self._execute(artifacts.insert(), [{**dict(artifact), "tenant_id": self.tenant_id} for artifact in new])

    async def abandon(self, which: sa.ColumnElement[bool]) -> int:
        """Delete rows and leave their objects loose, due now. Answers the bytes freed."""
        gone = self._delete(which).returning(artifacts.c.tenant_id, artifacts.c.id, artifacts.c.size).cte("gone")
        loosen = loose_objects.insert().from_select(
            ["tenant_id", "id", "delete_at"], sa.select(gone.c.tenant_id, gone.c.id, sa.func.now())
        )
        freed = sa.select(sa.func.coalesce(sa.func.sum(gone.c.size), 0)).add_cte(loosen.cte("loosened"))
        return int((await self._execute(freed)).scalar_one())

    async def abandon_all(self) -> None:
        await self.abandon(sa.true())

    def _live(self) -> sa.Select[Any]:
        return self._select().where(artifacts.c.expires_at.is_(None) | ~EXPIRED)


class LooseObjects(Repository):
    table = loose_objects

    async def add(self, artifact_id: str, *, keep_seconds: float) -> None:
        await self._execute(self._insert(id=artifact_id, delete_at=from_now(keep_seconds)))

    async def give_up(self, ids: Sequence[str], in_seconds: float) -> None:
        await self._execute(self._update(loose_objects.c.id.in_(ids)).values(delete_at=from_now(in_seconds)))

    async def adopt(self, ids: Sequence[str]) -> bool:
        """False if the sweeper may already have deleted one."""
        safe = loose_objects.c.id.in_(ids) & (loose_objects.c.delete_at > from_now(60))
        return (await self._execute(self._delete(safe))).rowcount == len(ids)
